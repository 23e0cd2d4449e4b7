apiVersion: zfs-operator.io/v1alpha1
kind: ZTask
metadata:
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"zfs-operator.io/v1alpha1","kind":"ZTask","metadata":{"annotations":{},"name":"e2e-task-zchkl"},"spec":{"action":"Offline","disk":"TTJVPXW000","pool":"e2e-watched-sjbqt"}}
  creationTimestamp: "2026-12-26T10:11:58Z"
  generation: 1
  labels:
    zfs-operator.io/node: storage-1
  name: e2e-task-zchkl
  resourceVersion: "3951"
  uid: 14f4d71b-6783-4523-81ac-eb4031773d1e
spec:
  action: Offline
  disk: TTJVPXW000
  pool: e2e-watched-sjbqt
status:
  checkpoint:
    target: "17760288313970424247"
  conditions:
  - lastTransitionTime: "2026-12-26T10:12:01Z"
    message: 'read status.plan, then approve it with `kubectl annotate --overwrite
      ztask e2e-task-zchkl zfs-operator.io/approve=p524b1b9b7`. It starts with: take
      TTJVPXW000 offline, after which data vdev mirror-0 has no redundancy'
    observedGeneration: 1
    reason: PlanWaiting
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-26T10:12:01Z"
    message: 'read status.plan, then approve it with `kubectl annotate --overwrite
      ztask e2e-task-zchkl zfs-operator.io/approve=p524b1b9b7`. It starts with: take
      TTJVPXW000 offline, after which data vdev mirror-0 has no redundancy'
    observedGeneration: 1
    reason: PlanWaiting
    status: "True"
    type: Stalled
  observedGeneration: 1
  phase: Pending
  plan:
    id: p524b1b9b7
    nonce: LIT6R4OLREWNLXECYPPAABTWHU
    steps:
    - commands:
      - zpool offline e2e-watched-sjbqt 17760288313970424247
      description: take TTJVPXW000 offline, after which data vdev mirror-0 has no
        redundancy
      digest: 2f47d283ceb5f7ead3681659816c5435
  summary: PlanWaiting
