# A backup server with 90 bays: 84 disks in seven raidz2 vdevs, and six spares. Disks of other models are left alone.
# Hardware: 90 x 12000138625024 B, model MG07ACA1, with 4K physical sectors; 2 SSDs that are in use.
apiVersion: zfs-operator.io/v1alpha1
kind: ZPool
metadata:
  name: nas02
spec:
  nodeName: storage-1
  vdevs:
    - name: data
      type: raidz2
      width: 12
      count: 7
      slack: 1Gi
      selector: {model: MG07ACA1}
    - name: spares
      role: spare
      count: 6
      slack: 1Gi
      selector: {model: MG07ACA1}
  properties:
    ashift: 12
  rootProperties:
    compression: lz4
    atime: off
    mountpoint: none
    recordsize: 1m
    redundant_metadata: most
---
apiVersion: zfs-operator.io/v1alpha1
kind: Dataset
metadata:
  name: nas02-nfs
spec:
  pool: nas02
  path: nfs
  properties:
    mountpoint: /srv/nfs
  nfs:
    clients:
      - network: 192.0.2.0/24
        rootSquash: false
---
apiVersion: zfs-operator.io/v1alpha1
kind: Dataset
metadata:
  name: nas02-iscsi-test
spec:
  pool: nas02
  path: iscsi/test
  volume: {size: 16Ti, blockSize: 4Ki, sparse: true}
---
apiVersion: zfs-operator.io/v1alpha1
kind: ZVolExport
metadata:
  name: nas02-iscsi-test
spec:
  dataset: nas02-iscsi-test
  initiators:
    - iqn.2026-01.test.lab:storage-2
