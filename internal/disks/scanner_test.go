package disks

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestScanGivesEachDiskItsReason(t *testing.T) {
	states := map[string]string{}
	for _, d := range newNode(t).inventory() {
		states[d.Name] = stateOf(d.Device)
	}
	// The node also has a zvol, a logical volume, and empty, read-only and zvol-backed loop devices.
	assert.Equal(t, map[string]string{
		"/dev/vda":   "InUse is mounted at /",
		"/dev/loop0": "Blank",
		"FIX000":     "Blank",
		"FIX001":     "InUse has an ext4 signature",
		"FIX002":     "InUse has an LVM signature and is held by fixvg-lv",
		"FIX003":     "InUse has an mdraid signature",
		"FIX004":     "InUse has a swap signature",
		"FIX005":     "InUse has a gpt partition table, and partition 2 is mounted at /mnt/fix data",
		"FIX006":     `InUse has a gpt partition table, and partition 1 has a label of ZFS pool "old"`,
		"FIX007":     "InUse has a gpt partition table, and partition 1 has a ZFS label",
		"FIX008":     "InUse has a gpt partition table, and partition 1 has a ZFS label",
		"FIX009":     "InUse has unrecognised data in its first 4 MiB",
		"FIX010":     "InUse has a gpt partition table",
		"FIX011":     `InUse has a gpt partition table, and partition 1 has a label of ZFS pool "live"`,
		"FIX012":     "Blank",
		"FIXBAD000":  "Unreadable read failed: input/output error",
	}, states)
}

func TestScanDescribesHardware(t *testing.T) {
	inv := newNode(t).inventory()
	d, _, err := inv.Find("FIX005")
	require.NoError(t, err)
	assert.Regexp(t, `^0x[0-9a-f]{16}$`, d.WWN)
	assert.Equal(t, "/dev/disk/by-id/wwn-"+d.WWN, d.Path)
	assert.Equal(t, []string{"FIX 1G", "QEMU", "e1s5", "virtio"}, []string{d.Model, d.Vendor, d.Bay, d.Transport})
	assert.Regexp(t, pciAddress, d.Controller)
	assert.Equal(t, []int{1 << 30, 512, 4096}, []int{int(d.Size), d.LogicalSectorSize, d.PhysicalSectorSize})
	assert.True(t, d.Rotational)
	require.Len(t, d.Partitions, 3)
	assert.Equal(t, d.ID+"-part1", d.Partitions[0].ID)
	assert.Equal(t, "Blank", stateOf(d.Partitions[0]))
	assert.Equal(t, "InUse is smaller than the 64 MiB that ZFS needs", stateOf(d.Partitions[2]))
	assert.True(t, slices.IsSortedFunc(inv, func(a, b Disk) int { return Compare(&a, &b) }))
}

func TestScanDistrustsAnEmptyDisk(t *testing.T) {
	for want, change := range map[string]func(n *node){
		"InUse is read-only":   func(n *node) { n.put(n.sys("FIX000", "ro"), "1") },
		"InUse is held by md0": func(n *node) { n.put(n.sys("FIX000", "holders/md0"), "") },
		"InUse is in use as swap": func(n *node) {
			n.put("/proc/swaps", "/dev/"+n.name("FIX000")+"   partition\t1048572\t0\t-2\n")
		},
		"InUse is mounted at /pool": func(n *node) {
			n.put("/proc/self/mountinfo", "90 1 0:51 / /pool rw - btrfs /dev/"+n.name("FIX000")+" rw\n")
		},
		"InUse is a host-managed zoned disk, which ZFS cannot use":      func(n *node) { n.put(n.sys("FIX000", "queue/zoned"), "host-managed") },
		"Unreadable read failed: the kernel has taken the disk offline": func(n *node) { n.put(n.sys("FIX000", "device/state"), "offline") },
		"Unreadable read failed: no such file or directory":             func(n *node) { n.remove("/dev/" + n.name("FIX000")) },
		"Ambiguous " + noStableName:                                     func(n *node) { n.remove("/dev/disk") },
		"Ambiguous shares the serial FIX000 with another disk":          func(n *node) { n.edit("/run/udev/data/*", "FIX001", "fix000") },
	} {
		t.Run(want, func(t *testing.T) {
			n := newNode(t)
			change(n)
			_, dev := n.inventory().FindByPath("/dev/" + n.name("FIX000"))
			assert.Equal(t, want, stateOf(*dev))
		})
	}
}

func TestScanSeesThroughTwins(t *testing.T) {
	n := newNode(t)
	n.edit("/run/udev/data/*", n.disks["FIX001"].identity.wwn, n.disks["FIX000"].identity.wwn)
	assert.Contains(t, stateOf(n.device("FIX000")), "Ambiguous shares the WWN")
	assert.Equal(t, InUse, n.device("FIX001").State)
}

