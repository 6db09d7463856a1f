resources:
- ../append/release.yaml
patches:
- target: {kind: HelmRelease, name: shpo}
  patch: |
    - {op: add, path: /spec/suspend, value: true}
- target: {kind: Deployment, name: coredns}
  patch: |
    - {op: add, path: /spec/replicas, value: 3}
- patch: |
    apiVersion: helm.toolkit.fluxcd.io/v2
    kind: HelmRelease
    metadata:
      name: shop
    spec:
      values:
        env:
        - {name: TIER, value: gold}
