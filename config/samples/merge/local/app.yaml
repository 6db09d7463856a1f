apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 3 # one in each zone
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: web
        image: example.com/web:1.4.0
        env:
        - name: LOG_LEVEL
          value: info
        - name: REGION
          value: "eu-1"
---
apiVersion: v1
kind: Service
metadata: # kpt-merge: /web
  name: shop
spec:
  selector: {app: web}
  ports:
  - port: 80
