apiVersion: zfs-operator.io/v1alpha1
kind: DatasetSnapshot
metadata:
  creationTimestamp: "2026-12-26T10:10:49Z"
  finalizers:
  - zfs-operator.io/agent
  generation: 1
  labels:
    zfs-operator.io/node: storage-1
  name: e2e-snapshot-mblt2
  resourceVersion: "3916"
  uid: 2c7efaa4-0e33-4542-9430-fbb5c7b1cd84
spec:
  dataset: e2e-share-ihykd
status:
  conditions:
  - lastTransitionTime: "2026-12-26T10:11:49Z"
    message: ""
    observedGeneration: 1
    reason: Available
    status: "True"
    type: Ready
  creationTime: "2026-12-26T10:11:45Z"
  guid: "11164412772678468857"
  observedGeneration: 1
  pool: e2e-watched-sjbqt
  restoreBytes: 98304
  summary: Available
  zfsName: e2e-watched-sjbqt/e2e-share-ihykd@e2e-snapshot-mblt2
