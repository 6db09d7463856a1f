namePrefix: prod-
labels:
- pairs: {team: platform}
resources:
- coredns.yaml
