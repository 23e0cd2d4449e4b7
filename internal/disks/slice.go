package disks

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	// maxSlices is the number of entries in a GPT.
	maxSlices = 128
	// udevTimeout is how long udev may take over the next link.
	udevTimeout = 2 * time.Minute
)

func (d *blockDevice) slice() Slice {
	if d.partition == 0 {
		return Slice{}
	}
	return Slice{Number: d.partition, Start: d.identity.start, Size: d.identity.size, Label: d.partitionName}
}

func (s Slice) span() span { return span{s.Start, s.Start + s.Size} }

// samePlace leaves out the label, which the kernel does not know of a partition that was added while it ran.
func (s Slice) samePlace(other Slice) bool {
	return s.Number == other.Number && s.span() == other.span()
}

func (s Slice) collides(other Slice) bool {
	return s.Number == other.Number || s.Start < other.span().to && other.Start < s.span().to
}

// fitsDisk reports whether the slice keeps clear of both copies of the table.
func (s Slice) fitsDisk(diskSize int64) bool {
	return s.Start >= SliceAlignment && s.Size >= minSize && s.Size <= diskSize-SliceAlignment-s.Start
}

// prefix is the part of the label that names the owner, or "" if SliceLabel did not make it.
func (s Slice) prefix() string {
	if m := sliceLabel.FindStringSubmatch(s.Label); m != nil {
		return m[1]
	}
	return ""
}

// addSlice adds to what is to be cut from a disk, or says why it cannot.
func (c *blankCheck) addSlice(s Slice) string {
	switch {
	case c.dev.partition != 0:
		return "it is a partition, and only a whole disk can be cut into slices"
	case s.Number < 1 || s.Number > maxSlices:
		return fmt.Sprintf("a partition table has no entry %d", s.Number)
	case s.Start%SliceAlignment != 0 || s.Size%SliceAlignment != 0:
		return fmt.Sprintf("slice %d is not aligned to 1 MiB", s.Number)
	case !s.fitsDisk(c.dev.identity.size):
		return fmt.Sprintf("slice %d must have at least 64 MiB, and leave 1 MiB free at each end of the disk", s.Number)
	case s.prefix() == "" || len(c.slices) > 0 && s.prefix() != c.slices[0].prefix():
		return fmt.Sprintf("the label %q of slice %d does not name the disk's one owner", s.Label, s.Number)
	case slices.ContainsFunc(c.slices, s.collides):
		return fmt.Sprintf("slice %d was chosen twice, or overlaps another", s.Number)
	}
	c.slices = append(c.slices, s)
	return ""
}

// ownTable returns the disk's table if it lists only slices with this prefix, among them all that the kernel has.
func (d *blockDisk) ownTable(r reader, prefix string) (*table, error) {
	t, err := d.readTable(r)
	if t == nil {
		return nil, err
	}
	listed := t.slices()
	foreign := func(s Slice) bool { return s.prefix() != prefix || !s.fitsDisk(t.size) }
	unlisted := func(p blockDevice) bool { return !slices.ContainsFunc(listed, p.slice().samePlace) }
	if len(listed) == 0 || slices.ContainsFunc(listed, foreign) || slices.ContainsFunc(d.partitions, unlisted) {
		return nil, nil
	}
	return t, nil
}

const notOwnTable = "has contents other than this pool's slices"

// checkRoomForSlices is Blank if the slices can be added to those that the disk has.
func (c *blankCheck) checkRoomForSlices(r reader) (verdict, error) {
	t, err := c.disk.ownTable(r, c.slices[0].prefix())
	if t == nil {
		return inUse(notOwnTable), err
	}
	for _, s := range c.slices {
		for _, old := range t.slices() {
			if old != s && old.collides(s) {
				return inUse(fmt.Sprintf("has partition %d in the way of slice %d", old.Number, s.Number)), nil
			}
		}
		// Free space under our own table holds only what was given up when the disk was taken, and is cleared as it is cut.
		if !slices.Contains(t.slices(), s) {
			continue
		}
		if erased, err := r.allErased(s.span().edges(edgeSize)); err != nil || !erased {
			return inUse(fmt.Sprintf("has data in the first or last 4 MiB of slice %d", s.Number)), err
		}
	}
	return verdict{state: Blank}, nil
}

