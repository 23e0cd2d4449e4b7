package disks

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// cut is the disk whose zpool create ended before it wrote labels.
const cut = "FIX010"

func (n *node) resumed() Device {
	inv := n.inventory()
	require.NoError(n.t, n.ReclaimInterrupted(n.t.Context(), inv, "tank", []string{n.device(cut).ID}))
	return mustFind(n.t, inv, cut)
}

func TestResumeFreesOnlyTheInterruptedDisk(t *testing.T) {
	n := newNode(t)
	inv := n.inventory()
	ids := []string{"pulled"}
	for _, d := range inv {
		if d.Serial != cut {
			ids = append(ids, d.ID)
		}
	}
	for _, serial := range []string{"FIX007", "FIX008"} {
		n.write(n.name(serial), 1<<20, fixture(t, "label-spare.gz"))
	}
	require.NoError(t, n.ReclaimInterrupted(t.Context(), inv, "tank", ids))
	assert.Equal(t, n.inventory(), inv)

	dev := n.resumed()
	assert.Equal(t, "Blank", stateOf(dev))
	assert.Equal(t, InUse, n.device(cut).State)
	require.NoError(t, n.Claim(t.Context(), asParts(dev), func() error { return nil }))
}

func TestResumeAcceptsADiskErasedToOnes(t *testing.T) {
	n := newNode(t)
	d := n.disks[cut]
	start := d.partitions[0].identity.start
	n.write(d.name, tableSize, ones(8<<20))
	n.write(d.name, start, make([]byte, zeroedSize))
	n.write(d.name, d.identity.size-tableSize-maxOutsidePartition, ones(maxOutsidePartition))
	assert.Equal(t, Blank, n.resumed().State)
}

func TestResumeAndClaimRefuseAnythingButTheTable(t *testing.T) {
	byteAt := func(offset func(data identity) int64) func(*node) {
		return func(n *node) { n.write(n.name(cut), offset(n.disks[cut].partitions[0].identity), []byte{1}) }
	}
	for name, change := range map[string]func(n *node){
		"data before the partition": byteAt(func(p identity) int64 { return p.start - 1 }),
		"data at its start":         byteAt(func(p identity) int64 { return p.start }),
		"data in its first edge":    byteAt(func(p identity) int64 { return p.start + edgeSize - 1 }),
		"data in its last edge":     byteAt(func(p identity) int64 { return p.start + p.size - edgeSize }),
		"data in partition 9":       byteAt(func(p identity) int64 { return p.start + p.size + edgeSize }),
		"signature on a partition":  func(n *node) { n.signatures = []signature{{Device: n.name(cut) + "1", Type: "gpt"}} },
		"signature on the disk":     func(n *node) { n.signatures = append(n.signatures, signature{Device: n.name(cut), Type: "btrfs"}) },
		"somebody else's partition": func(n *node) { n.edit(n.sys(cut, "*1/uevent"), "PARTNAME=zfs-", "PARTNAME=my-") },
		"a holder":                  func(n *node) { n.put(n.sys(cut, n.name(cut)+"1/holders/dm-3"), "") },
		"read-only":                 func(n *node) { n.put(n.sys(cut, "ro"), "1") },
		"failing reads":             func(n *node) { n.whenOpened(cut, func(bool) error { return errIO }) },
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			before := n.resumed()
			require.Equal(t, Blank, before.State)
			change(n)
			assert.NotEmpty(t, n.refusal(before))
			assert.NotEqual(t, Blank, n.resumed().State)
		})
	}
}
