apiVersion: v1
kind: Service
metadata: # kpt-merge: /web
  name: shop
spec:
  selector: {app: web}
  ports:
  - port: 80
    name: http
