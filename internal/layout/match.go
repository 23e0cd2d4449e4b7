package layout

import (
	"cmp"
	"fmt"
	"slices"
)

// specVdev is one vdev of a group in the spec.
type specVdev struct {
	group  *Group
	names  []*deviceName
	paired *poolVdev
}

// poolVdev is a vdev of the pool, with what matching has learnt of it.
type poolVdev struct {
	*ExistingVdev
	matchedSlots []*matchedSlot
	// groupName is the name of its group on record, and group is that group if the spec still has it.
	groupName string
	group     *Group
	nameOf    map[*matchedSlot]string
	paired    *specVdev
}

// matching pairs the vdevs of a spec with those of a pool.
type matching struct {
	pool      *Pool
	devices   map[*Leaf]diskDevice
	specVdevs []*specVdev
	poolVdevs []*poolVdev
	// refusals are the differences that ZFS cannot make up.
	refusals []string
}

// match pairs the vdevs by what the names of devices mean today. If ZFS could not carry out the result, as after disks
// have changed bays, it goes by the record.
func match(groups []Group, pool *Pool) *matching {
	m := matchBy(groups, pool, matchByInventory, matchByRecord)
	if len(m.refusals) > 0 {
		if second := matchBy(groups, pool, matchByRecord, matchByInventory); len(second.refusals) == 0 {
			return second
		}
	}
	return m
}

func matchBy(groups []Group, pool *Pool, clues ...nameMatcher) *matching {
	m := &matching{pool: pool, devices: map[*Leaf]diskDevice{}}
	for i := range groups {
		g := &groups[i]
		for n := range g.Count {
			w := &specVdev{group: g}
			for _, name := range g.Devices[min(n*g.Width, len(g.Devices)):min((n+1)*g.Width, len(g.Devices))] {
				w.names = append(w.names, pool.lookUpName(g.Role, name))
			}
			m.specVdevs = append(m.specVdevs, w)
		}
	}
	for _, e := range pool.Vdevs {
		m.poolVdevs = append(m.poolVdevs, m.newPoolVdev(e, groups))
	}
	m.locate(clues)
	m.pairByNames()
	m.pairRest()
	for _, v := range m.poolVdevs {
		if v.paired == nil && v.group != nil && v.group.Role != v.Role {
			m.refuse("group %s has role %s in the spec and %s in the pool", v.group.Name, v.group.Role, v.Role)
		}
	}
	return m
}

func (m *matching) newPoolVdev(e *ExistingVdev, groups []Group) *poolVdev {
	v := &poolVdev{ExistingVdev: e, groupName: m.pool.Record.groupOf(e), nameOf: map[*matchedSlot]string{}}
	v.group = findGroup(groups, v.groupName)
	for _, slot := range e.Slots {
		at := &matchedSlot{Slot: slot, vdev: v}
		v.matchedSlots, v.nameOf[at] = append(v.matchedSlots, at), m.pool.Record.nameOf(e.Role, slot)
		for _, l := range slot {
			m.devices[l], _ = m.pool.device(l)
		}
	}
	return v
}

func (m *matching) refuse(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(m.refusals, text) {
		m.refusals = append(m.refusals, text)
	}
}

func (m *matching) pair(w *specVdev, v *poolVdev) {
	w.paired, v.paired = v, w
	for _, n := range w.names {
		if i := slices.IndexFunc(v.matchedSlots, func(at *matchedSlot) bool { return m.couldMean(n, at) }); i >= 0 {
			n.slot, v.matchedSlots[i].name = v.matchedSlots[i], n
		}
	}
}

func (m *matching) pairByNames() {
	first := map[*poolVdev]*deviceName{}
	for _, w := range m.specVdevs {
		located := slices.DeleteFunc(slices.Clone(w.names), func(n *deviceName) bool { return n.slot == nil })
		if len(located) == 0 {
			continue
		}
		n := located[0]
		if i := slices.IndexFunc(located, func(other *deviceName) bool { return other.slot.vdev != n.slot.vdev }); i >= 0 {
			m.refuse("group %s has %s and %s in one vdev, and the pool in two (consecutive devices form a vdev)", w.group.Name, n.text, located[i].text)
		} else if other := first[n.slot.vdev]; other != nil {
			m.refuse("the spec has %s and %s in two vdevs, and the pool in one (consecutive devices form a vdev)", other.text, n.text)
		} else {
			first[n.slot.vdev] = n
			m.pair(w, n.slot.vdev)
		}
	}
}

