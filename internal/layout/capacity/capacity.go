// Package capacity predicts the space of a pool by the arithmetic of OpenZFS, with its default tunables.
package capacity

import (
	"cmp"
	"math/bits"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	gib = 1 << 30

	// DefaultAshift is for sectors of 4 KiB.
	DefaultAshift = 12
	// LabelOverhead is the four labels and the boot block of a member.
	LabelOverhead = 4*mib + 512*kib
	// SmallestMember is the least that ZFS takes.
	SmallestMember = 64 * mib
)

// Vdev is a top-level data vdev. Without parity it is a mirror, or a single disk.
type Vdev struct {
	Width, Parity int
	// Data is the data disks in a stripe, and Spares the distributed spares. Only a dRAID has them.
	Data, Spares int
	// Member is the size of the smallest partition or file in it.
	Member int64
	// Ashift defaults to DefaultAshift.
	Ashift int
}

// WholeDisk is the size of the partition that zpool makes on a disk.
func WholeDisk(size int64) int64 {
	const start, reserved, backupTable = mib, 8 * mib, 33 * 512
	return roundDown(size-start-reserved-backupTable, mib)
}

func roundDown(n, unit int64) int64 { return max(n, 0) / unit * unit }

func roundUp(n, unit int64) int64 { return roundDown(n+unit-1, unit) }

func (v Vdev) sector() int64 { return 1 << cmp.Or(v.Ashift, DefaultAshift) }

func (v Vdev) groupWidth() int64 { return int64(v.Data + v.Parity) }

// Raw is the space with parity, before it is cut into metaslabs.
func (v Vdev) Raw() int64 {
	const label, reflowReserve, row = 256 * kib, 32 * mib, 16 * mib
	member := max(roundDown(v.Member, label)-LabelOverhead, 0)
	switch {
	case v.Data > 0:
		return roundDown(roundDown(member-reflowReserve, row)*int64(v.Width-v.Spares), row*v.groupWidth())
	case v.Parity > 0:
		return member * int64(v.Width)
	}
	return member
}

// Deflate is the share of raw space that ZFS reports as usable. It assumes blocks of 128 KiB.
func (v Vdev) Deflate(raw int64) int64 {
	const block, unit = 128 * kib, 512
	data, parity := max(block/v.sector(), 1), int64(v.Parity)
	rows := func(width int64) int64 { return (data + width - 1) / width }
	sectors := data
	if v.Data > 0 {
		sectors = rows(int64(v.Data)) * v.groupWidth()
	} else if parity > 0 {
		sectors = roundUp(data+parity*rows(int64(v.Width)-parity), parity+1)
	}
	return raw / unit * (block / (sectors * v.sector() / unit))
}

// metaslabSize follows vdev_metaslab_set_size.
func metaslabSize(raw int64) int64 {
	const (
		leastShift, usualShift, mostShift = 24, 29, 34
		fewest, usual, most               = 16, 200, 1 << 17
	)
	shiftFor := func(count int64) int { return bits.Len64(uint64(raw / count)) }
	shift := usualShift
	if count := raw >> usualShift; count < fewest {
		shift = max(shiftFor(fewest), leastShift)
	} else if count > usual {
		shift = min(shiftFor(usual), mostShift)
	}
	if raw>>shift > most {
		shift = shiftFor(most)
	}
	return 1 << shift
}

// metaslabs returns the raw size of each. A dRAID trims them to whole stripes.
func (v Vdev) metaslabs() []int64 {
	raw, stripe := v.Raw(), int64(1)
	if v.Data > 0 {
		stripe = v.groupWidth() * v.sector()
	}
	size := metaslabSize(raw)
	sizes := make([]int64, raw/size)
	for i := range sizes {
		start := int64(i) * size
		sizes[i] = roundDown(start+size, stripe) - roundUp(start, stripe)
	}
	return sizes
}

// Space is that of a new pool.
type Space struct {
	// Size is what zpool list shows, with parity.
	Size int64
	// Usable is used plus available of the root dataset.
	Usable int64
}

// Of returns the space of a new pool of these data vdevs.
func Of(vdevs []Vdev) Space {
	// A vdev with more metaslabs than this sets its first aside for the intent log.
	const embeddedLogAbove = 64
	var size, normal, log int64
	for _, v := range vdevs {
		metaslabs := v.metaslabs()
		for i, raw := range metaslabs {
			size += raw
			if i == 0 && len(metaslabs) > embeddedLogAbove {
				log += v.Deflate(raw)
			} else {
				normal += v.Deflate(raw)
			}
		}
	}
	return Space{Size: size, Usable: normal - slop(normal, log)}
}

// slop is the reserve of the pool, as in spa_get_slop_space.
func slop(space, embeddedLog int64) int64 {
	reserve := min(space/32, 128*gib)
	reserve -= min(embeddedLog, reserve/2)
	return max(reserve, min(space/2, 128*mib))
}
