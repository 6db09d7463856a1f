apiVersion: v1
kind: ServiceAccount
metadata:
  name: weir
  namespace: flux-system
---
# weir applies whatever Git holds. To confine a Kustomization, give it a serviceAccountName.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: weir
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: cluster-admin
subjects:
  - kind: ServiceAccount
    name: weir
    namespace: flux-system
