metadata:
  annotations:
    weir.gitops/crd-schemas: enabled
resources:
- router.yaml
patches:
- patch: |
    apiVersion: example.com/v1alpha1
    kind: Router
    metadata:
      name: edge
    spec:
      listeners:
      - {name: https, port: 443}
