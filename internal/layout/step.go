package layout

import (
	"fmt"
	"slices"

	"github.com/zfs-operator/zfs-operator/internal/disks"
)

// Action is what a step does.
type Action string

// The actions.
const (
	// Add adds the vdevs in New.
	Add Action = "add"
	// Remove removes Vdev.
	Remove Action = "remove"
	// Attach adds Part to Vdev: beside Leaf, or to the raidz itself.
	Attach Action = "attach"
	// Detach takes Leaf out of its mirror or slot.
	Detach Action = "detach"
	// Replace puts Part in the place of Leaf.
	Replace Action = "replace"
	// Swap removes Vdev, a cache or spare disk, and adds New.
	Swap Action = "swap"
	// UseSpare has Spare stand in for Leaf.
	UseSpare Action = "use-spare"
	// Expand lets Vdev use all of its disks.
	Expand Action = "expand"
	// BringOnline and TakeOffline change the state of Leaf.
	BringOnline Action = "online"
	TakeOffline Action = "offline"
	// Wipe erases the device of Part.
	Wipe Action = "wipe"
)

// Step is one change to a pool. Its Action says which of the other fields count.
type Step struct {
	Action      Action
	Vdev        *ExistingVdev
	Leaf, Spare *Leaf
	Part        disks.Part
	New         Layout
	// Members are those that Expand and BringOnline act on, as zpool online must call them.
	Members []string

	Description string
	// NeedsApproval is set for all that cannot be undone or lowers redundancy.
	NeedsApproval bool
	// WaitingFor says why the step cannot run yet, if so.
	WaitingFor string
	// ApprovalKeys is what identifies the step in an approval. It stays the same while the steps before it run.
	ApprovalKeys []string
	// Gain is the usable space that the step adds.
	Gain int64
}

// Parts returns the blank devices that the step takes.
func (s Step) Parts() []disks.Part {
	if s.Action == Attach || s.Action == Replace {
		return []disks.Part{s.Part}
	}
	return s.New.Parts()
}

func (p *Pool) add(l Layout) Step {
	l.unlikePool = l.differsFrom(dataShapes(p.Vdevs))
	step := Step{Action: Add, New: l, NeedsApproval: l.Vdevs[0].Role.holdsData(), ApprovalKeys: append([]string{string(Add)}, l.ApprovalKeys()...)}
	for _, v := range l.Vdevs {
		if v.Role == Data {
			step.Gain += v.usable(p.Ashift)
		}
	}
	step.Description = fmt.Sprintf("add to group %s, %s", l.Vdevs[0].Group, l.Describe())
	if step.NeedsApproval && slices.ContainsFunc(append(dataShapes(p.Vdevs), dataShapes(l.Vdevs)...), hasParity) {
		step.Description += ". A pool with raidz or dRAID can never give such a vdev up again"
	}
	if p.Removing {
		step.WaitingFor = "the removal of a vdev to finish"
	}
	return step
}

func hasParity(s Shape) bool { return s.Type.parity() > 0 }

func (p *Pool) remove(e *ExistingVdev) Step {
	step := Step{
		Action: Remove, Vdev: e, NeedsApproval: !e.Role.auxiliary(),
		Description: "remove " + e.label(), ApprovalKeys: []string{string(Remove), e.GUID},
	}
	if e.Role.holdsData() {
		step.Description += ", after moving its data to the other vdevs. The pool keeps a map of the moved blocks in memory"
	}
	if e.Role == Data {
		step.Gain = -e.deflate(e.Size, p.Ashift)
	}
	if step.NeedsApproval {
		step.WaitingFor = p.waitReasonWithResilver(e)
	}
	return step
}

// attach returns the step that adds a part to a vdev, which then has the shape after.
func (p *Pool) attach(e *ExistingVdev, part disks.Part, after Shape) Step {
	step := Step{Action: Attach, Vdev: e, Part: part, NeedsApproval: true, WaitingFor: p.waitReason(e)}
	if hasParity(e.Shape) {
		step.ApprovalKeys = []string{string(Attach), e.GUID, deviceKey(part)}
		step.Gain = e.deflate(e.sizePerMember(), p.Ashift)
		step.Description = fmt.Sprintf("widen %s to %d disks with %s. It can never be narrowed again, and old data keeps its ratio of parity",
			e.label(), after.Width, describePart(part))
		if step.WaitingFor = p.waitReasonWithResilver(e); slices.ContainsFunc(e.Slots, func(s Slot) bool { return len(s) > 1 || s.failed() }) {
			step.WaitingFor = e.label() + " to be repaired"
		}
		return step
	}
	step.Leaf = e.Slots[max(slices.IndexFunc(e.Slots, func(s Slot) bool { return len(s) == 1 && !s.failed() }), 0)].current()
	step.ApprovalKeys = []string{string(Attach), step.Leaf.GUID, deviceKey(part)}
	step.Description = fmt.Sprintf("attach %s to %s, which becomes a %s", describePart(part), e.label(), after.describe())
	return step
}

// detach returns the step that takes a leaf out of a mirror, in which these slots stay.
func (p *Pool) detach(e *ExistingVdev, leaf *Leaf, staying []Slot) Step {
	step := Step{
		Action: Detach, Vdev: e, Leaf: leaf, NeedsApproval: true, WaitingFor: p.waitReasonWithResilver(e), ApprovalKeys: []string{string(Detach), leaf.GUID},
		Description: fmt.Sprintf("detach %s from %s, which then %s", leaf.Label(), e.label(), describeRedundancy(Shape{Type: Mirror, Width: len(staying)})),
	}
	if leaf.inService() && slices.ContainsFunc(staying, Slot.failed) {
		step.WaitingFor = "the disks that stay in " + e.label() + " to be healthy"
	}
	return step
}

func (p *Pool) replace(e *ExistingVdev, slot Slot, part disks.Part) Step {
	leaf := slot.current()
	step := Step{
		Action: Replace, Vdev: e, Leaf: leaf, Part: part, NeedsApproval: !slot.failed(), ApprovalKeys: []string{string(Replace), leaf.GUID, deviceKey(part)},
		Description: fmt.Sprintf("replace %s, which is %s, by %s", leaf.Label(), leaf.State, describePart(part)),
	}
	if step.NeedsApproval {
		step.WaitingFor = p.waitReason(e)
	}
	return step
}

// swap is replace for a cache or spare disk.
func swap(e *ExistingVdev, group string, part disks.Part) Step {
	return Step{
		Action: Swap, Vdev: e, New: Layout{Vdevs: []Vdev{{Group: group, Role: e.Role, Shape: e.Shape, Parts: []disks.Part{part}}}},
		Description: fmt.Sprintf("replace %s by %s", e.label(), describePart(part)), ApprovalKeys: []string{string(Swap), e.GUID, deviceKey(part)},
	}
}

func (p *Pool) keepSpare(e *ExistingVdev, slot Slot) Step {
	leaf := slot.current()
	return Step{
		Action: Detach, Vdev: e, Leaf: leaf, NeedsApproval: !slot.failed(), WaitingFor: p.waitReasonWithResilver(e), ApprovalKeys: []string{string(Detach), leaf.GUID},
		Description: fmt.Sprintf("detach %s, so that the spare %s has its place for good", leaf.Label(), slot.spare().Label()),
	}
}

func (p *Pool) online(e *ExistingVdev, leaf *Leaf) Step {
	return Step{
		Action: BringOnline, Vdev: e, Leaf: leaf, Members: []string{p.onlineName(leaf)},
		Description: "bring " + leaf.Label() + " online", ApprovalKeys: []string{string(BringOnline), leaf.GUID},
	}
}
