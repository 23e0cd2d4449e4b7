package disks

import (
	"context"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/zfs-operator/zfs-operator/internal/host"
)

// lookingUdev forgets a device's signatures once it finds the start of it erased.
type lookingUdev struct{ *fakeKernel }

var signatureLines = regexp.MustCompile(`(?m)^E:ID_(FS|PART_TABLE)_.*$`)

func (u lookingUdev) Run(ctx context.Context, c host.Command) ([]byte, error) {
	found, err := readDisks(u.root)
	require.NoError(u.t, err)
	for i := range found {
		for _, dev := range found[i].all() {
			if c.Name == "udevadm" && c.Args[3] == "/dev/"+dev.name && len(u.calls) > 0 && strings.Trim(string(u.read(dev.name, 0, 1<<20)), "\x00") == "" {
				record, err := os.ReadFile(u.root + recordOf(dev))
				require.NoError(u.t, err)
				u.put(recordOf(dev), signatureLines.ReplaceAllString(string(record), ""))
				u.signatures = nil
			}
		}
	}
	return u.node.Run(ctx, c)
}

func newWiper(t *testing.T) *fakeKernel {
	k := newKernel(t)
	k.run = lookingUdev{k}
	return k
}

// old is a member of an exported pool.
const old = "FIX006"

func TestWipeLeavesNothingToReappear(t *testing.T) {
	k := newWiper(t)
	data := k.disks[old].partitions[0].slice().span()
	places := []int64{0, data.from, data.from + edgeSize, data.to - labelSize, 1<<30 - labelSize}
	for _, offset := range places {
		k.write(k.name(old), offset, fixture(t, "label-data.gz"))
	}
	require.NoError(t, k.Wipe(t.Context(), k.device(old)))
	assert.Equal(t, "open exclusive=true", k.calls[0])
	assert.Equal(t, "Blank", stateOf(k.device(old)))
	assert.Empty(t, k.disk(old).Partitions)
	for _, offset := range places {
		assert.Empty(t, strings.Trim(string(k.read(k.name(old), offset, labelSize)), "\x00"), offset)
	}
	assert.Len(t, k.changes, 1)
}

func TestWipeFindsPartitionsThatTheKernelDoesNotList(t *testing.T) {
	k := newWiper(t)
	k.failFrom("reread")
	require.Error(t, k.slice(k.device(ssd), logSlice, cacheSlice))
	k.onCall = nil
	k.write(k.name(ssd), cacheSlice.Start, []byte{1})
	require.NoError(t, k.Wipe(t.Context(), k.device(ssd)))
	assert.Equal(t, []byte{0}, k.read(k.name(ssd), cacheSlice.Start, 1))
}

func TestWipeOfAPartitionLeavesTheRest(t *testing.T) {
	k := newWiper(t)
	k.write(k.name("FIX005")+"1", 0, []byte("data"))
	disk := k.disk("FIX005")
	require.NoError(t, disk.CanWipe(&disk.Partitions[0]))
	require.NoError(t, k.Wipe(t.Context(), disk.Partitions[0]))
	after := k.disk("FIX005")
	assert.Equal(t, Blank, after.Partitions[0].State)
	assert.Equal(t, disk.Partitions[1:], after.Partitions[1:])
}

func TestCanWipeSaysWhyNot(t *testing.T) {
	n := newNode(t)
	n.edit("/run/udev/data/*", "FIX004", "FIX003")
	inv := n.inventory()
	inv.MarkPool("live", []string{"/dev/" + n.name("FIX011") + "1"})
	for name, want := range map[string]string{
		"vda":                  "is mounted at /",
		n.name("FIX002"):       "has an LVM signature and is held by fixvg-lv",
		n.name("FIX003"):       "shares the serial FIX003 with another disk",
		n.name("FIX005"):       "has a partition 2 that is mounted at /mnt/fix data",
		n.name("FIX005") + "3": tooSmall,
		n.name("FIX011"):       `is in pool "live"`,
		n.name("FIX011") + "1": `is in pool "live"`,
		n.name("FIXBAD000"):    "read failed: input/output error",
	} {
		disk, dev := inv.FindByPath("/dev/" + name)
		assert.Equal(t, want, refusedFor(t, disk.CanWipe(dev)))
		assert.Equal(t, want, refusedFor(t, n.Wipe(t.Context(), *dev)))
	}
	for _, serial := range []string{"FIX000", "FIX001", old, "FIX009", "FIX010"} {
		disk, dev, err := inv.Find(serial)
		require.NoError(t, err)
		assert.NoError(t, disk.CanWipe(dev))
	}
}

