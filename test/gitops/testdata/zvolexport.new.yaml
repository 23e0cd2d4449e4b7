apiVersion: zfs-operator.io/v1alpha1
kind: ZVolExport
metadata:
  creationTimestamp: "2026-12-26T10:10:49Z"
  generation: 1
  name: e2e-export-s4as4
  resourceVersion: "3769"
  uid: d65a3ded-f0b2-4f70-aefc-487bd25a151d
spec:
  dataset: e2e-volume-gshcs
  initiators:
  - iqn.2026-01.test.lab:storage-2
status:
  observedGeneration: -1
