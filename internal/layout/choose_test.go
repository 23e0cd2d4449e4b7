package layout

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/internal/disks"
)

func mustChoose(t require.TestingT, spec string, inv disks.Inventory) Layout {
	l, err := Choose(owner, mustParse(t, spec), inv)
	require.NoError(t, err)
	return l
}

func TestChooseTakesNamedDevicesFirstAndPutsDataFirst(t *testing.T) {
	inv := shelf("NAS", "NAS4T", 6)
	partition(&inv[1], 2)
	l := mustChoose(t, `{name: hot, role: spare, selector: {model: nas4t}},
		{name: l2, role: cache, devices: [scsi-nas001-part2]},
		{name: data, type: mirror, width: 2, selector: {model: nas4t}},
		{name: slog, role: log, type: mirror, devices: [nas000, /dev/disk/by-id/scsi-NAS001-part1]}`, inv)
	assert.Equal(t, []string{"data: NAS002 NAS003", "slog: NAS000 scsi-NAS001-part1", "l2: scsi-NAS001-part2", "hot: NAS004"}, sketch(l))
	assert.Len(t, l.Parts(), 6)
}

func TestChooseSolvesOverlappingSelectors(t *testing.T) {
	// Both have three candidates, and the first in line likes best what the second cannot do without.
	inv := disks.Inventory{blankDisk("A", "xy"), blankDisk("B", "xy"), blankDisk("C", "x"), blankDisk("D", "y")}
	l := mustChoose(t, `{name: a, type: mirror, width: 2, selector: {model: "x*"}}, {name: b, type: mirror, width: 2, selector: {model: "*y"}}`, inv)
	assert.Equal(t, []string{"a: B C", "b: A D"}, sketch(l))
}

func TestChooseSpreadsAcrossControllers(t *testing.T) {
	inv := shelf("HDD", "big", 90)
	for i := range inv {
		inv[i].Controller = fmt.Sprint("hba", i/30)
	}
	l := mustChoose(t, `{name: data, type: raidz2, width: 12, count: 7, selector: {model: big}},
		{name: spares, role: spare, count: 6, selector: {model: big}}`, inv)
	require.Len(t, l.Vdevs, 13)
	for _, v := range l.Vdevs[:7] {
		share := map[string]int{}
		for _, d := range v.Parts {
			disk, _ := inv.FindByPath(d.Path())
			share[disk.Controller]++
		}
		assert.Equal(t, map[string]int{"hba0": 4, "hba1": 4, "hba2": 4}, share)
	}
}

func TestChooseKeepsSizesTogether(t *testing.T) {
	inv := shelf("HDD", "any", 4)
	inv[0].Size, inv[2].Size = twelveTB, twelveTB
	l := mustChoose(t, `{name: d, type: mirror, width: 2, selector: {model: any}}`, inv)
	assert.Equal(t, []string{"d: HDD001 HDD003"}, sketch(l))
	l = mustChoose(t, `{name: d, type: mirror, width: 2, count: 2, selector: {model: any}}`, inv)
	assert.Equal(t, []string{"d: HDD001 HDD003", "d: HDD000 HDD002"}, sketch(l))
	assert.False(t, l.NeedsForce())
}

