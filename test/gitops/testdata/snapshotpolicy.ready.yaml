apiVersion: zfs-operator.io/v1alpha1
kind: SnapshotPolicy
metadata:
  creationTimestamp: "2026-12-26T10:10:49Z"
  generation: 1
  name: e2e-policy-76f7r
  resourceVersion: "3929"
  uid: 51f342b6-3815-47e4-9e44-f647576ad485
spec:
  datasets:
    matchLabels:
      e2e.test/watched: e2e-watched-sjbqt
  keep:
    daily: 1
status:
  conditions:
  - lastTransitionTime: "2026-12-26T10:11:51Z"
    message: ""
    observedGeneration: 1
    reason: Available
    status: "True"
    type: Ready
  lastSnapshot: "2026-12-26T10:11:49Z"
  observedGeneration: 1
  pools:
  - lastSnapshot: "2026-12-26T10:11:49Z"
    name: e2e-watched-sjbqt
    next: "2026-12-27T00:00:00Z"
  selected: 1
  summary: Available
