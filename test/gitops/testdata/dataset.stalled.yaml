apiVersion: zfs-operator.io/v1alpha1
kind: Dataset
metadata:
  creationTimestamp: "2026-12-26T10:10:49Z"
  generation: 1
  labels:
    zfs-operator.io/node: storage-1
  name: e2e-typo-dnh6e
  resourceVersion: "3887"
  uid: 65248dfc-96b0-4d34-a4b2-2f23bbe7b574
spec:
  pool: e2e-watched-sjbqt
  properties:
    compresion: lz4
status:
  conditions:
  - lastTransitionTime: "2026-12-26T10:10:50Z"
    message: 'property "compresion": a filesystem has no such property; did you mean
      compression?'
    observedGeneration: 1
    reason: InvalidProperty
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-26T10:11:35Z"
    message: 'property "compresion": a filesystem has no such property; did you mean
      compression?'
    observedGeneration: 1
    reason: InvalidProperty
    status: "True"
    type: Stalled
  observedGeneration: 1
  summary: InvalidProperty
