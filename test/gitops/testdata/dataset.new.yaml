apiVersion: zfs-operator.io/v1alpha1
kind: Dataset
metadata:
  creationTimestamp: "2026-12-26T10:10:49Z"
  generation: 1
  name: e2e-volume-gshcs
  resourceVersion: "3763"
  uid: 2bab5240-7c48-4c3f-8b46-80df8f166958
spec:
  pool: e2e-watched-sjbqt
  volume:
    size: 32Mi
    sparse: true
status:
  observedGeneration: -1
