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

const (
	mirrors = `{name: named, type: mirror, width: 2, devices: [D000, D001, e0s2, D003]},
		{name: picked, type: mirror, width: 2, selector: {model: m}},
		{name: hot, role: spare, devices: [D006]}`
	raidz = `{name: d, type: raidz1, devices: [D000, D001, D002]}`
)

// newPool makes a pool on a node with D000 to D009 in the bays e0s0 to e0s9, three larger disks and a smaller one.
func newPool(t *testing.T, spec string) *simulation {
	inv := slices.Concat(shelf("D", "m", 10), shelf("BIG", "big", 3), shelf("TINY", "tiny", 1))
	for i := range inv {
		switch d := &inv[i]; d.Model {
		case "m":
			d.Bay = fmt.Sprint("e0s", i)
		case "big":
			d.Size = twelveTB
		default:
			d.Size = 1 << 40
		}
	}
	return simulate(t, mustParse(t, spec), inv)
}

func edited(t *testing.T, spec string, fromTo ...string) []Group {
	for pair := range slices.Chunk(fromTo, 2) {
		require.Contains(t, spec, pair[0])
		spec = strings.Replace(spec, pair[0], pair[1], 1)
	}
	return mustParse(t, spec)
}

// actions marks with a question mark those that need approval.
func actions(steps []Step) string {
	var words []string
	for _, step := range steps {
		if words = append(words, string(step.Action)); step.NeedsApproval {
			words[len(words)-1] += "?"
		}
	}
	return strings.Join(words, " ")
}

func TestDiffSeesNoDifference(t *testing.T) {
	forget := func(s *simulation) { s.Record = ParseRecord("", "") }
	for name, change := range map[string]func(*simulation){
		"nothing recorded":   forget,
		"named disk pulled":  func(s *simulation) { s.pull("D001") },
		"named spare pulled": func(s *simulation) { s.pull("D006") },
		"every disk pulled":  func(s *simulation) { s.Disks = nil },
		"partitions lost":    func(s *simulation) { s.disk("D000").Partitions = nil },
		"spare at work": func(s *simulation) {
			s.pull("D000")
			s.run(Repair(nil, s.Pool, true).Spares[0])
		},
		"another disk in the pulled one's bay, and nothing recorded": func(s *simulation) {
			forget(s)
			s.exchange("D002", "D007")
		},
		"disks in other bays":           func(s *simulation) { s.disk("D002").Bay, s.disk("D004").Bay = "e0s4", "e0s2" },
		"a twin of a member plugged in": func(s *simulation) { s.disk("D007").Serial = "D000" },
		"imported by kernel name":       func(s *simulation) { s.Vdevs[0].Slots[0][0].Path = "/dev/sdd0001" },
	} {
		t.Run(name, func(t *testing.T) {
			s := newPool(t, mirrors)
			groups := s.Record.Groups
			change(s)
			assert.Empty(t, described(s.diff(mustParse(t, mirrors)).Steps))
			assert.Equal(t, groups, s.Record.Groups)
		})
	}
}

func TestDiffAllowsHarmlessEdits(t *testing.T) {
	s := newPool(t, mirrors)
	d := s.diff(mustParse(t, `{name: hot, role: spare, selector: {model: gone}},
		{name: renamed, type: mirror, width: 2, slack: 1Gi, selector: {model: other}},
		{name: named, type: mirror, count: 2, devices: [d003, scsi-D002, D001, D000]}`))
	assert.Empty(t, d.Steps)
	assert.Equal(t, "renamed", d.Record.Groups[s.Vdevs[2].GUID])
}

