resources:
  - deployment.yaml
  - service.yaml
  - banner.yaml
