namespace: dev
resources:
  - namespace.yaml
  - ../../base
