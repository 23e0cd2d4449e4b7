#!/bin/sh
# Gives lab disks the contents that the tests expect. On a node with no other data disks:
#   hack/lab disk add storage-2 --serial FIX --count 13 --size 1073741824 --model "FIX 1G"
#   hack/lab disk add storage-2 --serial FIXBAD --size 1073741824 --ssd --fail-reads
#   hack/lab ssh storage-2 sh <prepare.sh
#   hack/lab ssh storage-2 sh <record.sh | tar -x
set -eu
serials=$(lsblk -dnpo NAME,SERIAL)
disk() { echo "$serials" | awk -v serial="$(printf FIX%03d "$1")" '$2 == serial { print $1; found = 1 } END { exit !found }'; }
id() { find /dev/disk/by-id -name 'wwn-*' -lname "*/$(basename "$(disk "$1")")"; }

# One bay is enough, and each alias slows udev down.
echo "alias e1s5 $(id 5)" >/etc/zfs/vdev_id.conf

# FIX000 and FIX012 stay blank.
mkfs.ext4 -q "$(disk 1)"
vgcreate -q fixvg "$(disk 2)"
lvcreate -qy -L 8M -n lv fixvg
mdadm --create /dev/md77 --quiet --run --level 1 --raid-devices 2 --metadata 1.0 "$(disk 3)" missing
mdadm --stop /dev/md77
mkswap -q "$(disk 4)"
sgdisk -n 1:0:+100M -n 2:0:+200M -n 3:0:+1M "$(disk 5)"
udevadm settle
mkfs.ext4 -q "$(disk 5)2"
mkdir -p "/mnt/fix data"
mount "$(disk 5)2" "/mnt/fix data"
# See holdPartitionTable.
exec 5<"$(disk 6)" 6<"$(disk 7)" 7<"$(disk 8)" 8<"$(disk 10)" 9<"$(disk 11)"
for fd in 5 6 7 8 9; do flock -s $fd; done
zpool create -m none old "$(id 6)" spare "$(id 7)" cache "$(id 8)"
zpool export old
mkfs.ext4 -q "$(disk 9)"
dd if=/dev/zero of="$(disk 9)" bs=4k count=1 conv=fsync status=none

# The kernel refuses the small file only after zpool has partitioned the disk, as if zpool had been killed there.
truncate -s 1M /var/tmp/fix-small
if zpool create -f cut "$(id 10)" /var/tmp/fix-small; then exit 1; fi

zpool create -m none live "$(id 11)"
zfs create -s -V 100M live/vol
truncate -s 100M /var/tmp/fix-loop /var/tmp/fix-readonly
udevadm settle
losetup /dev/loop0 /var/tmp/fix-loop
losetup --read-only /dev/loop1 /var/tmp/fix-readonly
losetup /dev/loop2 /dev/zvol/live/vol
udevadm settle
