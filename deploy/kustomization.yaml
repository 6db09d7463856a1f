apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: flux-system
resources:
  - ../config/crd
  - ../config/rbac
  - namespace.yaml
  - deployment.yaml
  - network-policy.yaml
