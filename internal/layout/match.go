package layout

import (
	"fmt"
	"slices"

	"github.com/zfs-operator/zfs-operator/internal/disks"
)

// Existing is a top-level vdev, cache device or spare of a pool.
type Existing struct {
	GUID string
	// Group is the name recorded on the pool. It may be empty, or no longer in the spec.
	Group string
	Role  Role
	Type  Type
	// Slots has the device paths in each position: several while a spare or a replacement is at work.
	Slots [][]string
}

// wanted is one vdev of a group.
type wanted struct {
	group   *Group
	names   []deviceName
	partner *present
}

// present is an existing vdev with its devices looked up.
type present struct {
	Existing
	slots []slot
	// recorded is set if the spec still has the recorded group.
	recorded *Group
	// home is the only group that the vdev can be in: the recorded one, or one that names a device of it.
	home    *Group
	fits    []*wanted
	partner *wanted
}

// Match says which group each vdev of a pool belongs to, by the vdev's GUID.
// If the groups do not describe the pool it also returns an error, which lists the differences.
func Match(groups []Group, have []Existing, inv disks.Inventory) (assigned map[string]string, err error) {
	wants := wantedVdevs(groups, inv)
	vdevs := make([]*present, len(have))
	for i, e := range have {
		vdevs[i] = newPresent(e, groups, wants, inv)
	}
	// A vdev that has a partner never loses it to a later one, so the recorded ones go first.
	for _, recorded := range []bool{true, false} {
		for _, p := range vdevs {
			if (p.recorded != nil) == recorded {
				p.pair(map[*wanted]bool{})
			}
		}
	}

	assigned = map[string]string{}
	for _, p := range vdevs {
		if p.recorded != nil {
			assigned[p.GUID] = p.recorded.Name
		} else if p.partner != nil {
			assigned[p.GUID] = p.partner.group.Name
		}
	}
	if found := differences(wants, vdevs); len(found) > 0 {
		return assigned, fmt.Errorf("%s. Changing a pool's layout is not supported: undo the edit, "+
			"or make the change by hand with zpool and then describe it in the spec", few(found, "; "))
	}
	return assigned, nil
}

// wantedVdevs puts the vdevs with named devices first, as they are the more particular.
func wantedVdevs(groups []Group, inv disks.Inventory) []*wanted {
	var named, selected []*wanted
	for i := range groups {
		g := &groups[i]
		for n := range g.Count {
			w := &wanted{group: g}
			if len(g.Devices) == 0 {
				selected = append(selected, w)
				continue
			}
			for _, name := range g.Devices[n*g.Width : (n+1)*g.Width] {
				w.names = append(w.names, lookUpName(name, inv))
			}
			named = append(named, w)
		}
	}
	return append(named, selected...)
}

func newPresent(e Existing, groups []Group, wants []*wanted, inv disks.Inventory) *present {
	p := &present{Existing: e}
	for _, paths := range e.Slots {
		p.slots = append(p.slots, lookUpSlot(paths, inv))
	}
	if i := slices.IndexFunc(groups, func(g Group) bool { return g.Name == e.Group }); i >= 0 {
		p.recorded = &groups[i]
	}
	for _, w := range wants {
		if (p.recorded == nil || p.recorded == w.group) && p.hasShapeOf(w.group) && len(p.strangers(w)) == 0 {
			p.fits = append(p.fits, w)
		}
	}
	p.home = p.recorded
	// Without this, a typo among a group's devices would hand its vdev to a selector of the same shape.
	if i := slices.IndexFunc(wants, func(w *wanted) bool { return w.group.Role == p.Role && p.shared(w) > 0 }); p.home == nil && i >= 0 {
		p.home = wants[i].group
		p.fits = slices.DeleteFunc(p.fits, func(w *wanted) bool { return p.shared(w) == 0 })
	}
	return p
}

func (p *present) hasShapeOf(g *Group) bool {
	return p.Role == g.Role && p.Type == g.Type && len(p.Slots) == g.Width
}

// pair finds the vdev a partner: the first free one, or one whose own partner can move on to another.
func (p *present) pair(asked map[*wanted]bool) bool {
	i := slices.IndexFunc(p.fits, func(w *wanted) bool { return w.partner == nil })
	if i < 0 {
		i = slices.IndexFunc(p.fits, func(w *wanted) bool {
			if asked[w] {
				return false
			}
			asked[w] = true
			return w.partner.pair(asked)
		})
	}
	if i < 0 {
		return false
	}
	p.partner, p.fits[i].partner = p.fits[i], p
	return true
}
