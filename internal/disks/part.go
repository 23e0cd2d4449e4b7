package disks

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// SliceAlignment is the unit of a slice's start and size.
const SliceAlignment = 1 << 20

// Part is what a pool takes of a disk: a device as it is, or a slice that is cut from a disk first.
type Part struct {
	// Device is the whole disk if the part is a slice.
	Device Device
	// Slice is zero if the device is used as it is.
	Slice Slice
}

// Slice is a GPT partition of ours.
type Slice struct {
	Number      int
	Start, Size int64
	// Label is the name of the GPT partition, from SliceLabel.
	Label string
}

// Size is how much the pool gets.
func (p Part) Size() int64 {
	if p.Slice.Number == 0 {
		return p.Device.Size
	}
	return p.Slice.Size
}

// Path is what to give zpool, once the slice is cut.
func (p Part) Path() string {
	switch {
	case p.Slice.Number == 0:
		return p.Device.Path
	case p.Device.hasStableName():
		return fmt.Sprintf("%s-part%d", p.Device.Path, p.Slice.Number)
	}
	return fmt.Sprintf("%sp%d", p.Device.Path, p.Slice.Number)
}

// SliceLabel returns the name of the partitions that a ZPool makes for one of its groups. GPT allows 36 characters.
func SliceLabel(owner, group string) string {
	return fmt.Sprintf("%s%.3x", slicePrefix(owner), sha256.Sum256([]byte(group)))
}

var sliceLabel = regexp.MustCompile(`^(zpool-.{1,16}-[0-9a-f]{6}-)[0-9a-f]{6}$`)

func slicePrefix(owner string) string {
	return fmt.Sprintf("zpool-%.16s-%.3x-", owner, sha256.Sum256([]byte(owner)))
}

// SlicedBy reports whether the disk has partitions, and all of them are this ZPool's.
func (d *Disk) SlicedBy(owner string) bool {
	return len(d.Partitions) > 0 && !slices.ContainsFunc(d.Partitions, func(p Device) bool {
		return !strings.HasPrefix(p.Slice.Label, slicePrefix(owner))
	})
}
