package layout

import (
	"cmp"
	"fmt"
	"slices"
)

// wanted is one vdev of a group.
type wanted struct {
	group   *Group
	names   []*deviceName
	partner *present
}

// present is a vdev of the pool.
type present struct {
	*Existing
	places []*place
	// recorded is the name of its group on record, and home that group if the spec still has it.
	recorded string
	home     *Group
	nameOf   map[*place]string
	partner  *wanted
}

// matching pairs the vdevs of a spec with those of a pool.
type matching struct {
	pool    *Pool
	devices map[*Leaf]member
	wants   []*wanted
	vdevs   []*present
	// refusals are the differences that ZFS cannot make up.
	refusals []string
}

// match goes by what the names mean today. If that makes no sense, as after disks have changed bays, it goes by the record.
func match(groups []Group, pool *Pool) *matching {
	m := matchBy(groups, pool, answersToday, isOnRecord)
	if len(m.refusals) > 0 {
		if second := matchBy(groups, pool, isOnRecord, answersToday); len(second.refusals) == 0 {
			return second
		}
	}
	return m
}

func matchBy(groups []Group, pool *Pool, clues ...clue) *matching {
	m := &matching{pool: pool, devices: map[*Leaf]member{}}
	for i := range groups {
		g := &groups[i]
		for n := range g.Count {
			w := &wanted{group: g}
			for _, name := range g.Devices[min(n*g.Width, len(g.Devices)):min((n+1)*g.Width, len(g.Devices))] {
				w.names = append(w.names, pool.lookUpName(g.Role, name))
			}
			m.wants = append(m.wants, w)
		}
	}
	for _, e := range pool.Vdevs {
		m.vdevs = append(m.vdevs, m.newPresent(e, groups))
	}
	m.locate(clues)
	m.pairByNames()
	m.pairRest()
	for _, v := range m.vdevs {
		if v.partner == nil && v.home != nil && v.home.Role != v.Role {
			m.refuse("group %s has role %s in the spec and %s in the pool", v.home.Name, v.home.Role, v.Role)
		}
	}
	return m
}

func (m *matching) newPresent(e *Existing, groups []Group) *present {
	v := &present{Existing: e, recorded: m.pool.Record.groupOf(e), nameOf: map[*place]string{}}
	if i := slices.IndexFunc(groups, func(g Group) bool { return g.Name == v.recorded }); i >= 0 {
		v.home = &groups[i]
	}
	for _, slot := range e.Slots {
		at := &place{Slot: slot, vdev: v}
		v.places, v.nameOf[at] = append(v.places, at), m.pool.Record.nameOf(e.Role, slot)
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

func (m *matching) pair(w *wanted, v *present) {
	w.partner, v.partner = v, w
	for _, n := range w.names {
		if i := slices.IndexFunc(v.places, func(at *place) bool { return m.standsFor(n, at) }); i >= 0 {
			n.place, v.places[i].name = v.places[i], n
		}
	}
}

func (m *matching) pairByNames() {
	first := map[*present]*deviceName{}
	for _, w := range m.wants {
		located := slices.DeleteFunc(slices.Clone(w.names), func(n *deviceName) bool { return n.place == nil })
		if len(located) == 0 {
			continue
		}
		n := located[0]
		if i := slices.IndexFunc(located, func(other *deviceName) bool { return other.place.vdev != n.place.vdev }); i >= 0 {
			m.refuse("group %s has %s and %s in one vdev, and the pool in two (consecutive devices form a vdev)", w.group.Name, n.text, located[i].text)
		} else if other := first[n.place.vdev]; other != nil {
			m.refuse("the spec has %s and %s in two vdevs, and the pool in one (consecutive devices form a vdev)", other.text, n.text)
		} else {
			first[n.place.vdev] = n
			m.pair(w, n.place.vdev)
		}
	}
}

// pairRest pairs what no name ties together, by ever weaker signs. So a swapped name means a replacement, and never an addition.
func (m *matching) pairRest() {
	stands := func(w *wanted, v *present) bool {
		return (v.home == nil || v.home == w.group) && slices.ContainsFunc(w.names, func(n *deviceName) bool {
			return slices.ContainsFunc(v.places, func(at *place) bool { return m.standsFor(n, at) })
		})
	}
	// Cache and spare disks cannot be replaced, only added and removed.
	replaceable := func(w *wanted) bool { return w.group.Selector != nil || !w.group.Role.auxiliary() }
	// What is left over is removed, so the vdevs to keep come first.
	vdevs := slices.SortedStableFunc(slices.Values(m.vdevs), func(a, b *present) int { return cmp.Compare(a.dispensability(), b.dispensability()) })
	for _, fits := range []func(*wanted, *present) bool{
		func(w *wanted, v *present) bool { return stands(w, v) && v.Shape == w.group.Shape },
		func(w *wanted, v *present) bool {
			return replaceable(w) && v.home == w.group && v.Shape == w.group.Shape
		},
		func(w *wanted, v *present) bool { return replaceable(w) && v.home == w.group },
		func(w *wanted, v *present) bool {
			return w.group.Selector != nil && v.home == nil && v.Shape == w.group.Shape
		},
		func(w *wanted, v *present) bool { return replaceable(w) && v.home == nil && v.Shape == w.group.Shape },
		func(w *wanted, v *present) bool { return replaceable(w) && v.recorded == "" },
	} {
		for _, w := range m.wants {
			for _, v := range vdevs {
				if w.partner == nil && v.partner == nil && v.Role == w.group.Role && fits(w, v) {
					m.pair(w, v)
				}
			}
		}
	}
}

func (v *present) dispensability() int {
	switch l := v.Slots[0].holder(); {
	case !v.Role.auxiliary() || l.State == InUse:
		return 0
	case l.healthy():
		return 1
	}
	return 2
}

// record keeps the old entries of whatever the spec no longer describes, since that is yet to be removed or replaced.
func (m *matching) record() Record {
	r := ParseRecord("", "")
	for _, v := range m.vdevs {
		if v.partner != nil {
			r.Groups[v.GUID] = v.partner.group.Name
		} else if v.recorded != "" {
			r.Groups[v.GUID] = v.recorded
		}
		for _, at := range v.places {
			leaf, key := at.own()[0], v.nameOf[at]
			if at.name != nil {
				leaf, key = cmp.Or(m.leafNamed(at.name, at), leaf), at.name.key
			} else if v.partner != nil && v.partner.group.Selector != nil {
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
	for _, w := range m.wants {
		for _, n := range w.names {
			if n.place != nil && m.leafNamed(n, n.place) == nil && !n.place.failed() {
				outdated = append(outdated, fmt.Sprintf("%s for %s", n.place.holder().Label(), n.text))
			}
		}
	}
	if len(outdated) > 0 {
		warnings = append(warnings, "spec.vdevs names disks whose places others have taken: the pool has "+few(outdated, ", "))
	}
	return warnings
}
