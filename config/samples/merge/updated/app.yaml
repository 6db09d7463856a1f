apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 1
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: web
        image: example.com/web:1.5.0
        env:
        - name: LOG_LEVEL
          value: info
        # New in 1.5.
        - name: CACHE_SIZE
          value: 64Mi
