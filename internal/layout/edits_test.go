package layout

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/disks"
)

// editor makes the edits that a person might, sensible or not.
type editor struct {
	t      *rapid.T
	inv    disks.Inventory
	spec   []v1alpha1.VdevGroup
	serial int
}

func (e *editor) number(label string, least, most int) int {
	return rapid.IntRange(least, most).Draw(e.t, label)
}

// name is mostly that of a disk that no group has named yet.
func (e *editor) name() string {
	if e.number("careless", 0, 19) == 19 {
		return rapid.SampledFrom([]string{"typo", "N000", "N001", "S000", "USED000"}).Draw(e.t, "name")
	}
	e.serial++
	return fmt.Sprintf("N%03d", e.serial-1)
}

func (e *editor) addGroup() {
	g := rapid.SampledFrom([]v1alpha1.VdevGroup{
		{Type: "mirror", Width: 2}, {Type: "mirror", Width: 3}, {Type: "stripe", Width: 1}, {Type: "raidz1", Width: 3}, {Type: "draid1", Width: 4},
		{Role: "special", Type: "mirror", Width: 2}, {Role: "log", Type: "stripe", Width: 1}, {Role: "cache", Width: 1}, {Role: "spare", Width: 1},
	}[:max(5, min(9*len(e.spec), 9))]).Draw(e.t, "shape")
	g.Name, g.Count = fmt.Sprint("g", e.number("group", 0, 999)), int32(e.number("count", 1, 2))
	switch e.number("slices", 0, 5) {
	case 4:
		g.Slack = "1Gi"
	case 5:
		g.PartitionSize = "100Gi"
	}
	if g.Selector = (&v1alpha1.DiskSelector{Model: "selected"}); e.number("named", 0, 1) == 1 {
		g.Selector = nil
		e.fill(&g, nil)
	}
	e.spec = append(e.spec, g)
}

// fill gives a group with named devices as many as it now needs, keeping those that each vdev had.
func (e *editor) fill(g *v1alpha1.VdevGroup, had [][]string) {
	if g.Devices = nil; g.Selector != nil {
		return
	}
	for i := range int(g.Count) {
		for j := range int(g.Width) {
			if i < len(had) && j < len(had[i]) {
				g.Devices = append(g.Devices, had[i][j])
			} else {
				g.Devices = append(g.Devices, e.name())
			}
		}
	}
}

func (e *editor) edit() {
	i := e.number("which", 0, len(e.spec)-1)
	g := &e.spec[i]
	had := slices.Collect(slices.Chunk(slices.Clone(g.Devices), int(g.Width)))
	switch rapid.SampledFrom([]string{"add", "drop", "count", "width", "swap", "rename", "role", "type"}).Draw(e.t, "edit") {
	case "add":
		e.addGroup()
		return
	case "drop":
		if len(e.spec) > 1 {
			e.spec = slices.Delete(e.spec, i, i+1)
		}
		return
	case "count":
		g.Count = int32(e.number("count", 1, 3))
	case "width":
		if g.Type != "" {
			g.Width = int32(e.number("width", 1, 4))
			if g.Type == "stripe" || g.Type == "mirror" {
				g.Type = []string{"stripe", "mirror"}[min(g.Width-1, 1)]
			}
		}
	case "swap":
		for range min(e.number("swaps", 1, 3), len(had)*int(g.Width)) {
			had[e.number("vdev", 0, len(had)-1)][e.number("slot", 0, int(g.Width)-1)] = e.name()
		}
	case "rename":
		g.Name += "x"
	case "role":
		g.Role = rapid.SampledFrom([]string{"data", "log", "special", "cache", "spare"}).Draw(e.t, "role")
	case "type":
		g.Type = rapid.SampledFrom([]string{"mirror", "raidz1", "raidz2"}).Draw(e.t, "type")
	}
	e.fill(g, had)
}

// essence is what must not change without approval: the vdevs that hold data, with their shapes and sizes.
func (s *simulation) essence() (facts []string) {
	for _, e := range s.Vdevs {
		if e.Role.holdsData() {
			facts = append(facts, fmt.Sprint(e.Role, e.Shape, e.Size))
		}
	}
	return facts
}

func (s *simulation) healthyMembers() (serials []string) {
	for _, e := range s.Vdevs {
		for _, l := range e.leaves() {
			if !e.Role.auxiliary() && l.State == Online && !l.Spare {
				serials = append(serials, l.Serial)
			}
		}
	}
	return serials
}

