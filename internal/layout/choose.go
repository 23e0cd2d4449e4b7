package layout

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/zfs-operator/zfs-operator/internal/disks"
)

const (
	minAshift = 12
	maxAshift = 16
	// sizeTolerance is by how much neighbours in a vdev may differ before zpool asks for -f.
	sizeTolerance = 16 << 20
)

// Vdev is one top-level vdev, cache device or spare.
type Vdev struct {
	Group   string
	Role    Role
	Type    Type
	Devices []disks.Device
}

// Layout is a pool to create.
type Layout struct {
	// Vdevs are ordered by role, data first, and then as in the spec.
	Vdevs  []Vdev
	Ashift int
	// NeedsForce means that zpool create, given the devices in this order, would refuse their unequal sizes.
	NeedsForce bool
}

// Devices returns the devices of all vdevs.
func (l Layout) Devices() []disks.Device {
	var all []disks.Device
	for _, v := range l.Vdevs {
		all = append(all, v.Devices...)
	}
	return all
}

// member is a device with the disk that it is, or is on.
type member struct {
	disk *disks.Disk
	dev  *disks.Device
}

func (m member) whole() bool { return m.dev == &m.disk.Device }

// Choose finds blank devices for all groups, or fails. The order of groups and disks does not affect which it takes.
func Choose(groups []Group, inv disks.Inventory) (Layout, error) {
	if err := checkRedundancy(groups); err != nil {
		return Layout{}, err
	}
	inv = slices.Clone(inv)
	slices.SortFunc(inv, func(a, b disks.Disk) int { return disks.Compare(&a, &b) })

	members, err := findNamed(groups, inv)
	if err != nil {
		return Layout{}, err
	}
	if err := selectRest(groups, inv, members); err != nil {
		return Layout{}, err
	}

	l := Layout{Ashift: minAshift}
	for _, g := range slices.SortedStableFunc(slices.Values(groups), func(a, b Group) int { return compareRoles(a.Role, b.Role) }) {
		for chunk := range slices.Chunk(members[g.Name], g.Width) {
			v := Vdev{Group: g.Name, Role: g.Role, Type: g.Type}
			for _, m := range chunk {
				v.Devices = append(v.Devices, *m.dev)
				l.Ashift = max(l.Ashift, ashift(m.disk, g.Role))
			}
			l.Vdevs = append(l.Vdevs, v)
		}
	}
	l.NeedsForce = needsForce(l.Vdevs)
	return l, nil
}

// ashift does not let the large pages of a cache or log SSD waste space on every data disk.
func ashift(d *disks.Disk, role Role) int {
	sector := d.LogicalSectorSize
	if role.holdsData() {
		sector = max(sector, d.PhysicalSectorSize)
	}
	return min(bits.Len(uint(sector))-1, maxAshift)
}

func checkRedundancy(groups []Group) error {
	var first *Group
	for i, g := range groups {
		switch {
		case !g.Role.holdsData():
		case first == nil:
			first = &groups[i]
		case g.redundancy() != first.redundancy():
			return fmt.Errorf("a vdev of group %s survives the loss of %s and one of group %s the loss of %s, "+
				"and the pool is lost with its weakest vdev: give all data, special and dedup groups the same redundancy",
				first.Name, counted(first.redundancy(), "disk"), g.Name, counted(g.redundancy(), "disk"))
		}
	}
	return nil
}

// needsForce follows get_replication in OpenZFS's zpool_vdev.c, for vdevs of equal redundancy. That skips log, cache
// and spare vdevs, and compares each disk only with the one before it in its vdev. Widths never count:
// since 2.1, raidz vdevs are compared by parity alone, and mirrors of unequal width differ in redundancy.
func needsForce(vdevs []Vdev) bool {
	for _, v := range vdevs {
		if !v.Role.holdsData() {
			continue
		}
		for i := 1; i < len(v.Devices); i++ {
			if step := v.Devices[i].Size - v.Devices[i-1].Size; max(step, -step) > sizeTolerance {
				return true
			}
		}
	}
	return false
}
