apiVersion: v1
kind: ConfigMap
metadata: {name: legacy-routes, namespace: shop}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: legacy, namespace: shop}
