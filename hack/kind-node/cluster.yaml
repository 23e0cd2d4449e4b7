kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
nodes:
  - role: control-plane
  # One storage node only: kind's nodes share a kernel, so a second one would see the same pools.
  - role: worker
    labels:
      zfs-operator.io/storage: "true"
    extraMounts:
      # A container's own /dev never shows loop devices and zvols that are made later.
      - {hostPath: /dev, containerPath: /dev}
      - {hostPath: /run/udev, containerPath: /run/udev, readOnly: true}
