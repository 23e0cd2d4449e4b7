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
	// maxOutsidePartition bounds the space that zpool leaves outside its first partition, at either end.
	maxOutsidePartition = 32 << 20
)

var zpoolPartitionName = regexp.MustCompile(`^zfs-[0-9a-f]{16}$`)

// ReclaimInterrupted turns to Blank, in inv only, the disks that hold nothing but the partition table of a creation that was cut
// short: those with only this ZPool's slices, which then leave inv, and those with these IDs that zpool partitioned.
// The caller vouches that the command was its own. One that cannot be read turns Unreadable.
// Claim verifies such a disk by the same rule.
func (s *Scanner) ReclaimInterrupted(ctx context.Context, inv Inventory, owner string, ids []string) error {
	var suspects []*Disk
	for i := range inv {
		entry := &inv[i]
		// A disk without partitions may have a table that a crash kept the kernel from reading.
		if entry.State == InUse && entry.usedBy == "" && (slices.Contains(ids, entry.ID) || entry.SlicedBy(owner) || len(entry.Partitions) == 0) {
			suspects = append(suspects, entry)
		}
	}
	if len(suspects) == 0 {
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
		checks  []*blankCheck
		entries []*Disk
	)
	for _, entry := range suspects {
		disk, dev := findByIdentity(found, entry.Device)
		if disk == nil || !disk.unused() {
			continue
		}
		c := &blankCheck{probeTarget: probeTarget{disk: disk, dev: dev}, resumed: true}
		if !slices.Contains(ids, entry.ID) || !disk.looksInterrupted() {
			c.slicedFor = slicePrefix(owner)
		}
		checks, entries = append(checks, c), append(entries, entry)
	}
	if err := s.proveBlank(ctx, checks, false); err != nil {
		return err
	}
	for i, c := range checks {
		entry := entries[i]
		if c.verdict.state == InUse {
			continue
		}
		entry.State, entry.Reason = c.verdict.state, c.verdict.reason
		if entry.resumed = c.verdict.state == Blank; entry.resumed && c.slicedFor != "" {
			entry.slicedFor, entry.Partitions = c.slicedFor, nil
		}
	}
	return nil
}

// unused reports whether neither the kernel nor udev knows of a use for the disk or its partitions.
func (d *blockDisk) unused() bool {
	return !d.offline && d.identity.size >= minSize && !slices.ContainsFunc(d.all(), func(dev *blockDevice) bool {
		return dev.checkKernelUse().state != "" || dev.udev.signature.Type != ""
	})
}

// checkInterruptedSlices returns Blank for a disk with only empty slices of ours. It reads the edges of each slice, and
// those of the disk where they lie outside the slices and the table.
func (c *blankCheck) checkInterruptedSlices(r reader) (verdict, error) {
	t, err := c.disk.ownTable(r, c.slicedFor)
	switch {
	case err == nil && t == nil && len(c.disk.partitions) == 0:
		// The table may have been wiped since.
		return r.checkEdges(c.disk.usableSize(c.dev))
	case t == nil:
		return inUse(notOwnTable), err
	}
	all := t.slices()
	spans := []span{
		{tableSize, min(all[0].Start, edgeSize)},
		{max(all[len(all)-1].span().to, t.size-edgeSize), t.size - tableSize},
	}
	for _, s := range all {
		// zpool zeroes the start of a partition before it writes labels, which shows on a disk erased to ones.
		edges := s.span().edges(edgeSize)
		spans = append(spans, span{s.Start, s.Start + zeroedSize}, span{s.Start + zeroedSize, edges[0].to}, edges[1])
	}
	if erased, err := r.allErased(spans); err != nil || !erased {
		return inUse("has data besides the slices of an interrupted creation"), err
	}
	return verdict{state: Blank}, nil
}

// looksInterrupted reports whether a disk has the partitions that zpool makes, and no known use.
func (d *blockDisk) looksInterrupted() bool {
	if len(d.partitions) != 2 {
		return false
	}
	data, reserved := d.partitions[0], d.partitions[1]
	end := data.identity.start + data.identity.size
	return data.partition == 1 && reserved.partition == 9 && zpoolPartitionName.MatchString(data.partitionName) &&
		data.identity.start <= maxOutsidePartition && reserved.identity.start >= end && d.identity.size-end <= maxOutsidePartition &&
		data.identity.size >= 2*edgeSize && d.unused()
}

// checkInterruptedZpool returns Blank for a disk with only the partition table that zpool makes. It reads the edges of
// the first partition, and all that lies outside it but the table.
func (d *blockDisk) checkInterruptedZpool(r reader) (verdict, error) {
	start := d.partitions[0].identity.start
	end := start + d.partitions[0].identity.size
	if erased, err := r.allErased([]span{
		{tableSize, start},
		{start, start + zeroedSize},
		{start + zeroedSize, start + edgeSize},
		{end - edgeSize, end},
		{end, d.identity.size - tableSize},
	}); err != nil || !erased {
		return inUse("has data besides the partition table of an interrupted zpool create"), err
	}
	return verdict{state: Blank}, nil
}
