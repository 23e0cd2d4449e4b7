# 24 disks at home in two raidz2 vdevs, one of 18 disks and one of 6, shared by SMB and read-only by NFS. The status warns of the widths.
# Hardware: 24 x 4000787030016 B, model HDS4T.
# Create the Secret smb-users, with each user's name as a key and the password as its value, in the operator's namespace.
apiVersion: zfs-operator.io/v1alpha1
kind: ZPool
metadata:
  name: storage
spec:
  nodeName: storage-1
  vdevs:
    - {name: wide, type: raidz2, width: 18, selector: {model: HDS4T}}
    - {name: narrow, type: raidz2, width: 6, selector: {model: HDS4T}}
---
apiVersion: zfs-operator.io/v1alpha1
kind: Dataset
metadata:
  name: files
spec:
  pool: storage
  nfs:
    clients:
      - {network: 192.0.2.0/24, readOnly: true}
  smb: {secretName: smb-users}
