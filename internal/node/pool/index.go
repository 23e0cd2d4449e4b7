package pool

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

const nameProperty = "name"

// index has the datasets with a property in the order of its value, so that a pass need not look at all of a pool.
type index struct {
	// property is the name, the mountpoint or a mark.
	property string
	sorted   []*zfs.Dataset
}

func (ix *index) value(d *zfs.Dataset) string {
	switch {
	case d == nil:
		return ""
	case ix.property == nameProperty:
		return d.Name
	case ix.property == mountpointProperty:
		return d.Mountpoint
	}
	return d.Local[ix.property]
}

func (ix *index) compare(a, b *zfs.Dataset) int {
	return cmp.Or(strings.Compare(ix.value(a), ix.value(b)), strings.Compare(a.Name, b.Name))
}

// replace takes nil for a dataset that is new, or gone.
func (ix *index) replace(old, d *zfs.Dataset) {
	if ix.value(old) != "" {
		at, _ := slices.BinarySearchFunc(ix.sorted, old, ix.compare)
		ix.sorted = slices.Delete(ix.sorted, at, at+1)
	}
	if ix.value(d) != "" {
		at, _ := slices.BinarySearchFunc(ix.sorted, d, ix.compare)
		ix.sorted = slices.Insert(ix.sorted, at, d)
	}
}

// between returns the datasets whose value is at least from, and less than to.
func (ix *index) between(from, to string) []*zfs.Dataset {
	at := func(value string) int {
		i, _ := slices.BinarySearchFunc(ix.sorted, value, func(d *zfs.Dataset, value string) int { return strings.Compare(ix.value(d), value) })
		return i
	}
	return slices.Clone(ix.sorted[at(from):at(to)])
}

func (ix *index) equal(value string) []*zfs.Dataset { return ix.between(value, value+"\x00") }

// inside returns the datasets whose value is a path below dir. 0 is the character after the slash.
func (ix *index) inside(dir string) []*zfs.Dataset { return ix.between(dir+"/", dir+"0") }

// by returns the index of a property. It is made when it is first asked for, and kept until the pool is read again.
func (c *cache) by(property string) *index {
	if at := slices.IndexFunc(c.indexes, func(ix *index) bool { return ix.property == property }); at >= 0 {
		return c.indexes[at]
	}
	ix := &index{property: property}
	ix.sorted = c.matching(func(d *zfs.Dataset) bool { return ix.value(d) != "" })
	slices.SortFunc(ix.sorted, ix.compare)
	c.indexes = append(c.indexes, ix)
	return ix
}

func (c *cache) subtree(top string) []*zfs.Dataset {
	return append(c.by(nameProperty).equal(top), c.by(nameProperty).inside(top)...)
}

// Subtree returns a dataset and all below it as last read, parents first. It fails as Get does.
func (p *Pool) Subtree(ctx context.Context, top string) ([]*zfs.Dataset, error) {
	return p.search(ctx, func(c *cache) []*zfs.Dataset { return c.subtree(top) })
}

// OwnedBy is Subtree for the datasets with an object's mark.
func (p *Pool) OwnedBy(ctx context.Context, owner zfs.Owner) ([]*zfs.Dataset, error) {
	return p.markedAs(ctx, zfs.MarkObject, string(owner))
}

func (p *Pool) markedAs(ctx context.Context, mark, value string) ([]*zfs.Dataset, error) {
	return p.search(ctx, func(c *cache) []*zfs.Dataset { return c.by(mark).equal(value) })
}

// WithMark returns the datasets that have a mark as last read, in the order of its value. It fails as Get does.
func (p *Pool) WithMark(ctx context.Context, mark string) ([]*zfs.Dataset, error) {
	return p.search(ctx, func(c *cache) []*zfs.Dataset { return slices.Clone(c.by(mark).sorted) })
}

// WithMountpoint returns the filesystems of all pools that have one of these mountpoints, as last read. It runs no command.
func (ps *Pools) WithMountpoint(paths ...string) (found []*zfs.Dataset) {
	for _, path := range paths {
		found = append(found, ps.peek(func(c *cache) []*zfs.Dataset { return c.by(mountpointProperty).equal(path) })...)
	}
	return found
}

// WithMountpointInside is WithMountpoint for all paths below a directory.
func (ps *Pools) WithMountpointInside(dir string) []*zfs.Dataset {
	return ps.peek(func(c *cache) []*zfs.Dataset { return c.by(mountpointProperty).inside(dir) })
}
