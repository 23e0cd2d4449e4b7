# Every hour, the Datasets labelled backup=true and all claims of the namespace shop are copied to the ZPool backup.
apiVersion: zfs-operator.io/v1alpha1
kind: Replication
metadata:
  name: hourly
spec:
  datasets:
    matchLabels: {backup: "true"}
  claims:
    namespaces: [shop]
  target:
    pool: backup
    path: hourly
  schedule: "@hourly"
  keep: {hourly: 24, daily: 30, monthly: 12}
---
# Every night, the same Datasets go to a ZFS host outside the cluster. docs/replication.md says how to make the Secret.
apiVersion: zfs-operator.io/v1alpha1
kind: Replication
metadata:
  name: offsite
spec:
  datasets:
    matchLabels: {backup: "true"}
  target:
    ssh:
      host: nas.example.org
      secretName: offsite-ssh
    path: vault/cluster
  schedule: "TZ=Europe/Berlin 0 2 * * *"
  keep: {daily: 14, monthly: 12}
  timeZone: Europe/Berlin
  bandwidthLimit: 10Mi
