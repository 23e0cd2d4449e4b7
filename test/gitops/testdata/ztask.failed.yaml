apiVersion: zfs-operator.io/v1alpha1
kind: ZTask
metadata:
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"zfs-operator.io/v1alpha1","kind":"ZTask","metadata":{"annotations":{},"name":"e2e-task-onfxg"},"spec":{"action":"Offline","disk":"NOSUCH","pool":"e2e-watched-sjbqt"}}
  creationTimestamp: "2026-12-26T10:11:58Z"
  generation: 1
  labels:
    zfs-operator.io/node: storage-1
  name: e2e-task-onfxg
  resourceVersion: "3959"
  uid: 8088c69e-d374-4476-aa16-8b8ed66e15a1
spec:
  action: Offline
  disk: NOSUCH
  pool: e2e-watched-sjbqt
status:
  completionTime: "2026-12-26T10:12:04Z"
  conditions:
  - lastTransitionTime: "2026-12-26T10:12:04Z"
    message: 'NOSUCH is no member of the pool: use an id, serial, bay or GUID from
      the ZPool''s status. This task does not run again: make a new one'
    observedGeneration: 1
    reason: Refused
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-26T10:12:04Z"
    message: 'NOSUCH is no member of the pool: use an id, serial, bay or GUID from
      the ZPool''s status. This task does not run again: make a new one'
    observedGeneration: 1
    reason: Refused
    status: "True"
    type: Stalled
  observedGeneration: 1
  phase: Failed
  result: 'NOSUCH is no member of the pool: use an id, serial, bay or GUID from the
    ZPool''s status'
  summary: Refused