func TestDiffLeadsToTheSpec(t *testing.T) {
	for _, c := range []struct {
		spec, from, to string
		steps, pool    string
	}{
		{mirrors, "width: 2, selector", "width: 2, count: 2, selector", "add?", "mirror D007 D008"},
		{mirrors, "width: 2, selector", "width: 4, selector", "attach? attach?", "mirror D004 D005 D007 D008"},
		{mirrors, "mirror, width: 2, selector", "stripe, selector", "detach?", "stripe D004"},
		{mirrors, ", e0s2, D003", "", "remove?", "mirror D000 D001; mirror D004 D005"},
		{mirrors, "D001", "D007", "replace?", "mirror D000 D007"},
		{mirrors, "D000, D001", "BIG000, BIG001", "replace? replace? expand?", "mirror BIG000 BIG001"},
		{mirrors, "width: 2, devices: [D000, D001, e0s2, D003]", "width: 3, devices: [D000, D001, D007, e0s2, D003, D008]", "attach? attach?", "mirror D002 D003 D008"},
		{mirrors, "[D006]", "[D007]", "add remove", "D005; spare D007"},
		{mirrors, "[D006]}", "[D006]}, {name: l, role: log, type: stripe, devices: [D007]}, {name: c, role: cache, devices: [D008]}", "add add", "log D007; cache D008"},
		{mirrors, "[D006]}", "[D006]}, {name: s, role: special, type: mirror, devices: [D007, D008]}", "add?", "special D007 D008"},
		{`{name: d, type: stripe, devices: [D000, D001]}`, "D001", "D002", "replace?", "stripe D000; stripe D002"},
		{`{name: d, type: stripe, devices: [D000]}`, "d, type: stripe, devices: [D000]", "e, type: stripe, devices: [D001]", "replace?", "stripe D001"},
		{`{name: d, type: stripe, count: 2, selector: {model: m}}`, "stripe,", "mirror, width: 2,", "attach? attach?", "mirror D000 D002; mirror D001 D003"},
		{raidz, "D002", "D002, D003, D004", "attach? attach?", "raidz1 D000 D001 D002 D003 D004"},
		{raidz, "D000, D001, D002", "BIG000, BIG001, BIG002", "replace? replace? replace? expand?", "raidz1 BIG000 BIG001 BIG002"},
		{raidz + `, {name: l, role: log, type: stripe, devices: [D003]}`, "log, type: stripe, devices: [D003]", "log, type: mirror, devices: [D003, D004]", "attach?", "log D003 D004"},
		{raidz + `, {name: l, role: log, type: stripe, devices: [D003]}`, ", {name: l, role: log, type: stripe, devices: [D003]}", "", "remove?", "raidz1 D000 D001 D002"},
		{raidz + `, {name: l, role: log, type: stripe, devices: [D003], partitionSize: 1Gi}`, "1Gi}", "1Gi}, {name: c, role: cache, devices: [D003], partitionSize: 9Gi}", "add", "log D003; cache D003"},
	} {
		t.Run(c.to, func(t *testing.T) {
			s, groups := newPool(t, c.spec), edited(t, c.spec, c.from, c.to)
			assert.Equal(t, c.steps, actions(s.diff(groups).Steps))
			assert.Equal(t, c.steps, actions(s.settle(groups)))
			assert.Contains(t, strings.Join(s.sketch(), "; "), c.pool)
		})
	}
}

