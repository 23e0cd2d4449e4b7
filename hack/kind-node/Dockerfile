# A kind node with the ZFS userland and the NFS and iSCSI tools. The kernel modules are the host's.
ARG BASE=kindest/node:v1.34.0
FROM ${BASE}
RUN sed -i 's/^Components: main$/Components: main contrib/' /etc/apt/sources.list.d/debian.sources \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        zfsutils-linux nfs-kernel-server open-iscsi udev fdisk gdisk parted e2fsprogs lvm2 mdadm \
    && rm -rf /var/lib/apt/lists/*
# The node sees the host's pools and disks. It must not import, mount, scrub or assemble them.
RUN systemctl mask zfs.target zfs-import-cache.service zfs-import-scan.service zfs-mount.service zfs-share.service \
    systemd-udevd.service lvm2-monitor.service mdmonitor.service
