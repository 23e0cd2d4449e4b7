apiVersion: zfs-operator.io/v1alpha1
kind: Replication
metadata:
  creationTimestamp: "2026-12-26T10:10:49Z"
  generation: 1
  name: e2e-replication-3zquq
  resourceVersion: "3765"
  uid: bcdb6bf4-307f-4872-9cce-1ca2ebaa74f0
spec:
  datasets:
    matchLabels:
      e2e.test/watched: nothing
  keep:
    daily: 1
  schedule: '@daily'
  target:
    path: copies
    pool: e2e-watched-sjbqt
status:
  observedGeneration: -1
