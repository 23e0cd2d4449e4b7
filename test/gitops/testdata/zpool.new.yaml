apiVersion: zfs-operator.io/v1alpha1
kind: ZPool
metadata:
  creationTimestamp: "2026-12-26T10:10:49Z"
  generation: 1
  name: e2e-watched-sjbqt
  resourceVersion: "3767"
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
  observedGeneration: -1
