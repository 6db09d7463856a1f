resources: [../../base]
namespace: shop
namePrefix: search-
labels: [{pairs: {app: search}, includeSelectors: true}]
images: [{name: app, newName: crashes/search, newTag: "2.0.0"}]
patches:
  # The API server reads a pod's log from its node.
  - target: {kind: Deployment}
    patch: |
      - {op: add, path: /spec/template/spec/nodeName, value: showcase}
      - {op: add, path: /spec/progressDeadlineSeconds, value: 1}
