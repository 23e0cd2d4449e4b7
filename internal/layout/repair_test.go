package layout

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/internal/disks"
)

const spared = raidz + `, {name: hot, role: spare, devices: [BIG000, D003]}`

func (s *simulation) member(name string) *Leaf {
	leaf, err := s.FindMember(name)
	require.NoError(s.t, err)
	return leaf
}

func TestASpareStandsInUntilTheBayHasABlankDisk(t *testing.T) {
	s, groups := newPool(t, spared), mustParse(t, spared)
	s.pull("D001")
	assert.Equal(t, "use-spare", actions(s.settle(groups)))
	assert.Equal(t, "raidz1 D000 D001+D003 D002", s.sketch()[0])

	s.disk("D009").Bay = "e0s1"
	assert.Empty(t, Repair(groups, s.Pool, false).Steps)
	assert.Equal(t, "replace", actions(s.settle(groups)))
	assert.Equal(t, "raidz1 D000 D009 D002", s.sketch()[0])
	assert.Equal(t, Avail, s.member("D003").State)
	assert.Contains(t, s.diff(groups).Warnings[0], "D009 in bay e0s1 for D001")

	// The old name still means its successor when another name is swapped.
	assert.Equal(t, "replace?", actions(s.settle(edited(t, spared, "D002", "D008"))))
	assert.Equal(t, "raidz1 D000 D009 D008", s.sketch()[0])
	assert.Empty(t, s.diff(edited(t, spared, "D001, D002", "D009, D008")).Warnings)
}

func TestADiskThatReturnsFreesItsSpare(t *testing.T) {
	s, groups := newPool(t, spared), mustParse(t, spared)
	pulled := s.pull("D001")
	s.settle(groups)
	s.Disks = append(s.Disks, pulled)
	assert.Equal(t, "online detach", actions(s.settle(groups)))
	assert.Equal(t, "raidz1 D000 D001 D002", s.sketch()[0])
}

func TestAFailedSpareGetsTheNext(t *testing.T) {
	s, groups := newPool(t, spared), mustParse(t, spared)
	s.pull("D001")
	s.settle(groups)
	s.pull("D003")
	assert.Equal(t, "use-spare", actions(s.settle(groups)))
	assert.Equal(t, "raidz1 D000 D001+D003+BIG000 D002", s.sketch()[0])
}

func TestNoSpareComesIn(t *testing.T) {
	for name, change := range map[string]func(*simulation){
		"for a disk taken offline": func(s *simulation) { s.member("D001").State = Offline },
		"for a lost vdev":          func(s *simulation) { s.pull("D001"); s.Vdevs[0].Lost = true },
		"that is too small":        func(s *simulation) { s.pull("D001"); s.pull("BIG000"); s.disk("D003").Partitions[0].Size = 1 << 40 },
	} {
		s := newPool(t, spared)
		change(s)
		assert.Empty(t, Repair(nil, s.Pool, true).Spares, name)
	}
}

func TestADistributedSpareServesItsOwnVdev(t *testing.T) {
	s := newPool(t, `{name: d, type: draid1, width: 4, count: 2, draid: {spares: 1}, selector: {model: m}}`)
	s.DistributedSpares = []*Leaf{{Path: "draid1-0-0", State: Avail}, {Path: "draid1-1-0", State: Avail}}
	s.pull("D005")
	assert.Equal(t, "draid1-1-0", Repair(nil, s.Pool, true).Spares[0].Spare.Path)
}

func TestWhatIsInAFailedDisksBay(t *testing.T) {
	groups := mustParse(t, raidz)
	s := newPool(t, raidz)
	s.member("D001").State = Faulted
	assert.Zero(t, Repair(groups, s.Pool, true), "the failed disk itself")

	s.pull("D001")
	s.disk("TINY000").Bay = "e0s1"
	assert.Equal(t, Repairs{Warnings: []string{"the disk in bay e0s1 cannot replace D001: TINY000 is too small: it offers 1.1T, and the vdev needs 4.001T"}},
		Repair(groups, s.Pool, true))

	s.pull("TINY000")
	used := s.disk("D009")
	used.Bay, used.State, used.Reason = "e0s1", disks.InUse, "has an ext4 signature"
	assert.Equal(t, "wipe? replace", actions(s.settle(groups)))
}

func TestSlackLetsASmallerDiskFit(t *testing.T) {
	const spec = `{name: d, type: mirror, devices: [D000, D001], slack: 1Gi}`
	s := newPool(t, spec)
	s.exchange("D001", "D009")
	s.disk("D009").Size -= 500 << 20
	require.Equal(t, "replace", actions(s.settle(mustParse(t, spec))))
	assert.Equal(t, s.disk("D000").Partitions[0].Size, s.disk("D009").Partitions[0].Size)
}

func TestAnSSDIsReplacedInAllItsGroups(t *testing.T) {
	const spec = raidz + `, {name: l, role: log, type: stripe, devices: [D003], partitionSize: 1Gi}, {name: c, role: cache, devices: [D003], partitionSize: 9Gi}`
	s := newPool(t, spec)
	s.exchange("D003", "D009")
	assert.Equal(t, "replace swap", actions(s.settle(mustParse(t, spec))))
	assert.Equal(t, []string{"log D009", "cache D009"}, s.sketch()[1:])
}

func TestASpareIsKept(t *testing.T) {
	s := newPool(t, spared)
	s.pull("D001")
	s.settle(mustParse(t, spared))
	assert.Equal(t, "detach", actions(s.diff(edited(t, spared, "D001", "D003", "BIG000, D003", "BIG000")).Steps))

	s = newPool(t, spared)
	s.pull("D001")
	s.settle(mustParse(t, spared))
	step, err := s.KeepSpare(s.member("e0s1"))
	require.NoError(t, err)
	s.run(step)
	_, err = Diff(mustParse(t, spared), s.Pool)
	require.ErrorContains(t, err, `group hot: D003 is in pool "tank"`)
	assert.Empty(t, s.diff(edited(t, spared, "BIG000, D003", "BIG000")).Steps)
}

func TestOfflineKeepsThePoolAlive(t *testing.T) {
	s := newPool(t, raidz)
	step, err := s.Offline(s.member("d000"))
	require.NoError(t, err)
	assert.Equal(t, "take D000 in bay e0s0 offline, after which data vdev raidz1-0 has no redundancy", step.Description)
	s.run(step)
	_, err = s.Offline(s.member("D001"))
	require.ErrorContains(t, err, "no redundancy left")
}

func TestUnnoticed(t *testing.T) {
	s := newPool(t, raidz)
	assert.False(t, s.HasUnnoticedRemoval())
	s.Disks = s.Disks[1:]
	assert.True(t, s.HasUnnoticedRemoval())
	s.Disks = s.Disks[1:]
	assert.False(t, s.HasUnnoticedRemoval(), "more than the vdev can lose")
}
