package disks

import (
	"context"
	"regexp"
	"slices"
)

const (
	// tableSize covers either copy of a GPT, with sectors of up to 4 KiB.
	tableSize = 32 << 10
	// zeroedSize is how much of the first partition zpool zeroes once it has made it.
	zeroedSize = 4 << 10
	// mostSpare bounds the space that zpool leaves outside its first partition, at either end.
	mostSpare = 32 << 20
)

var zpoolPartitionName = regexp.MustCompile(`^zfs-[0-9a-f]{16}$`)

// Resume turns to Blank, in inv only, those of the disks with these IDs that hold nothing but the partition table
// of a zpool create that was cut short. The caller vouches that the command was its own. One that cannot be read
// turns Unreadable. Claim verifies such a disk by the same rule.
func (s *Scanner) Resume(ctx context.Context, inv Inventory, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	if err := s.diskLock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.diskLock.Release(1)
	found, err := readDisks(s.root)
	if err != nil {
		return err
	}
	var (
		checks  []*check
		entries []*Disk
	)
	for i := range inv {
		entry := &inv[i]
		if entry.State != InUse || !slices.Contains(ids, entry.ID) {
			continue
		}
		if disk, dev := lookUp(found, entry.Device); disk != nil && disk.looksInterrupted() {
			checks = append(checks, &check{subject: subject{disk: disk, dev: dev}, resumed: true})
			entries = append(entries, entry)
		}
	}
	if err := s.examine(ctx, checks, false); err != nil {
		return err
	}
	for i, c := range checks {
		if entry := entries[i]; c.verdict.state != InUse {
			entry.State, entry.Reason, entry.resumed = c.verdict.state, c.verdict.reason, c.verdict.state == Blank
		}
	}
	return nil
}

// looksInterrupted reports whether a disk has the partitions that zpool makes, and no known use.
func (d *blockDisk) looksInterrupted() bool {
	if len(d.partitions) != 2 || d.offline {
		return false
	}
	data, reserved := d.partitions[0], d.partitions[1]
	end := data.identity.start + data.identity.size
	return data.partition == 1 && reserved.partition == 9 && zpoolPartitionName.MatchString(data.partitionName) &&
		data.identity.start <= mostSpare && reserved.identity.start >= end && d.identity.size-end <= mostSpare &&
		data.identity.size >= 2*edgeSize &&
		!slices.ContainsFunc(d.all(), func(dev *blockDevice) bool {
			return dev.occupied().state != "" || dev.udev.signature.Type != ""
		})
}

// onlyTable reads the edges of the first partition, and all that lies outside it but the table.
func (d *blockDisk) onlyTable(r reader) (verdict, error) {
	start := d.partitions[0].identity.start
	end := start + d.partitions[0].identity.size
	for _, span := range [][2]int64{
		{tableSize, start},
		{start, start + zeroedSize},
		{start + zeroedSize, start + edgeSize},
		{end - edgeSize, end},
		{end, d.identity.size - tableSize},
	} {
		if erased, err := r.erased(span[0], span[1]); err != nil || !erased {
			return inUse("has data besides the partition table of an interrupted zpool create"), err
		}
	}
	return verdict{state: Blank}, nil
}
