apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: greeter
spec:
  interval: 10m
  chart:
    spec:
      chart: charts/greeter
      sourceRef:
        kind: GitRepository
        name: site
        namespace: default
  values:
    greeting: Hello
