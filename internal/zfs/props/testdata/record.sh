#!/bin/sh
# Records how ZFS prints each value that it was given: target, name=value, source, printed.
# What this series refuses is left out. hack/record-fixtures runs it.
set -eu
export LC_ALL=C
dir=/var/tmp/fixzfs-props pool=fixzfs-props
mkdir $dir
trap 'zpool destroy -f $pool; rm -rf $dir' EXIT
truncate -s 256M $dir/disk
zpool create -o cachefile=none -o ashift=12 -O mountpoint=$dir/mnt $pool $dir/disk

# show TARGET DATASET PAIR...
show() {
	target=$1 dataset=$2
	shift 2
	zfs get -Hp -o name,property,source,value all $dataset | awk -F'\t' -v OFS='\t' -v target=$target -v pairs="$*" '
		BEGIN { for (i = split(pairs, pair, " "); i > 0; i--) { split(pair[i], part, "="); given[part[1]] = pair[i] } }
		$2 in given { print target, given[$2], $3, $4 }'
}

# rounds TARGET DATASET sets the first value of every line of stdin with one command, then the second, and so on.
rounds() {
	awk '{ for (i = 2; i <= NF; i++) round[i] = round[i] " " $1 "=" $i } END { for (i = 2; i in round; i++) print round[i] }' |
		while read -r pairs; do
			zfs set $pairs $2 || pairs=$(for pair in $pairs; do if zfs set $pair $2 >&2; then printf '%s ' $pair; fi; done)
			show $1 $2 $pairs
		done
}

zfs create $pool/fs
rounds filesystem $pool/fs <<END
aclinherit discard noallow restricted passthrough passthrough-x
aclmode discard groupmask passthrough restricted
acltype posix nfsv4 off
atime off on
canmount on on on on noauto off on
checksum off fletcher2 fletcher4 sha256 noparity sha512 skein edonr blake3 on
compression on off lz4 zstd zstd-fast gzip lzjb zle gzip-1 gzip-9 zstd-1 zstd-3 zstd-19 zstd-fast-2 zstd-fast-10 zstd-fast-1000
copies 2 3 1
dedup on verify sha256 sha256,verify sha512 sha512,verify skein skein,verify edonr,verify blake3 blake3,verify off
devices off on
direct disabled always standard
dnodesize auto 1k 2k 4k 8k 16k legacy
exec off on
filesystem_limit 0 5 none
logbias throughput latency
longname on off
mountpoint $dir/other $dir/other $dir/other legacy none
nbmand on off
overlay off on
prefetch none metadata all
primarycache none metadata all
quota 1073741824 1000000001 none
readonly on off
recordsize 512 16777216 131072
redundant_metadata most some none all
refquota 1073741824 none
refreservation 1000001 none
relatime off on
reservation 1048576 none
secondarycache none metadata all
setuid off on
snapdev visible hidden
snapdir visible disabled hidden
snapshot_limit 0 5 none
special_small_blocks 0 4096 0
sync always disabled standard
volmode full dev none default
xattr off dir sa on
org.example:note - 1G
END

zfs create -V 1048576 -s $pool/zvol
rounds zvol $pool/zvol <<END
refreservation auto 1048576 none
volthreading off on
END

n=0
while read -r target pairs; do
	n=$((n + 1)) options="-o canmount=off"
	[ $target = filesystem ] || options="-V 1048576 -s -o volmode=none"
	zfs create $options $(printf -- '-o %s ' $pairs) $pool/new$n && show $target $pool/new$n $pairs || echo "refused: $pairs" >&2
done <<END
filesystem casesensitivity=insensitive normalization=formC utf8only=on quota=none snapshot_limit=none
filesystem casesensitivity=mixed normalization=formKD
filesystem casesensitivity=sensitive normalization=none utf8only=off
zvol volblocksize=131072 refreservation=none
END

for pair in autoexpand=on autotrim=on comment=text delegation=off failmode=continue listsnapshots=on multihost=off \
	org.example:note=1G compatibility=openzfs-2.1-linux compatibility=legacy compatibility=off comment= org.example:note=; do
	zpool set $pair $pool >&2 || continue
	printf 'pool\t%s\tlocal\t%s\n' $pair "$(zpool get -Hp -o property,value all $pool | awk -F'\t' -v name=${pair%%=*} '$1 == name { print $2 }')"
done
