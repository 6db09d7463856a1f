apiVersion: v1
kind: Secret
metadata:
  name: login
stringData:
  user: shop
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: blanks
data:
  unset:
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: web
secrets: []
---
apiVersion: fleet.test/v1
kind: Widget
metadata:
  name: shop-widget
spec:
  sizes: []
