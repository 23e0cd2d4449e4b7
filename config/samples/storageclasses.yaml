# A dataset for pods on the pool's own node.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: zfs-local
provisioner: csi.zfs-operator.io
parameters:
  pool: tank
  protocol: local
  zfs/compression: zstd
allowVolumeExpansion: true
volumeBindingMode: WaitForFirstConsumer
---
# A dataset for pods on any node, ReadWriteMany too.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: zfs-nfs
provisioner: csi.zfs-operator.io
parameters:
  pool: tank
  protocol: nfs
  zfs/recordsize: 1M
allowVolumeExpansion: true
volumeBindingMode: Immediate
---
# A zvol with ext4, or a raw block device, that takes space only as it is written.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: zfs-iscsi
provisioner: csi.zfs-operator.io
parameters:
  pool: tank
  protocol: iscsi
  sparse: "true"
allowVolumeExpansion: true
volumeBindingMode: Immediate
---
# A zvol with XFS, or a raw block device, with all its space reserved.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: zfs-nvme-tcp
provisioner: csi.zfs-operator.io
parameters:
  pool: tank
  protocol: nvme-tcp
  blockSize: 16Ki
  csi.storage.k8s.io/fstype: xfs
allowVolumeExpansion: true
volumeBindingMode: Immediate
