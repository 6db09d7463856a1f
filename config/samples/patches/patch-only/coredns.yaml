apiVersion: apps/v1
kind: Deployment
metadata:
  name: coredns
  namespace: kube-system
  annotations:
    weir.gitops/apply: patch
    kustomize.toolkit.fluxcd.io/ssa: merge
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  replicas: 3
  template:
    spec:
      containers:
      - name: coredns
        env:
        - {name: GOMAXPROCS, value: "2"}
