package layout

import (
	"errors"
	"maps"
	"slices"

	"github.com/zfs-operator/zfs-operator/internal/disks"
)

// deviceName is an entry of a group's devices, with the devices that have that name.
type deviceName struct {
	text, key string
	devices   []diskDevice
	err       error
	// retired is a name on record. Without a slot, its disk has been replaced.
	retired bool
	slot    *matchedSlot
}

// matchedSlot is a slot, and the name that the spec has for it.
type matchedSlot struct {
	Slot
	vdev *poolVdev
	name *deviceName
}

func (p *Pool) lookUpName(role Role, text string) *deviceName {
	n := &deviceName{text: text, key: nameKey(role, text)}
	n.retired = slices.Contains(slices.Collect(maps.Values(p.Record.names)), n.key)
	disk, dev, err := p.Disks.Find(text)
	switch {
	case err == nil:
		n.devices = []diskDevice{{disk, dev}}
	case errors.Is(err, disks.ErrAmbiguous):
		// A twin that was plugged in later does not make the member a stranger.
		for i := range p.Disks {
			if disk, dev, err := p.Disks[i : i+1].Find(text); err == nil {
				n.devices = append(n.devices, diskDevice{disk, dev})
			}
		}
	default:
		n.err = err
	}
	return n
}

// matches reports whether the name means a device. A disk's name also means a partition on it.
func (n *deviceName) matches(m diskDevice) bool {
	return slices.ContainsFunc(n.devices, func(answer diskDevice) bool {
		return answer.dev == m.dev || answer.disk == m.disk && answer.whole()
	})
}

// leafNamed returns the leaf of a slot that has a name today, or nil.
func (m *matching) leafNamed(n *deviceName, at *matchedSlot) *Leaf {
	if i := slices.IndexFunc(at.Slot, func(l *Leaf) bool { return n.matches(m.devices[l]) }); i >= 0 {
		return at.Slot[i]
	}
	return nil
}

// nameMatcher reports whether a name belongs to a slot.
type nameMatcher func(*matching, *deviceName, *matchedSlot) bool

func matchByInventory(m *matching, n *deviceName, at *matchedSlot) bool {
	return m.leafNamed(n, at) != nil
}

func matchByRecord(_ *matching, n *deviceName, at *matchedSlot) bool {
	return at.vdev.nameOf[at] == n.key
}

// locate gives each name its slot in the pool, if it has one. One disk's slices can be in several groups, so a name's
// own group comes first.
func (m *matching) locate(clues []nameMatcher) {
	for _, fits := range clues {
		for _, ownGroup := range []bool{true, false} {
			for _, w := range m.specVdevs {
				for _, v := range m.poolVdevs {
					if v.Role == w.group.Role && ownGroup == (v.group == w.group) {
						m.locateIn(v, w.names, fits)
					}
				}
			}
		}
	}
}

func (m *matching) locateIn(v *poolVdev, names []*deviceName, fits nameMatcher) {
	for _, n := range names {
		for _, at := range v.matchedSlots {
			if n.slot == nil && at.name == nil && fits(m, n, at) {
				n.slot, at.name = at, n
			}
		}
	}
}

// couldMean reports whether a name that has no slot could mean a slot that has never had a name: its disk was replaced
// by the one there, or is gone and was never seen under that name.
func (m *matching) couldMean(n *deviceName, at *matchedSlot) bool {
	if n.slot != nil || at.name != nil || at.vdev.nameOf[at] != "" {
		return false
	}
	_, there := m.pool.device(at.withoutSpares()[0])
	mayBePulled := errors.Is(n.err, disks.ErrNotFound) || len(n.devices) == 1 && n.devices[0].disk.InBay(n.text)
	return n.retired || mayBePulled && !there
}
