apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: app
        image: example.com/web:1.4.0
        imagePullPolicy: IfNotPresent
        env:
        - {name: SSL_CERT_FILE, value: /own/ca.crt}
        - {name: TZ, value: Europe/Oslo}
      - name: sidecar
        image: example.com/sidecar:2.0.1