func TestWipeRefusesWhatHasChanged(t *testing.T) {
	busy := func(call string) func(*fakeKernel) {
		return func(k *fakeKernel) {
			k.onCall = func(c string) error {
				if strings.HasPrefix(c, call) {
					return unix.EBUSY
				}
				return nil
			}
		}
	}
	for name, c := range map[string]struct {
		serial string
		change func(*fakeKernel)
		want   string
	}{
		"reformatted":    {"FIX001", func(k *fakeKernel) { k.edit("/run/udev/data/*", "74f320db", "00000000") }, "contents have changed"},
		"another pool":   {old, func(k *fakeKernel) { k.edit("/run/udev/data/*", "15386973707041884266", "1") }, "contents have changed"},
		"other raw data": {"FIX009", func(k *fakeKernel) { k.write(k.name("FIX009"), 0, []byte{1}) }, "contents have changed"},
		"no longer bare": {ssd, func(k *fakeKernel) { k.write(k.name(ssd), 0, []byte{1}) }, "contents have changed"},
		"swapped":        {old, func(k *fakeKernel) { k.edit(k.sys(old, "uevent"), "DISKSEQ=", "DISKSEQ=9") }, "no longer the device"},
		"swap":           {old, func(k *fakeKernel) { k.put("/proc/swaps", "/dev/"+k.name(old)+"9 partition") }, "in use as swap"},
		"imported":       {old, busy("open"), "is held open"},
		"open partition": {old, busy("remove 9"), "is held open"},
	} {
		t.Run(name, func(t *testing.T) {
			k := newWiper(t)
			planned := k.disk(c.serial)
			c.change(k)
			assert.Contains(t, refusedFor(t, k.Wipe(t.Context(), planned.Device)), c.want)
			assert.NotContains(t, strings.Join(k.calls, " "), "write")
			assert.Len(t, k.disk(c.serial).Partitions, len(planned.Partitions))
		})
	}
}

func TestAnInterruptedWipeCanBeRepeated(t *testing.T) {
	for _, call := range []string{"remove 9", "sync", "write 0"} {
		t.Run(call, func(t *testing.T) {
			k := newWiper(t)
			k.write(k.name(old), 0, fixture(t, "interrupted-head.gz"))
			k.failFrom(call)
			require.ErrorContains(t, k.Wipe(t.Context(), k.device(old)), "input/output error")
			require.Equal(t, InUse, k.device(old).State)
			k.onCall = nil
			require.NoError(t, k.Wipe(t.Context(), k.device(old)))
			assert.Equal(t, Blank, k.device(old).State)
		})
	}
}

func TestWipeChecksItsResult(t *testing.T) {
	k := newKernel(t)
	require.ErrorContains(t, k.Wipe(t.Context(), k.device("FIX001")), "is not blank after its wipe: it has an ext4 signature")
}

func TestFingerprintsSurviveAReboot(t *testing.T) {
	n := newNode(t)
	fingerprints := func() map[string]string {
		n.cache.reset()
		all := map[string]string{}
		for _, dev := range n.inventory().devices() {
			all[dev.ID] = dev.Fingerprint()
		}
		return all
	}
	before := fingerprints()
	n.edit("/sys/block/*/uevent", "DISKSEQ=", "DISKSEQ=9")
	// Until a reboot, udev may know nothing of the labels that the kernel wrote.
	for _, serial := range []string{old, "FIX007"} {
		n.edit(recordOf(&n.disks[serial].partitions[0]), "E:ID_FS_", "E:UNSEEN_")
	}
	assert.Equal(t, before, fingerprints())
}
