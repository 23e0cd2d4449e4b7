package layout

import (
	"cmp"
	"slices"

	"github.com/zfs-operator/zfs-operator/internal/disks"
	"github.com/zfs-operator/zfs-operator/internal/layout/capacity"
)

func (s Shape) capacityVdev(member int64, ashift int) capacity.Vdev {
	return capacity.Vdev{Width: s.Width, Parity: s.Type.parity(), Data: s.DRAID.Data, Spares: s.DRAID.Spares, Member: member, Ashift: ashift}
}

// deflate is the share of a vdev's raw space that ZFS reports as usable.
func (s Shape) deflate(raw int64, ashift int) int64 { return s.capacityVdev(0, ashift).Deflate(raw) }

// usable is what a vdev of members of this size offers to datasets, before the pool's own reserve.
func (s Shape) usable(member int64, ashift int) int64 {
	return s.deflate(s.raw(member), ashift)
}

// raw is the space of a vdev of members of this size, with parity.
func (s Shape) raw(member int64) int64 { return s.capacityVdev(member, 0).Raw() }

// maxUnused bounds the raw space that a fully expanded vdev leaves over: less than a metaslab, by
// vdev_metaslab_set_size in OpenZFS, and what dRAID reserves and rounds off on each disk.
func (e *ExistingVdev) maxUnused() int64 {
	const perDRAIDDisk = 64 << 20
	metaslab := max(16<<20, min(e.Size/7, 512<<20), min(e.Size/99, 16<<30), e.Size>>15)
	if e.Type.isDraid() {
		return metaslab + perDRAIDDisk*int64(e.Width)
	}
	return metaslab + disks.SliceAlignment*int64(e.Width)
}

func (v Vdev) smallest() int64 {
	return slices.MinFunc(v.Parts, func(a, b disks.Part) int { return cmp.Compare(a.Size(), b.Size()) }).Size()
}

func (v Vdev) usable(ashift int) int64 { return v.Shape.usable(v.smallest(), ashift) }

// Usable estimates the space for datasets in a new pool.
func (l Layout) Usable() int64 {
	var data []capacity.Vdev
	for _, v := range l.Vdevs {
		if v.Role == Data {
			data = append(data, v.capacityVdev(v.smallest(), l.Ashift))
		}
	}
	return capacity.Of(data).Usable
}
