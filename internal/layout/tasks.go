package layout

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
)

// FindMember finds the leaf that a person means by its GUID, or by the id, serial, WWN or bay of its disk, which may be gone.
func (p *Pool) FindMember(name string) (*Leaf, error) {
	today := p.lookUpName("", name)
	var remembered, there []*Leaf
	for _, e := range p.Vdevs {
		for _, l := range e.leaves() {
			if l.GUID == name {
				return l, nil
			}
			// A spare at work is listed twice.
			if l.State == InUse {
				continue
			}
			if m, _ := p.device(l); today.matches(m) {
				there = append(there, l)
			} else if slices.ContainsFunc([]string{l.DiskID, l.Serial, l.Bay, l.Path, path.Base(l.Path)}, func(s string) bool { return strings.EqualFold(s, name) }) {
				remembered = append(remembered, l)
			}
		}
	}
	switch found := append(there, remembered...); {
	case name == "" || len(found) == 0:
		return nil, fmt.Errorf("%s is no member of the pool: use an id, serial, bay or GUID from the ZPool's status", name)
	case len(found) > 1:
		return nil, fmt.Errorf("%s stands for several members, such as those with the GUIDs %s and %s: use a GUID", name, found[0].GUID, found[1].GUID)
	default:
		return found[0], nil
	}
}

func (p *Pool) slotOf(leaf *Leaf) (*ExistingVdev, Slot) {
	for _, e := range p.Vdevs {
		if i := slices.IndexFunc(e.Slots, func(s Slot) bool { return slices.Contains(s, leaf) }); i >= 0 {
			return e, e.Slots[i]
		}
	}
	return nil, nil
}

// Replace returns the step that gives a member's place to a blank disk.
func (p *Pool) Replace(groups []Group, leaf *Leaf, newDisk string) (Step, error) {
	e, slot := p.slotOf(leaf)
	switch {
	case leaf.Spare || leaf.State == InUse:
		return Step{}, fmt.Errorf("%s is a spare at work: replace the disk that it stands in for", leaf.Label())
	case newDisk == "":
		return Step{}, errors.New("name the new disk")
	case leaf != slot.current():
		return Step{}, fmt.Errorf("%s is being replaced by %s already", leaf.Label(), slot.current().Label())
	}
	g := p.groupOf(e, groups)
	part, err := newPicker(p.Owner, groups, p.Disks).pickOne(g, newDisk, p.requirements(e))
	if err != nil {
		return Step{}, err
	}
	return p.replacement(e, slot, g, part), nil
}

// KeepSpare returns the step that gives a spare its place for good. It takes the spare, or the disk that it stands in for.
func (p *Pool) KeepSpare(leaf *Leaf) (Step, error) {
	e, slot := p.slotOf(leaf)
	switch spare := slot.spare(); {
	case spare == nil:
		return Step{}, fmt.Errorf("no healthy spare is at work in the place of %s", leaf.Label())
	case spare.IsDistributed():
		return Step{}, fmt.Errorf("%s is a distributed spare, which cannot be kept: replace the failed disk", spare.Label())
	}
	return p.keepSpare(e, slot), nil
}

// Offline returns the step that takes a member out of service.
func (p *Pool) Offline(leaf *Leaf) (Step, error) {
	e, slot := p.slotOf(leaf)
	out := 0
	for _, s := range e.Slots {
		if !slices.ContainsFunc(s, func(l *Leaf) bool { return l != leaf && l.inService() }) {
			out++
		}
	}
	step := Step{
		Action: TakeOffline, Vdev: e, Leaf: leaf, NeedsApproval: true, ApprovalKeys: []string{string(TakeOffline), leaf.GUID, fmt.Sprint(out)},
		Description: "take " + leaf.Label() + " offline",
	}
	switch {
	case e.Role == Spare:
		return Step{}, fmt.Errorf("%s is a spare, which cannot be taken offline: drop it from spec.vdevs", slot.current().Label())
	case !e.Role.holdsData():
		return step, nil
	case out > e.redundancy():
		return Step{}, fmt.Errorf("the pool cannot do without %s: %s has no redundancy left", leaf.Label(), e.label())
	}
	step.Description += fmt.Sprintf(", after which %s %s", e.label(), describeRedundancy(Shape{Type: Mirror, Width: e.redundancy() - out + 1}))
	return step, nil
}

// Online returns the step that puts a member back into service.
func (p *Pool) Online(leaf *Leaf) (Step, error) {
	e, _ := p.slotOf(leaf)
	if _, there := p.device(leaf); !there && leaf.Serial != "" {
		return Step{}, fmt.Errorf("%s is not among the node's disks: plug it in, or replace it", leaf.Label())
	}
	return p.online(e, leaf), nil
}
