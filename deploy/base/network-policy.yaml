# Only pods of weir's own namespace need artifacts, so no other may reach their port.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: weir
  namespace: flux-system
  labels:
    app.kubernetes.io/name: weir
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: weir
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {}
    - ports:
        - port: metrics
        - port: health
