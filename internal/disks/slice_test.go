package disks

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

const ssd = "FIX000"

var (
	logSlice   = Slice{Number: 1, Start: 1 << 20, Size: 100 << 20, Label: SliceLabel("tank", "slog")}
	cacheSlice = Slice{Number: 2, Start: 101 << 20, Size: 922 << 20, Label: SliceLabel("tank", "l2arc")}
)

func partsOf(disk Device, all ...Slice) (parts []Part) {
	for _, s := range all {
		parts = append(parts, Part{Device: disk, Slice: s})
	}
	return parts
}

func (k *fakeKernel) slice(disk Device, all ...Slice) error {
	k.calls = nil
	parts := partsOf(disk, all...)
	return k.Claim(k.t.Context(), parts, func() error {
		for _, part := range parts {
			assert.FileExists(k.t, k.root+part.Path())
		}
		return nil
	})
}

func (k *fakeKernel) slicesOf(serial string) (all []Slice) {
	for _, p := range k.disk(serial).Partitions {
		all = append(all, p.Slice)
	}
	return all
}

func (k *fakeKernel) resumedFor(owner string) Device {
	inv := k.inventory()
	require.NoError(k.t, k.ReclaimInterrupted(k.t.Context(), inv, owner, nil))
	return mustFind(k.t, inv, ssd)
}

// withLog returns a node whose pool uses one slice of the SSD.
func withLog(t *testing.T) *fakeKernel {
	k := newKernel(t)
	require.NoError(t, k.slice(k.device(ssd), logSlice))
	k.write(k.name(ssd), logSlice.Start, fixture(t, "label-data.gz"))
	k.write(k.name(ssd)+"1", 0, fixture(t, "label-data.gz"))
	return k
}

func refusedFor(t *testing.T, err error) string {
	t.Helper()
	var refused *RefusedError
	require.ErrorAs(t, err, &refused)
	return refused.Reason
}

