apiVersion: zfs-operator.io/v1alpha1
kind: ZPool
metadata:
  creationTimestamp: "2026-12-26T10:10:49Z"
  finalizers:
  - zfs-operator.io/agent
  generation: 1
  labels:
    zfs-operator.io/node: storage-1
  name: e2e-watched-sjbqt
  resourceVersion: "3883"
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
    available: 120Mi
    percent: 0
    size: 240Mi
    used: 408Ki
  conditions:
  - lastTransitionTime: "2026-12-26T10:11:34Z"
    message: ""
    observedGeneration: 1
    reason: Healthy
    status: "True"
    type: Healthy
  - lastTransitionTime: "2026-12-26T10:11:35Z"
    message: ""
    observedGeneration: 1
    reason: Available
    status: "True"
    type: Ready
  guid: "15831180104204885287"
  health: ONLINE
  observedGeneration: 1
  scrub:
    next: "2027-01-01T02:00:00Z"
  summary: Available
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
    percent: 0
    role: data
    size: 240Mi
    state: ONLINE
    type: mirror
