package layout

import (
	"errors"
	"fmt"

	"github.com/zfs-operator/zfs-operator/internal/disks"
)

// findNamed returns the members of each group that names its devices.
func findNamed(groups []Group, inv disks.Inventory) (map[string][]member, error) {
	type naming struct {
		member
		name, group string
	}
	members := map[string][]member{}
	onDisk := map[*disks.Disk][]naming{}
	var problems []error
	for _, g := range groups {
		for _, name := range g.Devices {
			disk, dev, err := inv.Find(name)
			if errors.Is(err, disks.ErrNotFound) {
				err = fmt.Errorf("%w: plug it in, or use an id, serial, WWN or bay from the ZNode's status", err)
			}
			if err != nil {
				problems = append(problems, fmt.Errorf("group %s: %w", g.Name, err))
				continue
			}
			m := member{disk, dev}
			for _, other := range onDisk[disk] {
				if other.dev == dev || other.whole() || m.whole() {
					return nil, fmt.Errorf("%s in group %s and %s in group %s are the same disk: name each device once",
						other.name, other.group, name, g.Name)
				}
			}
			onDisk[disk] = append(onDisk[disk], naming{m, name, g.Name})
			if dev.State != disks.Blank {
				problems = append(problems, fmt.Errorf("group %s: %s: %s", g.Name, whyNot(name, dev), remedy(dev.State)))
			}
			members[g.Name] = append(members[g.Name], m)
		}
	}
	return members, joinFew(problems)
}

// whyNot says why a device is not Blank.
func whyNot(name string, dev *disks.Device) string {
	if dev.State == disks.Unreadable {
		return fmt.Sprintf("%s is unreadable (%s)", name, clip(dev.Reason, longestReason))
	}
	return name + " " + clip(dev.Reason, longestReason)
}

func remedy(state disks.State) string {
	switch state {
	case disks.InUse:
		return "name a blank device, or erase this one if nothing on it is needed"
	case disks.Unreadable:
		return "check its cable, or name another device"
	default:
		return "name another device"
	}
}
