package layout

import (
	"cmp"
	"slices"

	"github.com/zfs-operator/zfs-operator/internal/disks"
)

// deflate is the share of a vdev's raw space that ZFS reports as usable. It assumes blocks of 128 KiB.
func (s Shape) deflate(raw int64, ashift int) int64 {
	const block, unit = 128 << 10, 512
	sector, parity := int64(1)<<cmp.Or(ashift, minAshift), int64(s.Type.parity())
	data := max(block/sector, 1)
	rows := func(width int64) int64 { return (data + width - 1) / width }
	sectors := data
	if s.Type.isDraid() {
		sectors = rows(int64(s.DRAID.Data)) * (int64(s.DRAID.Data) + parity)
	} else if parity > 0 {
		sectors = data + parity*rows(int64(s.Width)-parity)
		sectors = (sectors + parity) / (parity + 1) * (parity + 1)
	}
	return raw / unit * (block / (sectors * sector / unit))
}

// usable is what a vdev of members of this size offers to datasets, before the pool's own reserve.
func (s Shape) usable(member int64, ashift int) int64 {
	return s.deflate(s.raw(member), ashift)
}

// raw is the space of a vdev of members of this size, with parity.
func (s Shape) raw(member int64) int64 {
	if hasParity(s) {
		return (member - labelOverhead) * int64(s.Width-s.DRAID.Spares)
	}
	return member - labelOverhead
}

// mostUnused bounds the raw space that a fully expanded vdev leaves over: less than a metaslab, by
// vdev_metaslab_set_size in OpenZFS, and what dRAID reserves and rounds off on each disk.
func (e *Existing) mostUnused() int64 {
	const perDRAIDDisk = 64 << 20
	metaslab := max(16<<20, min(e.Size/7, 512<<20), min(e.Size/99, 16<<30), e.Size>>15)
	if e.Type.isDraid() {
		return metaslab + perDRAIDDisk*int64(e.Width)
	}
	return metaslab + disks.SliceAlignment*int64(e.Width)
}

func (v Vdev) usable(ashift int) int64 {
	smallest := slices.MinFunc(v.Parts, func(a, b disks.Part) int { return cmp.Compare(a.Size(), b.Size()) })
	return v.Shape.usable(smallest.Size(), ashift)
}

// Usable estimates the space for datasets in a new pool. ZFS keeps back 1/32, within bounds.
func (l Layout) Usable() int64 {
	var total int64
	for _, v := range l.Vdevs {
		if v.Role == Data {
			total += v.usable(l.Ashift)
		}
	}
	return total - min(max(total/32, min(128<<20, total/2)), 128<<30)
}
