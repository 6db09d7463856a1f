apiVersion: v1
kind: Service
metadata:
  name: app
spec:
  type: Internal
