apiVersion: zfs-operator.io/v1alpha1
kind: ZVolExport
metadata:
  creationTimestamp: "2026-12-26T10:10:49Z"
  finalizers:
  - zfs-operator.io/agent
  generation: 1
  labels:
    zfs-operator.io/node: storage-1
  name: e2e-export-s4as4
  resourceVersion: "3924"
  uid: d65a3ded-f0b2-4f70-aefc-487bd25a151d
spec:
  dataset: e2e-volume-gshcs
  initiators:
  - iqn.2026-01.test.lab:storage-2
status:
  conditions:
  - lastTransitionTime: "2026-12-26T10:11:51Z"
    message: ""
    observedGeneration: 1
    reason: Available
    status: "True"
    type: Ready
  lun: 0
  observedGeneration: 1
  portals:
  - 192.0.2.11:3260
  serial: a58b5341-e15b-58ec-96fc-8257893b8c2b
  summary: Available
  target: iqn.2026-12.io.zfs-operator:e2e-export-s4as4-85fcd91054258deb
