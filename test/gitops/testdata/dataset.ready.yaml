apiVersion: zfs-operator.io/v1alpha1
kind: Dataset
metadata:
  annotations:
    zfs-operator.io/selected-by: SnapshotPolicy/e2e-policy-76f7r
  creationTimestamp: "2026-12-26T10:10:49Z"
  finalizers:
  - zfs-operator.io/agent
  generation: 1
  labels:
    e2e.test/watched: e2e-watched-sjbqt
    zfs-operator.io/node: storage-1
  name: e2e-share-ihykd
  resourceVersion: "3910"
  uid: f0952cc4-8563-4b7f-8416-263d4afcf6cb
spec:
  nfs:
    clients:
    - network: 192.0.2.0/24
      rootSquash: false
  pool: e2e-watched-sjbqt
  properties:
    atime: false
    recordsize: 1m
status:
  available: 119Mi
  conditions:
  - lastTransitionTime: "2026-12-26T10:11:44Z"
    message: ""
    observedGeneration: 1
    reason: Available
    status: "True"
    type: Ready
  guid: "8749070949235274586"
  mountpoint: /e2e-watched-sjbqt/e2e-share-ihykd
  nfs:
  - 192.0.2.11:/e2e-watched-sjbqt/e2e-share-ihykd
  observedGeneration: 1
  summary: Available
  used: 96Ki
  zfsName: e2e-watched-sjbqt/e2e-share-ihykd
