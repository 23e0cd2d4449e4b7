apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - bases/zfs-operator.io_datasets.yaml
  - bases/zfs-operator.io_datasetsnapshots.yaml
  - bases/zfs-operator.io_znodes.yaml
  - bases/zfs-operator.io_zpools.yaml
  - bases/zfs-operator.io_zpoolsets.yaml
  - bases/zfs-operator.io_ztasks.yaml
  - bases/zfs-operator.io_zvolexports.yaml
  - bases/zfs-operator.io_replications.yaml
  - bases/zfs-operator.io_snapshotpolicies.yaml
