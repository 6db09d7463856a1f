# A Kustomization or HelmRelease reads only its own namespace's sources, and acts as an account of that namespace.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: { kind: Deployment, labelSelector: app.kubernetes.io/name=weir }
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --no-cross-namespace-refs
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --no-remote-bases
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --default-service-account=default
