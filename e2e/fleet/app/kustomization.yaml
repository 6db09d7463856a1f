resources:
  - workloads.yaml
  - settings.yaml
labels:
  - pairs: { team: shop }
configMapGenerator:
  - name: settings
    literals:
      - mode=first
