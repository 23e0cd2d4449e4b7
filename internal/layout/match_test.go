package layout

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/internal/disks"
)

const tank = `{name: named, type: mirror, width: 2, devices: [D000, D001, e0s2, D003]},
	{name: picked, type: mirror, width: 2, selector: {model: m}},
	{name: hot, role: spare, devices: [D006]}`

var tankGroups = map[string]string{"0": "named", "1": "named", "2": "picked", "3": "hot"}

// pool is tank on D000 to D006, with D007 left blank.
type pool struct {
	have []Existing
	inv  disks.Inventory
}

func newPool(t *testing.T) *pool {
	inv := shelf("D", "m", 8)
	inv[2].Bay = "e0s2"
	var p pool
	p.have, p.inv = created(mustChoose(t, tank, inv), inv)
	return &p
}

func (p *pool) pull(serial string) {
	p.inv = slices.DeleteFunc(p.inv, func(d disks.Disk) bool { return d.Serial == serial })
}

func (p *pool) forgetGroups() {
	for i := range p.have {
		p.have[i].Group = ""
	}
}

func TestMatchSeesNoDifference(t *testing.T) {
	for name, change := range map[string]func(p *pool){
		"as created":         func(*pool) {},
		"nothing recorded":   (*pool).forgetGroups,
		"stale record":       func(p *pool) { p.have[2].Group = "old" },
		"named disk pulled":  func(p *pool) { p.pull("D001") },
		"named spare pulled": func(p *pool) { p.pull("D006") },
		"every disk pulled":  func(p *pool) { p.inv = nil },
		"partitions lost":    func(p *pool) { p.inv[0].Partitions = nil },
		"spare at work": func(p *pool) {
			p.pull("D000")
			p.have[0].Slots[0] = append(p.have[0].Slots[0], p.have[3].Slots[0][0])
		},
		"another disk in the pulled one's bay": func(p *pool) {
			p.inv[7].Bay = "e0s2"
			p.pull("D002")
		},
		"a twin of a member plugged in": func(p *pool) { p.inv[7].Serial = "D000" },
		"imported by kernel name":       func(p *pool) { p.have[0].Slots[0] = []string{"/dev/sdd0001"} },
	} {
		t.Run(name, func(t *testing.T) {
			p := newPool(t)
			change(p)
			assigned, err := Match(mustParse(t, tank), p.have, p.inv)
			require.NoError(t, err)
			assert.Equal(t, tankGroups, assigned)
		})
	}
}

func TestMatchAllowsHarmlessEdits(t *testing.T) {
	p := newPool(t)
	assigned, err := Match(mustParse(t, `{name: hot, role: spare, selector: {model: gone}},
		{name: renamed, type: mirror, width: 2, selector: {model: other}},
		{name: named, type: mirror, count: 2, devices: [d003, scsi-D002, D001, D000]}`), p.have, p.inv)
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"0": "named", "1": "named", "2": "renamed", "3": "hot"}, assigned)
}

func TestMatchSaysWhatDiffers(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{"width: 2, selector", "width: 3, selector", "group picked has width 3 in the spec and 2 in the pool"},
		{"picked, type: mirror", "picked, type: raidz", "group picked has type raidz1 in the spec and mirror in the pool"},
		{"role: spare", "role: cache", "group hot has role cache in the spec and spare in the pool"},
		{"width: 2, selector", "width: 2, count: 3, selector", "group picked has 3 vdevs in the spec and 1 in the pool"},
		{", e0s2, D003", "", "group named has 1 vdev in the spec and 2 in the pool"},
		{"D001", "D007", "group named names D007 where the pool has D001"},
		{"D003", "typo", "group named names typo where the pool has D003"},
		{"D001", "D000", "group named names D000 where the pool has D001"},
		{"D001, e0s2", "e0s2, D001", "group named names e0s2 where the pool has D001; group named names D001 where the pool has D002"},
		{"D006", "sdd006", "group hot names sdd006 where the pool has D006 (sdd006 is a kernel name, which can pass to another disk: write scsi-D006)"},
		{"[D006]}", "[D006]}, {name: l2, role: cache, devices: [D007]}", "group l2 has 1 vdev in the spec and 0 in the pool"},
		{"{name: hot, role: spare, devices: [D006]}", "", "the pool has a spare vdev (stripe of D006) that no group describes"},
	} {
		t.Run(c.want, func(t *testing.T) {
			p := newPool(t)
			assigned, err := Match(mustParse(t, strings.Replace(tank, c.from, c.to, 1)), p.have, p.inv)
			require.EqualError(t, err, c.want+". Changing a pool's layout is not supported: undo the edit, "+
				"or make the change by hand with zpool and then describe it in the spec")
			assert.Equal(t, "picked", assigned["2"])
		})
	}
}

func TestMatchDoesNotTakeAnotherDiskForAPulledOne(t *testing.T) {
	p := newPool(t)
	p.pull("D001")
	_, err := Match(mustParse(t, strings.Replace(tank, "D001", "D007", 1)), p.have, p.inv)
	require.ErrorContains(t, err, "group named names D007 where the pool has scsi-D001-part1")
}

func TestMatchDoesNotGiveAMisnamedVdevToASelector(t *testing.T) {
	p := newPool(t)
	p.forgetGroups()
	assigned, err := Match(mustParse(t, strings.Replace(tank, "D001", "typo", 1)), p.have, p.inv)
	require.ErrorContains(t, err, "group named names typo where the pool has D001.")
	assert.Equal(t, map[string]string{"1": "named", "2": "picked", "3": "hot"}, assigned)
}

func TestMatchTellsPartitionsApart(t *testing.T) {
	inv := shelf("D", "m", 1)
	partition(&inv[0], 2)
	have, inv := created(mustChoose(t, `{name: d, type: stripe, devices: [scsi-D000-part1]}`, inv), inv)
	_, err := Match(mustParse(t, `{name: d, type: stripe, devices: [scsi-D000-part2]}`), have, inv)
	require.ErrorContains(t, err, "names scsi-D000-part2 where the pool has scsi-D000-part1")
}
