apiVersion: zfs-operator.io/v1alpha1
kind: DatasetSnapshot
metadata:
  creationTimestamp: "2026-12-26T10:10:49Z"
  generation: 1
  name: e2e-snapshot-mblt2
  resourceVersion: "3764"
  uid: 2c7efaa4-0e33-4542-9430-fbb5c7b1cd84
spec:
  dataset: e2e-share-ihykd
status:
  observedGeneration: -1
