apiVersion: zfs-operator.io/v1alpha1
kind: ZNode
metadata:
  creationTimestamp: "2026-12-26T09:42:36Z"
  generation: 1
  labels:
    zfs-operator.io/node: storage-1
  name: storage-1
  resourceVersion: "3870"
  uid: d65f09dc-d5c4-41e3-827e-a8c29c2a7bae
status:
  addresses:
  - 192.0.2.11
  blankCount: 1
  conditions:
  - lastTransitionTime: "2026-12-26T10:04:55Z"
    message: ""
    observedGeneration: 1
    reason: Healthy
    status: "True"
    type: Healthy
  - lastTransitionTime: "2026-12-26T10:04:55Z"
    message: ""
    observedGeneration: 1
    reason: Available
    status: "True"
    type: Ready
  diskCount: 4
  disks:
  - controller: "0000:00:01.0"
    id: /dev/vda
    logicalSectorSize: 512
    physicalSectorSize: 512
    reason: is mounted at /
    rotational: true
    size: 17179869184
    state: InUse
    transport: virtio
  - controller: "0000:00:04.0"
    id: wwn-0x59f1dac47550071a
    logicalSectorSize: 512
    model: TTJVPXW
    physicalSectorSize: 4096
    pool: e2e-watched-sjbqt
    reason: is in pool "e2e-watched-sjbqt"
    rotational: true
    serial: TTJVPXW000
    size: 268435456
    smart:
      verdict: Passed
    state: InPool
    transport: virtio
    vendor: QEMU
    wwn: "0x59f1dac47550071a"
  - controller: "0000:00:04.0"
    id: wwn-0x563a0ef671dfadfd
    logicalSectorSize: 512
    model: TTJVPXW
    physicalSectorSize: 4096
    pool: e2e-watched-sjbqt
    reason: is in pool "e2e-watched-sjbqt"
    rotational: true
    serial: TTJVPXW001
    size: 268435456
    smart:
      verdict: Passed
    state: InPool
    transport: virtio
    vendor: QEMU
    wwn: "0x563a0ef671dfadfd"
  - controller: "0000:00:04.0"
    id: wwn-0x55f902e052b03668
    logicalSectorSize: 512
    model: TTJVPXW
    physicalSectorSize: 4096
    rotational: true
    serial: TTJVPXW002
    size: 268435456
    smart:
      verdict: Passed
    state: Blank
    transport: virtio
    vendor: QEMU
    wwn: "0x55f902e052b03668"
  hostID: c3d7476f
  observedGeneration: 1
  protocols:
  - available: true
    name: nfs
  - available: true
    name: smb
  - available: true
    name: iscsi
  - available: true
    name: nvme-tcp
  replication:
    port: 9734
    publicKey: b/rS/Wj0tp9aHKJz8NP1tBu7JtEReCzb7aRY++H7Als=
  summary: Available
  zfs:
    module: 2.4.5-1~bpo13+1
    userland: 2.4.5-1~bpo13+1
