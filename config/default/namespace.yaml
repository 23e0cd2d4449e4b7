apiVersion: v1
kind: Namespace
metadata:
  name: zfs-operator
  labels:
    pod-security.kubernetes.io/enforce: privileged
  # It holds the Secrets that exports need.
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