func TestClaimCutsSlices(t *testing.T) {
	k := newKernel(t)
	parts := append(partsOf(k.device(ssd), logSlice, cacheSlice), partsOf(k.device("FIX012"), logSlice)...)
	udev, err := os.Open(k.root + parts[0].Device.Path)
	require.NoError(t, err)
	defer func() { require.NoError(t, udev.Close()) }()
	k.onCall = func(string) error {
		assert.ErrorIs(t, unix.Flock(int(udev.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK, "udev could reread the table")
		return nil
	}
	require.NoError(t, k.Claim(t.Context(), parts, func() error { return nil }))

	assert.Equal(t, []Slice{logSlice, cacheSlice}, k.slicesOf(ssd))
	assert.Equal(t, []Slice{logSlice}, k.slicesOf("FIX012"))
	assert.Equal(t, parts[1].Path(), k.disk(ssd).Partitions[1].Path)
	assert.True(t, k.disk(ssd).SlicedBy("tank"))
	assert.False(t, k.disk(ssd).SlicedBy("tank2"))

	out, err := exec.Command("partx", "--raw", "--noheadings", "--bytes", "--output", "NR,START,SIZE,TYPE,NAME", k.root+"/dev/"+k.name(ssd)).Output()
	require.NoError(t, err)
	const zfsType = "6a898cc3-1dd2-11b2-99a6-080020736631"
	assert.Equal(t, fmt.Sprintf("1 2048 104857600 %[1]s %[2]s\n2 206848 966787072 %[1]s %[3]s\n", zfsType, logSlice.Label, cacheSlice.Label), string(out))
}

func TestTableOfALargeDisk(t *testing.T) {
	for _, sector := range []int{512, 4096} {
		disk := &blockDisk{logicalSector: sector, blockDevice: blockDevice{identity: identity{size: 20000588955648}}}
		table := disk.newTable()
		image, err := table.image()
		require.NoError(t, err)
		want := Slice{Number: 1, Start: 1 << 20, Size: 18 << 40, Label: SliceLabel("a-name-of-more-than-16-letters", "data")}
		table.add(want)
		device := kernelDevice{image}
		require.NoError(t, withReader(device, func(r reader) error {
			require.NoError(t, table.write(writer{r, device}))
			mbr, err := r.read(0, 512)
			require.NoError(t, err)
			assert.EqualValues(t, math.MaxUint32, binary.LittleEndian.Uint32(mbr[458:]))

			require.NoError(t, writer{r, device}.zero(span{0, tableSize}))
			second, err := disk.ownTable(r, want.prefix())
			require.NotNil(t, second)
			assert.Equal(t, []Slice{want}, second.slices())
			return err
		}))
		require.NoError(t, image.Close())
	}
}

func TestClaimSlicesALoopDeviceThatCannotBeReread(t *testing.T) {
	k := newKernel(t)
	k.onCall = func(call string) error {
		if call == "reread" {
			return unix.EINVAL
		}
		return nil
	}
	s := Slice{Number: 1, Start: 1 << 20, Size: 98 << 20, Label: logSlice.Label}
	require.NoError(t, k.slice(k.device("/dev/loop0"), s))
	assert.Equal(t, []Slice{s}, k.slicesOf("/dev/loop0"))
}

func TestClaimRefusesBadSlicesBeforeItWrites(t *testing.T) {
	k := newKernel(t)
	for want, edit := range map[string]func(*Slice){
		"has no entry 129":     func(s *Slice) { s.Number = 129 },
		"is not aligned":       func(s *Slice) { s.Size -= 512 },
		"leave 1 MiB free":     func(s *Slice) { s.Size += 1 << 20 },
		"at least 64 MiB":      func(s *Slice) { s.Size = 63 << 20 },
		"overlaps":             func(s *Slice) { s.Start -= 1 << 20 },
		"was chosen twice":     func(s *Slice) { s.Number = 1 },
		"the disk's one owner": func(s *Slice) { s.Label = SliceLabel("other", "l2arc") },
	} {
		bad := cacheSlice
		edit(&bad)
		assert.Contains(t, refusedFor(t, k.slice(k.device(ssd), logSlice, bad)), want)
		assert.Empty(t, k.calls)
	}
	assert.Equal(t, "it was chosen twice", refusedFor(t, k.Claim(t.Context(), append(asParts(k.device(ssd)), partsOf(k.device(ssd), logSlice)...), nil)))
	assert.Contains(t, refusedFor(t, k.slice(k.disk("FIX005").Partitions[0], logSlice)), "it is a partition")
	for _, serial := range []string{"FIX001", "FIX005", "FIX006", "FIX009", "FIX010", "FIXBAD000"} {
		assert.NotEmpty(t, refusedFor(t, k.slice(k.device(serial), cacheSlice)))
		assert.Empty(t, k.calls)
	}
}

func TestClaimAppendsBesideBusySlices(t *testing.T) {
	k := withLog(t)
	before := k.read(k.name(ssd), 1024, 128)
	require.NoError(t, k.slice(k.device(ssd), cacheSlice))
	assert.Equal(t, []string{"open exclusive=false", "write 0", fmt.Sprint("write ", 1<<30-tableSize), "sync", "add 2"}, k.calls)
	assert.Equal(t, []Slice{logSlice, cacheSlice}, k.slicesOf(ssd))
	assert.Equal(t, before, k.read(k.name(ssd), 1024, 128), "the first entry")

	require.NoError(t, k.slice(k.device(ssd), cacheSlice))
	assert.Equal(t, []string{"open exclusive=false"}, k.calls, "a blank slice is used again")
	k.signatures = []signature{{Device: k.name(ssd) + "2", Type: "btrfs"}}
	assert.Equal(t, "has a btrfs signature", refusedFor(t, k.slice(k.device(ssd), cacheSlice)))
}

func TestAppendingRefuses(t *testing.T) {
	k := withLog(t)
	for want, s := range map[string]Slice{
		"partition 1 in the way of slice 2": {Number: 2, Start: 100 << 20, Size: 64 << 20, Label: cacheSlice.Label},
		"partition 1 in the way of slice 1": {Number: 1, Start: 200 << 20, Size: 64 << 20, Label: cacheSlice.Label},
		notOwnTable:                         {Number: 2, Start: 200 << 20, Size: 64 << 20, Label: SliceLabel("other", "l2arc")},
		"has data":                          logSlice,
	} {
		assert.Contains(t, refusedFor(t, k.slice(k.device(ssd), s)), want)
		assert.Empty(t, k.calls)
	}
}

func TestAppendingClearsWhatAWipeLeftInFreeSpace(t *testing.T) {
	k := withLog(t)
	k.write(k.name(ssd), cacheSlice.span().to-1, []byte{1})
	require.NoError(t, k.slice(k.device(ssd), cacheSlice))
	assert.Equal(t, Blank, k.disk(ssd).Partitions[1].State)
}

func TestCuttingSurvivesACrash(t *testing.T) {
	tail := fmt.Sprint("write ", 1<<30-tableSize)
	for _, call := range []string{"write 0", tail, "reread", "never"} {
		t.Run("anew before "+call, func(t *testing.T) {
			k := newKernel(t)
			k.write(k.name(ssd), cacheSlice.Start, []byte("deep in a blank disk"))
			k.failFrom(call)
			assert.Equal(t, call == "never", k.slice(k.device(ssd), logSlice, cacheSlice) == nil)
			k.onCall = nil
			assert.Equal(t, call == "write 0", k.resumedFor("other").State == Blank)

			wider := Slice{Number: 1, Start: 1 << 20, Size: 500 << 20, Label: logSlice.Label}
			require.NoError(t, k.slice(k.resumedFor("tank"), wider))
			assert.Equal(t, []Slice{wider}, k.slicesOf(ssd))
		})
	}
	for _, call := range []string{tail, "add"} {
		t.Run("appending before "+call, func(t *testing.T) {
			k := withLog(t)
			k.failFrom(call)
			require.ErrorContains(t, k.slice(k.device(ssd), cacheSlice), "input/output error")
			k.onCall = nil
			require.NoError(t, k.slice(k.device(ssd), cacheSlice))
			assert.Equal(t, []Slice{logSlice, cacheSlice}, k.slicesOf(ssd))
		})
	}
}

func TestSlicesWithDataAreNotResumed(t *testing.T) {
	for name, change := range map[string]func(k *fakeKernel){
		"a label":         func(k *fakeKernel) { k.write(k.name(ssd), logSlice.Start, fixture(t, "label-data.gz")) },
		"data at the end": func(k *fakeKernel) { k.write(k.name(ssd), 1<<30-tableSize-1, []byte{1}) },
		"a signature":     func(k *fakeKernel) { k.signatures = []signature{{Device: k.name(ssd) + "1", Type: "btrfs"}} },
		"a holder":        func(k *fakeKernel) { k.put(k.sys(ssd, k.name(ssd)+"1/holders/dm-3"), "") },
	} {
		t.Run(name, func(t *testing.T) {
			k := newKernel(t)
			require.NoError(t, k.slice(k.device(ssd), logSlice))
			before := k.resumedFor("tank")
			require.Equal(t, Blank, before.State)
			change(k)
			assert.NotEmpty(t, refusedFor(t, k.slice(before, logSlice)))
			assert.Empty(t, k.calls)
			assert.Equal(t, InUse, k.resumedFor("tank").State)
		})
	}
}

func TestClaimSlicesADiskThatZpoolLeft(t *testing.T) {
	k := newKernel(t)
	require.NoError(t, k.slice(k.resumed(), logSlice))
	assert.Equal(t, []Slice{logSlice}, k.slicesOf(cut))
}

func TestClaimWaitsForTheLinks(t *testing.T) {
	k := newKernel(t)
	k.udevTimeout = 50 * time.Millisecond
	k.openForWriting = func(dev *blockDevice, _ bool) (writableDevice, error) {
		f, err := os.OpenFile(k.root+"/dev/"+dev.name, os.O_RDWR, 0)
		return withoutUdev{kernelDevice{f}}, err
	}
	err := k.Claim(t.Context(), partsOf(k.device(ssd), logSlice), func() error { return errors.New("used too early") })
	require.ErrorContains(t, err, "udev has not made "+k.device(ssd).Path+"-part1")
}

type withoutUdev struct{ kernelDevice }

func (withoutUdev) rereadTable() error { return nil }