// createSlices makes the slices of the checked disks, and waits until zpool can open them.
func (s *Scanner) createSlices(ctx context.Context, checks []*blankCheck) error {
	checks = slices.DeleteFunc(slices.Clone(checks), func(c *blankCheck) bool { return len(c.slices) == 0 })
	if err := inParallel(checks, func(c *blankCheck) error {
		if c.appending {
			return s.write(ctx, c.want, c.dev, false, writeTimeout, c.appendSlices)
		}
		return s.write(ctx, c.want, c.dev, true, writeTimeout, func(w writer) error { return s.writeNewTable(ctx, c, w) })
	}); err != nil {
		return err
	}
	nodes := map[string]string{}
	var paths []string
	for _, c := range checks {
		for _, slice := range c.slices {
			path := Part{Device: c.want, Slice: slice}.Path()
			paths, nodes[path] = append(paths, path), filepath.Join(s.root, "dev", partitionNode(c.disk.name, slice.Number))
		}
	}
	return s.awaitUdev(ctx, "made", paths, func(path string) bool {
		target, err := filepath.EvalSymlinks(filepath.Join(s.root, path))
		return err == nil && target == nodes[path]
	})
}

func partitionNode(disk string, number int) string {
	if isDigit(disk[len(disk)-1]) {
		disk += "p"
	}
	return fmt.Sprint(disk, number)
}

// writeNewTable gives a Blank disk a new table. It may have that of an interrupted creation.
func (s *Scanner) writeNewTable(ctx context.Context, c *blankCheck, w writer) error {
	t := c.disk.newTable()
	for _, slice := range c.slices {
		t.add(slice)
	}
	if err := w.withoutPartitions(c.disk, func() error {
		// An old link could pass for the new one, and udev would then remove it under zpool's hands.
		if err := s.awaitRemoval(ctx, c.disk); err != nil {
			return err
		}
		if err := w.clearEdges(c.slices); err != nil {
			return err
		}
		return t.write(w)
	}); err != nil {
		return err
	}
	// Only this way does the kernel learn the labels, but a loop device may not allow it.
	if w.rereadTable() == nil {
		return nil
	}
	return w.addPartitions(c.slices)
}

// clearEdges removes what lay deep in a Blank disk, and would make its slices look used.
func (w writer) clearEdges(all []Slice) error {
	for _, s := range all {
		for _, edge := range s.span().edges(edgeSize) {
			erased, err := w.erased(edge.from, edge.to)
			if err == nil && !erased {
				err = w.zero(edge)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// appendSlices leaves the other partitions alone. A crash may have left a slice in the table, or in the kernel too.
func (c *blankCheck) appendSlices(w writer) error {
	t, err := c.disk.ownTable(w.reader, c.slices[0].prefix())
	if err != nil {
		return err
	} else if t == nil {
		return fmt.Errorf("it now %s", notOwnTable)
	}
	listed := t.slices()
	var unknown []Slice
	for _, s := range c.slices {
		if !slices.Contains(listed, s) {
			if err := w.clearEdges([]Slice{s}); err != nil {
				return err
			}
			t.add(s)
		}
		if c.disk.partitionAt(s) == nil {
			unknown = append(unknown, s)
		}
	}
	if len(unknown) == 0 {
		return nil
	}
	if err := t.write(w); err != nil {
		return err
	}
	return w.addPartitions(unknown)
}

func (d *blockDisk) partitionAt(s Slice) *blockDevice {
	if i := slices.IndexFunc(d.partitions, func(p blockDevice) bool { return s.samePlace(p.slice()) }); i >= 0 {
		return &d.partitions[i]
	}
	return nil
}

func (w writer) addPartitions(all []Slice) error {
	for _, s := range all {
		if err := w.addPartition(s); err != nil {
			return fmt.Errorf("tell the kernel of partition %d: %w", s.Number, err)
		}
	}
	return nil
}

func (s *Scanner) awaitRemoval(ctx context.Context, d *blockDisk) error {
	var links []string
	for _, p := range d.partitions {
		links = append(links, p.links...)
	}
	// The other kinds of link can pass to another disk.
	links = slices.DeleteFunc(links, func(link string) bool { return !strings.HasPrefix(link, byID) })
	return s.awaitUdev(ctx, "removed", links, func(link string) bool {
		_, err := os.Lstat(filepath.Join(s.root, link))
		return err != nil
	})
}

// awaitUdev waits for as long as udev makes progress with the paths.
func (s *Scanner) awaitUdev(ctx context.Context, verb string, paths []string, done func(path string) bool) error {
	progress := time.Now()
	for len(paths) > 0 {
		if done(paths[0]) {
			paths, progress = paths[1:], time.Now()
			continue
		}
		if time.Since(progress) > s.udevTimeout {
			return fmt.Errorf("udev has not %s %s within %s: check that it runs on the node", verb, paths[0], s.udevTimeout)
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		pause()
	}
	return nil
}
