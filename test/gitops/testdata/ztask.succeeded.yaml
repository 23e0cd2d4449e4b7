apiVersion: zfs-operator.io/v1alpha1
kind: ZTask
metadata:
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"zfs-operator.io/v1alpha1","kind":"ZTask","metadata":{"annotations":{},"name":"e2e-task-a2xp2"},"spec":{"action":"Scrub","pool":"e2e-watched-sjbqt"}}
  creationTimestamp: "2026-12-26T10:11:58Z"
  generation: 1
  labels:
    zfs-operator.io/node: storage-1
  name: e2e-task-a2xp2
  resourceVersion: "3979"
  uid: c84fad57-d218-464c-97b1-1b6c81756c47
spec:
  action: Scrub
  pool: e2e-watched-sjbqt
status:
  completionTime: "2026-12-26T10:12:13Z"
  conditions:
  - lastTransitionTime: "2026-12-26T10:12:13Z"
    message: scrub repaired 0B in 00:00:02 with 0 errors on Sat Dec 26 10:12:09 2026
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Ready
  observedGeneration: 1
  phase: Succeeded
  result: scrub repaired 0B in 00:00:02 with 0 errors on Sat Dec 26 10:12:09 2026
  startTime: "2026-12-26T10:12:05Z"
  summary: Succeeded
