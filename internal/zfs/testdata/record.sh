#!/bin/sh
# Records the parsers' fixtures on a machine with ZFS, as a tar archive on stdout. hack/record-fixtures runs it.
set -eu
export LC_ALL=C TZ=UTC
disks=/var/tmp/fixzfs
mkdir $disks $disks/out
cleanup() {
	for pool in fixzfs fixzfs2; do zpool destroy -f $pool 2>/dev/null || true; done
	rm -rf $disks
}
trap cleanup EXIT
cd $disks
truncate -s 128M d0 d1 d2 log0 blank cache spare special0 special1 dedup0 dedup1 other
exec 3>&1 >&2

pool() {
	zpool get -Hp -o property,value all $2 >out/$1.get
	zpool list -Hpgv -o name,size,allocated,free,checkpoint,expandsize $2 >out/$1.list
	zpool status -pg $2 >out/$1.guids
	zpool status -pP $2 >out/$1.paths
}

zfs version >out/version
zpool create -f -o cachefile=none -o ashift=12 -O mountpoint=$disks/mnt -O zfs-operator.io:object=ZPool/fixzfs fixzfs \
	raidz1 $disks/d0 $disks/d1 $disks/d2 special mirror $disks/special0 $disks/special1 \
	dedup mirror $disks/dedup0 $disks/dedup1 log $disks/log0 cache $disks/cache spare $disks/spare
pool healthy fixzfs

zfs create -o zfs-operator.io:object=Dataset/media -o recordsize=1048576 -o xattr=sa -o quota=none \
	-o "org.example:note=$(printf 'one\ttwo\nthree\tfour\tfive\tsix\n\nseven')" fixzfs/media
zfs create -o canmount=noauto 'fixzfs/media/with space'
zfs create -o volblocksize=32768 -o volmode=none -V 1000000 -s fixzfs/lun
zfs snapshot fixzfs/media@first
zfs get -Hpr -t filesystem,volume -o name,property,source,value all fixzfs >out/datasets
zfs list -H -d 1 -t filesystem,volume,snapshot -o name fixzfs/media >out/dependents
zfs get -Hp -o name,property,source,value all fixzfs/absent 2>out/absent.stderr || true
zfs create -V 1099511627776 fixzfs/large 2>out/nospace.stderr || true
(cd mnt/media && zfs unmount fixzfs/media) 2>out/busy.stderr || true

zpool offline -f fixzfs $disks/d1
# The event daemon may be faster.
zpool replace fixzfs $disks/d1 $disks/spare || true
zpool wait -t resilver fixzfs
pool spare fixzfs
zpool events -Hv | awk -v RS= -v ORS='\n\n' '/pool = "fixzfs"/ && !seen[$5]++' >out/events
zpool destroy fixzfs

zpool create -f -o cachefile=none -O mountpoint=$disks/mnt fixzfs mirror $disks/d0 $disks/d1
head -c 4M /dev/urandom >mnt/file
zpool sync fixzfs
dd if=/dev/zero of=d1 bs=1M seek=4 count=120 conv=notrunc,fsync status=none
zpool scrub -w fixzfs
pool errors fixzfs
zpool clear fixzfs
zpool export fixzfs
rm d1
zpool create -o cachefile=none -O mountpoint=none fixzfs2 $disks/other
zpool export fixzfs2
zpool import -d $disks/d0 -d $disks/other >out/importable
zpool import -d $disks/blank 2>out/none.stderr || true
zpool import -d $disks/d0 -N -o cachefile=none fixzfs
pool missing fixzfs

tar -cC out . >&3
