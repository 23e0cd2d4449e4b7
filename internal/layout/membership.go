package layout

import (
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/zfs-operator/zfs-operator/internal/disks"
)

// deviceName is an entry of a group's devices, with all that answers to it.
type deviceName struct {
	text    string
	answers []member
	err     error
}

func lookUpName(text string, inv disks.Inventory) deviceName {
	n := deviceName{text: text}
	disk, dev, err := inv.Find(text)
	switch {
	case err == nil:
		n.answers = []member{{disk, dev}}
	case errors.Is(err, disks.ErrAmbiguous):
		// A twin that was plugged in later does not make the member a stranger.
		for i := range inv {
			if disk, dev, err := inv[i : i+1].Find(text); err == nil {
				n.answers = append(n.answers, member{disk, dev})
			}
		}
	default:
		n.err = err
	}
	return n
}

// mayBePulled reports whether the name could be that of a disk that is gone. Its bay may hold another by now.
func (n deviceName) mayBePulled() bool {
	return errors.Is(n.err, disks.ErrNotFound) || len(n.answers) == 1 && n.answers[0].disk.InBay(n.text)
}

// slot is one position in a vdev.
type slot struct {
	// name is what messages call its first device.
	name    string
	members []member
	// vacated means that one of its devices is gone.
	vacated bool
}

var partitionSuffix = regexp.MustCompile(`-part\d+$`)

func lookUpSlot(paths []string, inv disks.Inventory) slot {
	var s slot
	for _, p := range paths {
		disk, dev := inv.Owning(p)
		if disk == nil {
			s.vacated = true
			// A failing disk can lose its partitions and stay.
			disk, dev = inv.Owning(partitionSuffix.ReplaceAllString(p, ""))
		}
		name := path.Base(p)
		if disk != nil {
			s.members = append(s.members, member{disk, dev})
			name = disk.Name
			if len(disk.Partitions) > 1 && !madeByZFS(disk) {
				name = dev.Name
			}
		}
		if s.name == "" {
			s.name = name
		}
	}
	return s
}

// holds lets a disk's name stand for the partition that ZFS made on it.
func (s slot) holds(n deviceName) bool {
	for _, answer := range n.answers {
		for _, m := range s.members {
			if answer.dev == m.dev || answer.disk == m.disk && answer.whole() {
				return true
			}
		}
	}
	return false
}

// shared counts the named devices that are in the vdev.
func (p *present) shared(w *wanted) int {
	count := 0
	for _, n := range w.names {
		if slices.ContainsFunc(p.slots, func(s slot) bool { return s.holds(n) }) {
			count++
		}
	}
	return count
}

// stranger is a name that has no place in a vdev, and a member that has no name.
type stranger struct {
	name   deviceName
	member string
}

// strangers compares the names with the members of a vdev of the same width, in any order.
func (p *present) strangers(w *wanted) []stranger {
	open := slices.Clone(p.slots)
	take := func(fits func(slot) bool) bool {
		i := slices.IndexFunc(open, fits)
		if i >= 0 {
			open = slices.Delete(open, i, i+1)
		}
		return i >= 0
	}
	names := slices.DeleteFunc(slices.Clone(w.names), func(n deviceName) bool {
		return take(func(s slot) bool { return s.holds(n) })
	})
	names = slices.DeleteFunc(names, func(n deviceName) bool {
		return n.mayBePulled() && take(func(s slot) bool { return s.vacated })
	})
	found := make([]stranger, len(names))
	for i, n := range names {
		found[i] = stranger{n, open[i].name}
	}
	return found
}

// madeByZFS recognises the two partitions that zpool puts on a whole disk, which are numbered 1 and 9.
func madeByZFS(d *disks.Disk) bool {
	return len(d.Partitions) == 2 && strings.HasSuffix(d.Partitions[1].KernelName, "9")
}
