package pool

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/zfs-operator/zfs-operator/internal/node/trash"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
	"github.com/zfs-operator/zfs-operator/internal/zfs/mounts"
)

// MovePrefix starts the name of the dataset in which a move's copy is received.
const MovePrefix = ".move-"

// ReadTree is Subtree from a fresh read. It is empty if there is no such dataset.
func (p *Pool) ReadTree(ctx context.Context, top string) ([]*zfs.Dataset, error) {
	c, err := p.load(ctx)
	if err != nil {
		return nil, err
	}
	found, err := p.zfs.GetAll(ctx, top)
	if err != nil {
		return nil, err
	}
	tree := slices.SortedFunc(maps.Values(found), func(a, b *zfs.Dataset) int { return strings.Compare(a.Name, b.Name) })
	p.guarded(func() { c.putTree(top, found) })
	return tree, nil
}

// readExistingTree is ReadTree for a dataset that was there a moment ago, without its trash.
func (p *Pool) readExistingTree(ctx context.Context, top string) ([]*zfs.Dataset, error) {
	tree, err := p.ReadTree(ctx, top)
	if err == nil && len(tree) == 0 {
		err = fmt.Errorf("%s: %w", top, zfs.ErrChanging)
	}
	return WithoutTrash(tree), err
}

// WithoutTrash drops the trash that lies in a tree, and the copies of moves.
func WithoutTrash(tree []*zfs.Dataset) []*zfs.Dataset {
	return slices.DeleteFunc(slices.Clone(tree), func(d *zfs.Dataset) bool { return IsHidden(d.Name[len(tree[0].Name):]) })
}

// IsHidden reports whether a name, or its end, leads through trash or through the copy of a move.
func IsHidden(name string) bool {
	return slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool { return trash.IsName(part) || isContainer(part) })
}

func isContainer(name string) bool {
	return zfs.IsHiddenName(name) && strings.HasPrefix(path.Base(name), MovePrefix)
}

// Marked returns the outermost of a dataset and its ancestors that has a mark, as last read, or nil.
func (p *Pool) Marked(ctx context.Context, name, mark string) (*zfs.Dataset, error) {
	for _, above := range append(zfs.Ancestors(name), name) {
		if d, err := p.Get(ctx, above); err != nil || (d != nil && d.Local[mark] != "") {
			return d, err
		}
	}
	return nil, nil
}

// MountTree mounts what can be mounted of a dataset and those below it. One failure does not stop the rest.
func (p *Pool) MountTree(ctx context.Context, top string) error {
	tree, err := p.ReadTree(ctx, top)
	if err != nil || !slices.ContainsFunc(tree, needsMount) {
		return err
	}
	// A reboot or a loaded key mounts the children of a hidden dataset, which would now be in its way.
	inTheWay := slices.DeleteFunc(slices.Clone(tree), func(d *zfs.Dataset) bool {
		return !d.Mounted || !needsMount(tree[0]) || !mounts.Within(d.Mountpoint, tree[0].Mountpoint)
	})
	if len(inTheWay) > 0 {
		if err := p.UnmountTree(ctx, inTheWay); err != nil {
			return err
		}
		if tree, err = p.ReadTree(ctx, top); err != nil {
			return err
		}
	}
	for _, d := range outerFirst(tree) {
		_, mountErr := p.Mount(ctx, d)
		err = errors.Join(err, mountErr)
	}
	return err
}

// UnmountTree unmounts datasets that are no longer served. It fails with zfs.ErrBusy if anything on the node still uses one.
func (p *Pool) UnmountTree(ctx context.Context, tree []*zfs.Dataset) error {
	return p.host.Unmounting(ctx, func() error {
		for _, d := range slices.Backward(outerFirst(slices.Clone(tree))) {
			if err := p.vacate(ctx, d); err != nil {
				return err
			}
			if d.Mounted {
				if _, err := p.Read(ctx, d.Name); err != nil {
					return err
				}
			}
		}
		return nil
	}, tree...)
}

// having returns the names of those that have a local property.
func having(tree []*zfs.Dataset, property string) []string {
	return zfs.Names(slices.DeleteFunc(slices.Clone(tree), func(d *zfs.Dataset) bool { return d.Local[property] == "" }))
}

// dropMarks drops marks from a tree, in this order, and each from its top last.
func (p *Pool) dropMarks(ctx context.Context, tree []*zfs.Dataset, marks ...string) error {
	for _, mark := range marks {
		names := having(tree, mark)
		slices.Reverse(names)
		if err := p.zfs.InheritAll(ctx, names, mark); err != nil {
			return err
		}
	}
	return nil
}

// hideAll keeps the datasets of a tree from being mounted, or from having a device.
func (p *Pool) hideAll(ctx context.Context, tree []*zfs.Dataset) error {
	var filesystems, zvols []string
	for _, d := range tree {
		if d.Volume {
			zvols = append(zvols, d.Name)
		} else {
			filesystems = append(filesystems, d.Name)
		}
	}
	if err := p.zfs.SetAll(ctx, filesystems, trash.Hidden(&zfs.Dataset{})); err != nil {
		return err
	}
	return p.zfs.SetAll(ctx, zvols, trash.Hidden(&zfs.Dataset{Volume: true}))
}

// AbortReceives discards what interrupted streams have left in a tree, and returns the rest of it.
func (p *Pool) AbortReceives(ctx context.Context, top string) ([]*zfs.Dataset, map[string]*zfs.Lineage, error) {
	lineages, err := p.zfs.ReadTree(ctx, top)
	if err != nil {
		return nil, nil, err
	}
	for name, l := range lineages {
		if l.Token != "" {
			if err := p.zfs.AbortReceive(ctx, name); err != nil {
				return nil, nil, err
			}
		}
	}
	tree, err := p.ReadTree(ctx, top)
	return tree, lineages, err
}
