#!/bin/sh
# Writes the fixtures to stdout as a tar archive. See prepare.sh.
set -eu
serials=$(lsblk -dnpo NAME,SERIAL)
disk() { echo "$serials" | awk -v serial="$(printf FIX%03d "$1")" '$2 == serial { print $1; found = 1 } END { exit !found }'; }
out=$(mktemp -d)
cd "$out"

# In node.txt, "== PATH" starts a file or directory, and "== PATH -> TARGET" is a link.
record() {
	for path; do
		if [ -L "$path" ]; then
			echo "== $path -> $(readlink "$path")"
		elif [ -d "$path" ]; then
			echo "== $path/"
		elif text=$(cat "$path" 2>/dev/null); then
			printf '== %s\n%s\n' "$path" "$text"
		fi
	done
}
record_device() {
	record "$1/size" "$1/ro" "$1/stat" "$1/uevent" "$1/start" "$1/holders" "$1"/holders/* "/run/udev/data/b$(cat "$1/dev")"
}
{
	for link in /sys/block/*; do
		dir=$(readlink -f "$link")
		record "$link"
		record_device "$dir"
		[ "$(cat "$dir/size")" != 0 ] || continue
		for name in device queue/logical_block_size queue/physical_block_size queue/rotational queue/zoned \
			loop/backing_file dm/name dm/uuid; do
			record "$dir/$name"
		done
		if [ -e "$dir/device" ]; then
			device=$(readlink -f "$dir/device")
			record "$device/model" "$device/vendor" "$device/state"
		fi
		for partition in "$dir"/*/partition; do
			if [ -e "$partition" ]; then record_device "${partition%/*}"; fi
		done
	done
	record /dev/disk/*/* /proc/swaps
	echo "== /proc/self/mountinfo"
	grep -v -e containerd -e kubelet /proc/self/mountinfo
} >node.txt

signatures() { wipefs --no-act --json --output DEVICE,TYPE,USAGE,LABEL "$@"; }
signatures "$(disk 0)" >wipefs-blank.json
signatures "$(disk 0)" "$(disk 1)" "$(disk 2)" "$(disk 3)" "$(disk 4)" "$(disk 5)" "$(disk 10)" >wipefs.json

head -c 256K "$(disk 6)1" | gzip -9n >label-data.gz
head -c 256K "$(disk 7)1" | gzip -9n >label-spare.gz
head -c 256K "$(disk 8)1" | gzip -9n >label-cache.gz
head -c 1M "$(disk 10)" | gzip -9n >interrupted-head.gz
tail -c 1M "$(disk 10)" | gzip -9n >interrupted-tail.gz

# The kernel's and udev's messages about a partition and a zvol, as NUL-separated text after udev's binary header.
perl -e '
	socket(my $s, 16, 3, 15) or die $!;
	bind($s, pack("SSLL", 16, 0, 0, 3)) or die $!;
	for (["partition", $ARGV[0]], ["zvol", "/dev/zd0"]) {
		my ($name, $device) = @$_;
		system("udevadm", "trigger", "--settle", $device) == 0 or die;
		for my $source ("kernel", "udev") {
			recv($s, my $message, 65536, 0);
			open(my $f, ">", "uevent-$source-$name.bin") or die $!;
			print $f $message;
		}
	}' "$(disk 5)1"

tar -c -- *
rm -r "$out"
