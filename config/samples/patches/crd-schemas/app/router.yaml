apiVersion: example.com/v1alpha1
kind: Router
metadata:
  name: edge
spec:
  listeners:
  - {name: http, port: 80}
