apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.fleet.test
  creationTimestamp: null
spec:
  group: fleet.test
  scope: Cluster
  names: { kind: Widget, plural: widgets }
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: { type: object, x-kubernetes-preserve-unknown-fields: true }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: shop:aggregate
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: { fleet.test/aggregate: "true" }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: shop:reader
  labels: { fleet.test/aggregate: "true" }
rules:
  - { apiGroups: [""], resources: [pods], verbs: [get] }
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: shop
value: 100
globalDefault: false