// pairRest pairs the vdevs that no name ties together, by ever weaker signs. So a swapped name means a replacement, and
// never an addition.
func (m *matching) pairRest() {
	stands := func(w *specVdev, v *poolVdev) bool {
		return (v.group == nil || v.group == w.group) && slices.ContainsFunc(w.names, func(n *deviceName) bool {
			return slices.ContainsFunc(v.matchedSlots, func(at *matchedSlot) bool { return m.couldMean(n, at) })
		})
	}
	// Cache and spare disks cannot be replaced, only added and removed.
	replaceable := func(w *specVdev) bool { return w.group.Selector != nil || !w.group.Role.auxiliary() }
	// What is left over is removed, so the vdevs to keep come first.
	vdevs := slices.SortedStableFunc(slices.Values(m.poolVdevs), func(a, b *poolVdev) int { return cmp.Compare(a.removalRank(), b.removalRank()) })
	for _, fits := range []func(*specVdev, *poolVdev) bool{
		func(w *specVdev, v *poolVdev) bool { return stands(w, v) && v.Shape == w.group.Shape },
		func(w *specVdev, v *poolVdev) bool {
			return replaceable(w) && v.group == w.group && v.Shape == w.group.Shape
		},
		func(w *specVdev, v *poolVdev) bool { return replaceable(w) && v.group == w.group },
		func(w *specVdev, v *poolVdev) bool {
			return w.group.Selector != nil && v.group == nil && v.Shape == w.group.Shape
		},
		func(w *specVdev, v *poolVdev) bool {
			return replaceable(w) && v.group == nil && v.Shape == w.group.Shape
		},
		func(w *specVdev, v *poolVdev) bool { return replaceable(w) && v.groupName == "" },
	} {
		for _, w := range m.specVdevs {
			for _, v := range vdevs {
				if w.paired == nil && v.paired == nil && v.Role == w.group.Role && fits(w, v) {
					m.pair(w, v)
				}
			}
		}
	}
}

// removalRank orders the vdevs by which to remove first: a failed cache or spare disk has the highest.
func (v *poolVdev) removalRank() int {
	switch l := v.Slots[0].current(); {
	case !v.Role.auxiliary() || l.State == InUse:
		return 0
	case l.healthy():
		return 1
	}
	return 2
}

// record returns what the pool should remember. It keeps the old entries of whatever the spec no longer describes,
// since that is yet to be removed or replaced.
func (m *matching) record() Record {
	r := ParseRecord("", "")
	for _, v := range m.poolVdevs {
		if v.paired != nil {
			r.Groups[v.GUID] = v.paired.group.Name
		} else if v.groupName != "" {
			r.Groups[v.GUID] = v.groupName
		}
		for _, at := range v.matchedSlots {
			leaf, key := at.withoutSpares()[0], v.nameOf[at]
			if at.name != nil {
				leaf, key = cmp.Or(m.leafNamed(at.name, at), leaf), at.name.key
			} else if v.paired != nil && v.paired.group.Selector != nil {
				key = ""
			}
			if key != "" {
				r.names[memberKey(v.Role, leaf)] = key
			}
		}
	}
	return r
}

// outdatedNames warns of the names whose disks have been replaced or moved.
func (m *matching) outdatedNames() (warnings []string) {
	var outdated []string
	for _, w := range m.specVdevs {
		for _, n := range w.names {
			if n.slot != nil && m.leafNamed(n, n.slot) == nil && !n.slot.failed() {
				outdated = append(outdated, fmt.Sprintf("%s for %s", n.slot.current().Label(), n.text))
			}
		}
	}
	if len(outdated) > 0 {
		warnings = append(warnings, "spec.vdevs names disks whose places others have taken: the pool has "+joinFirst(outdated, ", "))
	}
	return warnings
}
