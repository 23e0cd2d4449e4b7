package pool

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/zfs-operator/zfs-operator/internal/node/trash"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
	"github.com/zfs-operator/zfs-operator/internal/zfs/mounts"
)

// Trash returns the pool's trash as last read, what expires first coming first.
func (p *Pool) Trash(ctx context.Context) ([]trash.Item, error) {
	datasets, err := p.Select(ctx, func(d *zfs.Dataset) bool { return d.Local[zfs.MarkExpires] != "" })
	var items []trash.Item
	for _, d := range datasets {
		if item, ok := trash.AsItem(d); ok {
			items = append(items, item)
		}
	}
	slices.SortStableFunc(items, func(a, b trash.Item) int { return a.Expires.Compare(b.Expires) })
	return items, err
}

// FindInTrash returns the newest trash that this owner had under this name, or nil.
func (p *Pool) FindInTrash(ctx context.Context, owner zfs.Owner, name string) (newest *trash.Item, err error) {
	datasets, err := p.Select(ctx, func(d *zfs.Dataset) bool { return d.Owner() == owner })
	for _, d := range datasets {
		if item, ok := trash.AsItem(d); ok && p.Name+"/"+item.From == name && (newest == nil || !item.Expires.Before(newest.Expires)) {
			newest = &item
		}
	}
	return newest, err
}

// MoveToTrash has withdraw end the shares of a dataset that was just read, and moves it to the trash.
// It refuses one with children that are not trash themselves. It can be repeated after a crash at any point.
func (p *Pool) MoveToTrash(ctx context.Context, d *zfs.Dataset, retention time.Duration, withdraw func(context.Context) error) error {
	name := trash.Name(d)
	unlock, err := p.lockRename(ctx, d.Name, name)
	if err != nil {
		return err
	}
	defer unlock()
	if err := p.checkNoChildren(ctx, d); err != nil {
		return err
	}
	if len(name) > zfs.MaxNameLength {
		return fmt.Errorf("%w: set deletionPolicy: Retain, and destroy %s by hand", trash.ErrNameTooLong, d.Name)
	}
	if err := withdraw(ctx); err != nil {
		return err
	}
	return p.host.Unmounting(ctx, func() error {
		if err := p.hide(ctx, d, &retention); err != nil {
			return err
		}
		removeMountpoint(d)
		_, err := p.rename(ctx, d.Name, name)
		return err
	}, d)
}

func (p *Pool) checkNoChildren(ctx context.Context, d *zfs.Dataset) error {
	if d.Volume {
		return nil
	}
	children, _, err := p.zfs.Dependents(ctx, d.Name)
	if children = slices.DeleteFunc(children, trash.IsName); len(children) > 0 && err == nil {
		return &trash.ChildrenError{Dataset: d.Name, Children: children}
	}
	return err
}

// hide takes a dataset out of use until Unhide. Without a retention it never expires.
func (p *Pool) hide(ctx context.Context, d *zfs.Dataset, retention *time.Duration) error {
	if d.Mounted && d.Mountpoint != "legacy" {
		if err := p.zfs.Unmount(ctx, d.Name); err != nil {
			return err
		}
	}
	if holder, err := mounts.Holder(d); holder != "" || err != nil {
		return cmp.Or(err, fmt.Errorf("%s is %w: %s", d.Name, zfs.ErrBusy, holder))
	}
	if err := p.unreserve(ctx, d); err != nil {
		return err
	}
	marks := trash.Hidden(d)
	if marks[zfs.MarkTrashedFrom] = d.Path(); retention != nil {
		// It is stamped only now, so that time spent waiting for a holder does not count.
		marks[zfs.MarkExpires] = time.Now().Add(*retention + time.Second).UTC().Format(time.RFC3339)
	}
	return p.zfs.Set(ctx, d.Name, marks)
}

// removeMountpoint removes the directory that ZFS made, as zfs destroy would. One that was chosen by hand, or is not empty, stays.
func removeMountpoint(d *zfs.Dataset) {
	if path.IsAbs(d.Mountpoint) && (!d.OwnMountpoint || strings.HasSuffix(path.Dir(d.Mountpoint), mounts.VolumesDir)) {
		mounts.RemoveMountpoint(d.Mountpoint)
	}
}

// Reassign gives trash, or a Replication's copy, a new owner and a new name, whose parent must exist.
// The caller goes on with Unhide. It can be repeated after a crash at any point.
func (p *Pool) Reassign(ctx context.Context, d *zfs.Dataset, owner zfs.Properties, name string) (*zfs.Dataset, error) {
	unlock, err := p.lockRename(ctx, d.Name, name)
	if err != nil {
		return nil, err
	}
	defer unlock()
	// A copy is hidden as trash is, so that the rename mounts nothing unchecked, and Unhide gives a zvol its device.
	// With the owner's mark it receives nothing more.
	marks := trash.Hidden(d)
	maps.Copy(marks, owner)
	item, isTrash := trash.AsItem(d)
	if marks[zfs.MarkTrashedFrom] = item.From; !isTrash {
		marks[zfs.MarkTrashedFrom] = d.Path()
	}
	if _, err := p.SetProperties(ctx, d, marks); err != nil {
		return nil, err
	}
	if !isTrash {
		if err := p.zfs.AbortAnyReceive(ctx, d.Name); err != nil {
			return nil, err
		}
	}
	return p.rename(ctx, d.Name, name)
}

// Unhide undoes what MoveToTrash did to a dataset that has its own name again, or still. For any other it does nothing.
func (p *Pool) Unhide(ctx context.Context, d *zfs.Dataset) (*zfs.Dataset, error) {
	if d.Local[zfs.MarkExpires] == "" && d.Local[zfs.MarkTrashedFrom] == "" {
		return d, nil
	}
	if d.Volume {
		return p.Inherit(ctx, d, "volmode", zfs.MarkExpires, zfs.MarkTrashedFrom)
	}
	if err := p.zfs.Set(ctx, d.Name, zfs.Properties{"canmount": "on"}); err != nil {
		return d, err
	}
	return p.Inherit(ctx, d, zfs.MarkExpires, zfs.MarkTrashedFrom)
}