func TestChooseExplains(t *testing.T) {
	inv := slices.Concat(shelf("NAS", "NAS4T", 6), shelf("SSD", "FAST", 2))
	inv[4].State, inv[4].Reason = disks.InUse, "has an ext4 signature"
	inv[5].State, inv[5].Reason = disks.Unreadable, "read failed: input/output error"
	partition(&inv[7], 1)
	loop := disks.Disk{Device: disks.Device{KernelName: "loop0", ID: "/dev/loop0", Path: "/dev/loop0", Size: 1 << 30, State: disks.Blank}, Loop: true}
	inv = append(inv, loop)

	for spec, want := range map[string]string{
		`{name: data, type: raidz2, width: 6, selector: {model: NAS4T}}`: "group data needs 6 blank disks with model NAS4T and the node has 4; " +
			"NAS004 has an ext4 signature; NAS005 is unreadable (read failed: input/output error); " +
			"blank models here: 1 x FAST (4.001T), 4 x NAS4T (4.001T); add disks, or change the selector, width or count",
		`{name: d, type: stripe, selector: {minSize: 4Ti, rotational: true}}`: "needs 1 blank disk with minSize 4Ti, rotational true and the node has 0",
		// Only the loop device and the partition are this small.
		`{name: d, type: stripe, selector: {maxSize: 2G}}`: "with maxSize 2G and the node has 0",
		`{name: a, type: raidz, width: 3, selector: {model: "N*"}}, {name: b, role: spare, count: 2, selector: {model: "*T", vendor: qemu}},
		 {name: c, role: cache, selector: {model: "NAS*"}}`: "groups a, b, c select the same disks: they need 6 blank ones between them and the node has 5",
		`{name: a, type: stripe, selector: {model: FAST}}, {name: c, role: cache, devices: [ssd000]}`:                                 "SSD000 is for group c",
		`{name: d, type: mirror, devices: [NAS000, NAS004]}`:                                                                          "group d: NAS004 has an ext4 signature: name a blank device",
		`{name: d, type: mirror, devices: [NAS005, NAS009]}`:                                                                          "check its cable, or name another device; group d: NAS009 is not among the node's disks",
		`{name: d, type: stripe, devices: [/dev/sdnas000]}`:                                                                           "write scsi-NAS000",
		`{name: d, type: mirror, devices: [NAS000, scsi-nas000]}`:                                                                     "NAS000 is the same disk as one in group d",
		`{name: d, type: stripe, devices: [scsi-SSD001-part1]}, {name: c, role: cache, devices: [SSD001]}`:                            "is the same disk",
		`{name: d, type: stripe, devices: [scsi-SSD001-part1], slack: 1Gi}`:                                                           "is a partition already",
		`{name: d, type: stripe, devices: [NAS000], slack: 4Ti}`:                                                                      "leaves too little",
		`{name: d, type: stripe, devices: [NAS000], partitionSize: 3T}, {name: c, role: cache, devices: [NAS000], partitionSize: 2T}`: "NAS000 has 1.001T left",
		`{name: d, type: stripe, devices: [SSD001], partitionSize: 1Gi}`:                                                              "SSD001 has a gpt partition table",
	} {
		l, err := Choose(owner, mustParse(t, spec), inv)
		assert.ErrorContains(t, err, want, spec)
		assert.Zero(t, l, spec)
	}

	_, err := Choose(owner, mustParse(t, `{name: d, type: mirror, devices: [NAS005, NAS009]}`), inv)
	require.ErrorIs(t, err, disks.ErrNotFound)
	assert.Equal(t, "/dev/loop0", mustChoose(t, `{name: d, type: stripe, devices: [/dev/loop0]}`, inv).Parts()[0].Path())
}

func TestChooseKeepsMessagesShort(t *testing.T) {
	inv := shelf("HDD", "", 500)
	var names []string
	for i := range inv {
		inv[i].Model = fmt.Sprint("model", i)
		if i%2 == 0 {
			inv[i].State, inv[i].Reason = disks.InUse, "is mounted at "+strings.Repeat("/deep", 500)
			names = append(names, inv[i].Serial)
		}
	}
	for _, source := range []string{`count: 256, selector: {model: "m*"}`, `devices: [` + strings.Join(names, ",") + `]`} {
		_, err := Choose(owner, mustParse(t, `{name: d, type: stripe, `+source+`}`), inv)
		require.ErrorContains(t, err, "and 246 more")
		assert.Less(t, len(err.Error()), 1200)
	}
}

func TestNeedsForce(t *testing.T) {
	inv := shelf("D", "m", 12)
	for i, extra := range map[int]int64{9: 16 << 20, 10: 32 << 20, 11: 16<<20 + 512} {
		inv[i].Size += extra
	}
	for spec, want := range map[string]bool{
		`{name: a, type: raidz, devices: [D000, D001, D002]}, {name: b, type: raidz, devices: [D003, D004, D005]}`:                        false,
		`{name: a, type: raidz, devices: [D000, D001, D002]}, {name: b, type: raidz, devices: [D003, D004]}`:                              false,
		`{name: a, type: raidz, devices: [D000, D001, D002]}, {name: b, type: mirror, devices: [D003, D004]}`:                             false,
		`{name: a, type: raidz2, devices: [D000, D001, D002, D003]}, {name: b, role: special, type: mirror, devices: [D004, D005, D006]}`: false,
		`{name: a, type: mirror, devices: [D000, D009]}`:                                                                                  false,
		`{name: a, type: mirror, devices: [D000, D011]}`:                                                                                  true,
		`{name: a, type: raidz, devices: [D000, D009, D010]}`:                                                                             false,
		`{name: a, type: raidz, devices: [D009, D000, D010]}`:                                                                             true,
		`{name: a, type: stripe, devices: [D000, D010]}`:                                                                                  false,
		`{name: a, type: mirror, devices: [D000, D001]}, {name: b, role: log, type: mirror, devices: [D002, D010, D003]}`:                 false,
		`{name: a, type: mirror, devices: [D000, D001]}, {name: b, role: dedup, type: mirror, devices: [D002, D010]}`:                     true,
	} {
		assert.Equal(t, want, mustChoose(t, spec, inv).NeedsForce(), spec)
	}
}