func TestDiffRefuses(t *testing.T) {
	for _, c := range []struct {
		spec, from, to, want string
		impossible           bool
	}{
		{mirrors, "picked, type: mirror", "picked, type: raidz", "group picked has a raidz1 of 2 in the spec and a mirror of 2 in the pool", true},
		{mirrors, "role: spare", "role: cache", "group hot has role cache in the spec and spare in the pool", true},
		{mirrors, "D001, e0s2", "e0s2, D001", "group named has D000 and e0s2 in one vdev, and the pool in two", true},
		{raidz, ", D002", "", "a raidz1 of 2 in the spec and a raidz1 of 3 in the pool", true},
		{raidz, "raidz1", "raidz2", "cannot turn one into the other", true},
		{raidz + `, {name: s, role: special, type: mirror, devices: [D003, D004]}`, ", {name: s, role: special, type: mirror, devices: [D003, D004]}", "", "cannot remove a special vdev", true},
		{`{name: d, type: draid1, width: 4, selector: {model: m}}`, "4", "5", "draid1:4d:5c:0s of 5 in the spec", true},
		{mirrors, "D003", "typo", "group named: typo is not among the node's disks", false},
		{mirrors, "D001", "e0s6", `D006 is in pool "tank"`, false},
		{mirrors, "D001", "TINY000", "TINY000 is too small", false},
		{mirrors, "D006", "sdd007", "write scsi-D007", false},
		{mirrors, "width: 2, selector", "width: 2, count: 3, selector", "group picked needs 4 blank disks with model m and the node has 3", false},
	} {
		t.Run(c.want, func(t *testing.T) {
			s := newPool(t, c.spec)
			d, err := Diff(edited(t, c.spec, c.from, c.to), s.Pool)
			require.ErrorContains(t, err, c.want)
			assert.Equal(t, c.impossible, strings.HasSuffix(err.Error(), ErrImpossible.Error()))
			assert.Empty(t, described(d.Steps))
			assert.Equal(t, s.Record.Groups, d.Record.Groups)
		})
	}
	s := newPool(t, raidz)
	s.CannotWiden = "it needs 2.3"
	_, err := Diff(edited(t, raidz, "D002", "D002, D003"), s.Pool)
	require.ErrorContains(t, err, "group d has width 4 in the spec and 3 in the pool, and it needs 2.3")
}

func TestHealthyDisksAreReplacedOneAtATime(t *testing.T) {
	s, groups := newPool(t, raidz), edited(t, raidz, "D000, D001, D002", "BIG000, BIG001, BIG002")
	plan := s.diff(groups).Steps
	assert.InEpsilon(t, 2*(twelveTB-fourTB), plan[3].Gain, 0.01)
	for i, step := range plan[:3] {
		slot := &s.Vdevs[0].Slots[i]
		*slot = append(*slot, s.take(step.Part, Data))
		for j, waiting := range s.diff(groups).Steps {
			assert.Equal(t, plan[i+1+j].ApprovalKeys, waiting.ApprovalKeys)
			assert.Contains(t, waiting.WaitingFor, "the replacement in data vdev raidz1-0")
		}
		require.Len(t, s.diff(groups).Steps, 3-i)
		*slot = (*slot)[1:]
	}
}

func TestWhatWasAddedByHandGoesOnlyByApproval(t *testing.T) {
	s := newPool(t, raidz)
	s.add(Vdev{Role: Cache, Shape: Shape{Type: Stripe, Width: 1}, Parts: []disks.Part{{Device: s.disk("D009").Device}}})
	for range 2 {
		assert.Equal(t, "remove?", actions(s.diff(mustParse(t, raidz)).Steps))
	}
}

func TestUnequalRedundancyIsAddedByForce(t *testing.T) {
	s := newPool(t, raidz)
	step := s.diff(mustParse(t, raidz+`, {name: oops, type: stripe, devices: [D003]}`)).Steps[0]
	assert.Contains(t, step.Description, "a single disk has no redundancy")
	assert.Contains(t, step.Description, "can never give such a vdev up again")
	assert.True(t, step.NeedsApproval && step.New.NeedsForce())
	assert.False(t, s.diff(mustParse(t, raidz+`, {name: more, type: mirror, devices: [D003, D004]}`)).Steps[0].New.NeedsForce())
}

func TestWarnings(t *testing.T) {
	assert.Empty(t, newPool(t, mirrors).Warnings(80))

	s := simulate(t, mustParse(t, `{name: a, type: raidz2, width: 18, selector: {model: x}}, {name: b, type: stripe, selector: {model: x}}`), shelf("D", "x", 19))
	s.Vdevs[0].Allocated, s.Vdevs[0].Slots[0][0].SmallBlocks, s.Disks[1].Partitions[0].Size = s.Vdevs[0].Size/2, true, twelveTB
	warnings := s.Warnings(81)
	for i, want := range []string{
		"no redundancy in data disk D018", "differ in redundancy", "unequal widths (18, 1)", "the disks of raidz2-0 have unequal sizes",
		"raidz2-0 is wider than 15", "too small for the sectors of D000", "filled unevenly", "over 80% full",
	} {
		assert.Contains(t, warnings[i], want)
	}
}
