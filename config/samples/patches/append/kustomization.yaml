resources:
- release.yaml
patches:
- patch: |
    apiVersion: helm.toolkit.fluxcd.io/v2
    kind: HelmRelease
    metadata:
      name: shop
    spec:
      values:
        env:
        - {$patch: append, $key: name}
        - {name: TIER, value: gold}
