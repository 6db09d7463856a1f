apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: shop
spec:
  interval: 1h
  chartRef: {kind: OCIRepository, name: shop}
  values:
    env:
    - {name: LOG_LEVEL, value: info}
