apiVersion: zfs-operator.io/v1alpha1
kind: ZPool
metadata:
  creationTimestamp: "2026-12-26T10:10:49Z"
  finalizers:
  - zfs-operator.io/agent
  generation: 2
  labels:
    zfs-operator.io/node: storage-1
  name: e2e-watched-sjbqt
  resourceVersion: "3994"
  uid: d20ce387-dca0-4adb-b1e7-bb1ee20da223
spec:
  nodeName: storage-1
  vdevs:
  - devices:
    - /dev/disk/by-id/wwn-0x59f1dac47550071a
    - /dev/disk/by-id/wwn-0x563a0ef671dfadfd
    - /dev/disk/by-id/wwn-0x55f902e052b03668
    name: data
    type: mirror
status:
  capacity:
    available: 115Mi
    percent: 4
    size: 240Mi
    used: 4.82Mi
  conditions:
  - lastTransitionTime: "2026-12-26T10:11:34Z"
    message: ""
    observedGeneration: 2
    reason: Healthy
    status: "True"
    type: Healthy
  - lastTransitionTime: "2026-12-26T10:11:35Z"
    message: 'read status.plan, then approve it with `kubectl annotate --overwrite
      zpool e2e-watched-sjbqt zfs-operator.io/approve=p3ec7855e2`. It starts with:
      attach TTJVPXW002 to data vdev mirror-0, which becomes a mirror of 3'
    observedGeneration: 2
    reason: PlanWaiting
    status: "True"
    type: Ready
  guid: "15831180104204885287"
  health: ONLINE
  observedGeneration: 2
  plan:
    capacity:
      after: 120Mi
      before: 120Mi
    id: p3ec7855e2
    nonce: KHVB3ZVVY22CGBWT27C2ZPJXKI
    steps:
    - commands:
      - zpool attach e2e-watched-sjbqt 17760288313970424247 /dev/disk/by-id/wwn-0x55f902e052b03668
      description: attach TTJVPXW002 to data vdev mirror-0, which becomes a mirror
        of 3
      digest: 8e0164f045b7da9a5d7f5a64865db1e7
  scan:
    endTime: "2026-12-26T10:12:09Z"
    kind: Scrub
    message: scrub repaired 0B in 00:00:02 with 0 errors on Sat Dec 26 10:12:09 2026
    startTime: "2026-12-26T10:12:07Z"
    state: Finished
  scrub:
    next: "2027-01-01T02:00:00Z"
  summary: PlanWaiting
  vdevs:
  - disks:
    - errors:
        checksum: 0
        read: 0
        write: 0
      guid: "17760288313970424247"
      id: wwn-0x59f1dac47550071a
      serial: TTJVPXW000
      state: ONLINE
    - errors:
        checksum: 0
        read: 0
        write: 0
      guid: "4363608353171147719"
      id: wwn-0x563a0ef671dfadfd
      serial: TTJVPXW001
      state: ONLINE
    errors:
      checksum: 0
      read: 0
      write: 0
    group: data
    guid: "18103692456441383349"
    name: mirror-0
    percent: 2
    role: data
    size: 240Mi
    state: ONLINE
    type: mirror