// runUnattended runs all that needs no approval, and checks each step by its effect.
func (s *simulation) runUnattended(groups []Group) {
	for n := 0; ; n++ {
		diff, _ := Diff(groups, s.Pool)
		s.Record = diff.Record
		repairs := Repair(groups, s.Pool, true)
		steps := slices.Concat(repairs.Steps, diff.Steps, repairs.Spares)
		i := slices.IndexFunc(steps, func(step Step) bool { return !step.NeedsApproval && step.WaitingFor == "" })
		if i < 0 {
			return
		}
		require.Less(s.t, n, 100, "the steps never end: %v", described(steps))
		essence, healthy := s.essence(), s.healthyMembers()
		require.NotEqual(s.t, Wipe, steps[i].Action)
		s.run(steps[i])
		require.Equal(s.t, essence, s.essence(), steps[i].Description)
		require.Subset(s.t, s.healthyMembers(), healthy, steps[i].Description)
	}
}

// fail pulls one disk that its vdev can lose, and may put another into its bay.
func (e *editor) fail(s *simulation) {
	vdev := rapid.SampledFrom(s.Vdevs).Draw(e.t, "vdev")
	leaf := rapid.SampledFrom(vdev.leaves()).Draw(e.t, "leaf")
	if _, there := s.device(leaf); !there || vdev.redundancy() == 0 || len(s.disk(leaf.Serial).Partitions) > 1 || slices.ContainsFunc(vdev.Slots, Slot.failed) {
		return
	}
	bay := s.pull(leaf.Serial).Bay
	newcomer := blankDisk("NEW"+s.guid(), "new")
	if newcomer.Bay, newcomer.Size = bay, twelveTB; e.number("used", 0, 2) == 2 {
		newcomer.State, newcomer.Reason = disks.InUse, "has an ext4 signature"
	}
	s.Disks = append(s.Disks, newcomer)
}

func TestNoEditHurtsWithoutApprovalAndEveryPlanEndsAtTheSpec(t *testing.T) {
	plans := 0
	rapid.Check(t, func(t *rapid.T) {
		e := &editor{t: t, inv: slices.Concat(shelf("N", "named", 40), shelf("S", "selected", 30), shelf("USED", "selected", 2))}
		for i := range e.inv {
			d := &e.inv[i]
			d.Bay, d.Controller = fmt.Sprint("b", i), fmt.Sprint(i%2)
			if strings.HasPrefix(d.Serial, "USED") {
				d.State, d.Reason = disks.InUse, "has an xfs signature"
			} else if i%40 >= 6 {
				d.Size = twelveTB
			}
		}
		for range e.number("groups", 1, 3) {
			e.addGroup()
		}
		groups, err := ParseGroups(e.spec)
		if err == nil {
			_, err = Choose(owner, groups, e.inv)
		}
		if err != nil {
			t.Skip("the first spec makes no pool")
		}
		s := simulate(t, groups, e.inv)
		for range e.number("rounds", 1, 4) {
			before := slices.Clone(e.spec)
			for range e.number("edits", 1, 2) {
				e.edit()
			}
			if groups, err = ParseGroups(e.spec); err != nil {
				e.spec = before
				continue
			}
			if e.number("failure", 0, 3) == 3 {
				e.fail(s)
			}
			s.runUnattended(groups)
			diff, err := Diff(groups, s.Pool)
			if err != nil {
				e.spec = before
				continue
			}
			plans += min(len(diff.Steps), 1)
			s.approve(groups, diff.Steps)
		}
	})
	require.Greater(t, plans, 200, "too few edits led to a plan")
}

// approve runs a plan to its end, and checks that the pool then has the vdevs of the spec.
func (s *simulation) approve(groups []Group, plan []Step) {
	repairs := Repair(groups, s.Pool, true).Steps
	for _, ran := range s.settle(groups) {
		// A wipe leads to a replacement of its own, and disks that turn out larger to an expansion.
		if ran.NeedsApproval && ran.Action != Expand && len(repairs) == 0 {
			require.True(s.t, slices.ContainsFunc(plan, func(step Step) bool { return slices.Equal(step.ApprovalKeys, ran.ApprovalKeys) }),
				"%q was not in the plan %q", ran.Description, described(plan))
		}
	}
	var want, have []string
	for _, g := range groups {
		want = append(want, slices.Repeat([]string{fmt.Sprint(g.Role, g.Shape)}, g.Count)...)
	}
	for _, e := range s.Vdevs {
		have = append(have, fmt.Sprint(e.Role, e.Shape))
	}
	require.ElementsMatch(s.t, want, have)
}