func TestScanWithoutUdev(t *testing.T) {
	n := newNode(t)
	n.remove("/run/udev")
	n.remove("/dev/disk")
	n.write(n.name("FIX001"), 1080, []byte{0x53, 0xef})
	inv := n.inventory()
	for serial, want := range map[string]string{
		"FIX001": "InUse has an ext4 signature",
		"FIX006": `InUse has a partition table, and partition 1 has a label of ZFS pool "old"`,
		"loop0":  "Blank",
	} {
		_, dev := inv.FindByPath("/dev/" + n.name(serial))
		assert.Equal(t, want, stateOf(*dev))
	}
}

func TestScanLeavesOutMultipathLegs(t *testing.T) {
	n := newNode(t)
	n.put(n.sys("FIX000", "holders/dm-9/dm/uuid"), "mpath-35000c500")
	n.edit("/run/udev/data/*", "E:ID_SCSI_SERIAL=FIX012", "E:DM_MULTIPATH_DEVICE_PATH=1")
	inv := n.inventory()
	assert.False(t, listed(inv, n.name("FIX000")))
	assert.False(t, listed(inv, n.name("FIX012")))
}

func TestScanFailsRatherThanLoseADisk(t *testing.T) {
	for name, damage := range map[string]func(n *node){
		"size":    func(n *node) { n.put(n.sys("FIX000", "size"), "") },
		"holders": func(n *node) { n.remove(n.sys("FIX000", "holders")) },
		"mounts":  func(n *node) { n.remove("/proc/self/mountinfo") },
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			damage(n)
			_, err := n.Scan(t.Context())
			require.Error(t, err)
		})
	}
}

func TestScanSkipsADiskThatHasJustGone(t *testing.T) {
	n := newNode(t)
	n.link("/sys/block/sdzz", "../devices/gone/block/sdzz")
	assert.False(t, listed(n.inventory(), "sdzz"))
}

func TestResyncWakesNoDisk(t *testing.T) {
	n := newNode(t)
	first := n.inventory()
	opened := n.takeOpened()
	assert.Contains(t, opened, n.name("FIX000"))
	for _, serial := range []string{"vda", "FIX001", "FIX002", "FIX005", "FIX006"} {
		assert.NotContains(t, opened, n.name(serial))
	}

	n.inventory()
	assert.Empty(t, n.takeOpened())

	n.commands = nil
	n.Invalidate()
	assert.Equal(t, first, n.inventory())
	assert.Equal(t, []string{n.name("FIXBAD000")}, n.takeOpened())
	assert.Empty(t, n.commands)
}

func TestScanRereadsAfterWritesWithoutAUevent(t *testing.T) {
	n := newNode(t)
	require.Equal(t, Blank, n.device("FIX000").State)
	n.write(n.name("FIX000"), 0, fixture(t, "label-data.gz"))
	n.put(n.sys("FIX000", "stat"), "9 0 72 1 1 0 512 1 0 2 2 0 0 0 0 0 0")
	n.Invalidate()
	assert.Equal(t, `InUse has a label of ZFS pool "old"`, stateOf(n.device("FIX000")))
}

func TestAUeventDuringAReadDiscardsIt(t *testing.T) {
	n := newNode(t)
	n.whenOpened("FIX000", func(bool) error {
		n.cache.diskChanged(n.name("FIX000"))
		return nil
	})
	n.inventory()
	n.takeOpened()
	n.inventory()
	assert.Equal(t, []string{n.name("FIX000")}, n.takeOpened())
}

func TestReadsDoNotPileUpOnAHungDisk(t *testing.T) {
	n := newNode(t)
	n.inventory()
	n.takeOpened()
	n.prober.timeout = 50 * time.Millisecond
	hang := make(chan struct{})
	n.whenOpened("FIX000", func(bool) error { <-hang; return nil })
	n.cache.diskChanged(n.name("FIX000"))
	for range 3 {
		assert.Equal(t, "Unreadable read failed: no answer within 50ms", stateOf(n.device("FIX000")))
		n.Invalidate()
	}
	assert.Len(t, slices.DeleteFunc(n.takeOpened(), func(name string) bool { return name != n.name("FIX000") }), 1)

	close(hang)
	n.prober.timeout = readTimeout
	require.Eventually(t, func() bool {
		n.Invalidate()
		return n.device("FIX000").State == Blank
	}, time.Minute, 10*time.Millisecond)
}

func TestACancelledScanLeavesNoVerdict(t *testing.T) {
	n := newNode(t)
	ctx, cancel := context.WithCancel(t.Context())
	n.whenOpened("FIX000", func(bool) error { cancel(); return nil })
	_, err := n.Scan(ctx)
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, Blank, n.device("FIX000").State)
}

func TestConcurrentScansShareReadsButNotResults(t *testing.T) {
	n := newNode(t)
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			inv, err := n.Scan(t.Context())
			assert.NoError(t, err)
			for _, dev := range inv.devices() {
				dev.State = InPool
				clear(dev.Links)
			}
		})
	}
	wg.Wait()
	opened := n.takeOpened()
	slices.Sort(opened)
	assert.Equal(t, opened, slices.Compact(slices.Clone(opened)))
	for _, dev := range n.inventory().devices() {
		assert.NotEqual(t, InPool, dev.State)
		assert.NotContains(t, dev.Links, "")
	}
}
