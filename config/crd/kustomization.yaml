# Generated from crates/weir-api by `make crds`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# By this label `weir install` tells its own definitions from Flux's.
labels:
  - pairs:
      app.kubernetes.io/name: weir
      # By this one `flux check` finds them.
      app.kubernetes.io/part-of: flux
resources:
  - buckets.yaml
  - gitrepositories.yaml
  - helmcharts.yaml
  - helmreleases.yaml
  - helmrepositories.yaml
  - kustomizations.yaml
  - ocirepositories.yaml