func TestAshift(t *testing.T) {
	const spec = `{name: d, type: stripe, devices: [D000]}, {name: c, role: cache, devices: [D001]}`
	for _, c := range []struct{ dataPhysical, cacheLogical, cachePhysical, want int }{
		{512, 512, 512, 12},
		{8192, 512, 512, 13},
		{4096, 512, 16384, 12},
		{4096, 8192, 8192, 13},
		{1 << 20, 512, 512, 16},
	} {
		inv := shelf("D", "m", 2)
		inv[0].PhysicalSectorSize, inv[1].LogicalSectorSize, inv[1].PhysicalSectorSize = c.dataPhysical, c.cacheLogical, c.cachePhysical
		assert.Equal(t, c.want, mustChoose(t, spec, inv).Ashift, "%+v", c)
	}
}

func TestUnequalRedundancyIsPointedOut(t *testing.T) {
	inv := shelf("D", "m", 6)
	for spec, want := range map[string]string{
		`{name: d, type: raidz2, width: 3, selector: {model: m}}, {name: s, role: special, type: mirror, devices: [D000, D001]}`: "a raidz2 of 3 " +
			"survives the loss of 2 disks, but a mirror of 2 survives the loss of 1 disk",
		`{name: a, type: mirror, devices: [D000, D001]}, {name: b, role: dedup, type: stripe, devices: [D002]}`: "a single disk has no redundancy",
	} {
		l := mustChoose(t, spec, inv)
		assert.Contains(t, l.Describe(), want)
		assert.True(t, l.NeedsForce())
	}
}

func TestSlices(t *testing.T) {
	const mib = 1 << 20
	inv := slices.Concat(shelf("D", "m", 2), shelf("SSD", "fast", 2))
	for _, ssd := range []string{`devices: [SSD000]`, `selector: {model: fast}`} {
		parts := mustChoose(t, `{name: c, role: cache, partitionSize: 190Gi, `+ssd+`}, {name: l, role: log, type: stripe, partitionSize: 12Gi, `+ssd+`},
			{name: d, type: mirror, width: 2, slack: 1Gi, selector: {model: m}}`, inv).Parts()
		assert.Equal(t, disks.Slice{Number: 1, Start: mib, Size: fourTB/mib*mib - 1026*mib, Label: disks.SliceLabel(owner, "d")}, parts[0].Slice)
		assert.Equal(t, disks.Slice{Number: 1, Start: mib, Size: 12 << 30, Label: disks.SliceLabel(owner, "l")}, parts[2].Slice)
		assert.Equal(t, disks.Slice{Number: 2, Start: mib + 12<<30, Size: 190 << 30, Label: disks.SliceLabel(owner, "c")}, parts[3].Slice)
		assert.Equal(t, "/dev/disk/by-id/scsi-SSD000-part2", parts[3].Path())
	}
}

// The figures are used plus available of new pools on OpenZFS 2.3.9.
func TestUsableIsNearWhatZFSReports(t *testing.T) {
	for _, c := range []struct {
		disk   int64
		shape  string
		usable int64
	}{
		{5000981078016, "type: stripe, count: 8", 39788577030144},
		{5000981078016, "type: raidz1, width: 8", 33530004373504},
		{5000981078016, "type: raidz1, width: 4, count: 2", 28921236029440},
		{5000981078016, "type: raidz3, width: 8", 22672058613760},
		{5000981078016, "type: mirror, width: 2, count: 4", 19859928776704},
		{fourTB, "type: raidz2, width: 7", 18513120985088},
		{twelveTB, "type: raidz2, width: 11", 100404054458368},
		{twelveTB, "type: draid2, width: 24, draid: {spares: 2}", 210741496303008},
		{512110190592, "type: mirror, width: 2", 495263416320},
	} {
		inv := shelf("D", "m", 24)
		for i := range inv {
			inv[i].Size = c.disk
		}
		assert.InEpsilon(t, c.usable, mustChoose(t, `{name: d, selector: {model: m}, `+c.shape+`}`, inv).Usable(), 0.01, c.shape)
	}
}
