apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: metrics, namespace: monitoring}
spec:
  interval: 1h
  driftDetection: {mode: warn}
  chart:
    spec:
      chart: charts/metrics
      sourceRef: {kind: GitRepository, name: fleet, namespace: flux-system}
  valuesFrom: [{kind: Secret, name: metrics-login, valuesKey: password, targetPath: admin.password}]
  values:
    admin: {user: ops}
    retention: 30d
