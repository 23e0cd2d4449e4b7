apiVersion: zfs-operator.io/v1alpha1
kind: ZPool
metadata:
  creationTimestamp: "2026-12-26T10:10:49Z"
  finalizers:
  - zfs-operator.io/agent
  generation: 3
  labels:
    zfs-operator.io/node: storage-1
  name: e2e-watched-sjbqt
  resourceVersion: "4014"
  uid: d20ce387-dca0-4adb-b1e7-bb1ee20da223
spec:
  nodeName: storage-1
  vdevs:
  - devices:
    - /dev/disk/by-id/wwn-0x59f1dac47550071a
    - /dev/disk/by-id/wwn-0x563a0ef671dfadfd
    name: data
    type: mirror
status:
  capacity:
    available: 115Mi
    percent: 4
    size: 240Mi
    used: 4.82Mi
  conditions:
  - lastTransitionTime: "2026-12-26T10:12:29Z"
    message: 'disk TTJVPXW001 is REMOVED; the pool is DEGRADED: reconnect the disk,
      put a blank one into its bay, or apply a ZTask of action Replace'
    observedGeneration: 3
    reason: Degraded
    status: "False"
    type: Healthy
  - lastTransitionTime: "2026-12-26T10:11:35Z"
    message: ""
    observedGeneration: 3
    reason: Available
    status: "True"
    type: Ready
  guid: "15831180104204885287"
  health: DEGRADED
  observedGeneration: 3
  scan:
    endTime: "2026-12-26T10:12:09Z"
    kind: Scrub
    message: scrub repaired 0B in 00:00:02 with 0 errors on Sat Dec 26 10:12:09 2026
    startTime: "2026-12-26T10:12:07Z"
    state: Finished
  scrub:
    next: "2027-01-01T02:00:00Z"
  summary: Degraded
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
      state: REMOVED
    errors:
      checksum: 0
      read: 0
      write: 0
    group: data
    guid: "18103692456441383349"
    name: mirror-0
    percent: 0
    role: data
    size: 240Mi
    state: DEGRADED
    type: mirror
