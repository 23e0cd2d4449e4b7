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
	datasets, err := p.WithMark(ctx, zfs.MarkExpires)
	var items []trash.Item
	for _, d := range datasets {
		if item, ok := trash.AsItem(d); ok {
			items = append(items, item)
		}
	}
	slices.SortStableFunc(items, func(a, b trash.Item) int { return a.Expires.Compare(b.Expires) })
	return items, err
}

// FindInTrash returns the newest trash that this owner had under this name, or nil. What was deleted comes before what has moved.
func (p *Pool) FindInTrash(ctx context.Context, owner zfs.Owner, name string) (newest *trash.Item, err error) {
	datasets, err := p.OwnedBy(ctx, owner)
	for _, d := range datasets {
		if item, ok := trash.AsItem(d); ok && p.Name+"/"+item.From == name && (newest == nil || item.Supersedes(*newest)) {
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

// DestroyPlaceholder destroys an empty parent, and moves the trash in it up. It leaves one that has other children,
// or snapshots besides those that policies and Replications have taken with an ancestor.
// The caller has Lock above it.
func (p *Pool) DestroyPlaceholder(ctx context.Context, d *zfs.Dataset) error {
	children, snapshots, err := p.zfs.Dependents(ctx, d.Name)
	if err != nil || slices.ContainsFunc(children, func(name string) bool { return !trash.IsName(name) }) {
		return err
	}
	if len(snapshots) > 0 {
		if blockers, err := p.destroySnapshots(ctx, d.Name); len(blockers) > 0 || err != nil {
			return err
		}
	}
	for _, child := range children {
		if _, err := p.rename(ctx, child, path.Join(path.Dir(d.Name), path.Base(child))); err != nil {
			return err
		}
	}
	return p.host.Unmounting(ctx, func() error { return p.destroy(ctx, d.Name) }, d)
}

// hide takes a dataset out of use until Unhide. Without a retention it never expires.
func (p *Pool) hide(ctx context.Context, d *zfs.Dataset, retention *time.Duration) error {
	if err := p.vacate(ctx, d); err != nil {
		return err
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

// vacate unmounts a dataset, and fails with zfs.ErrBusy if anything on the node still uses it.
func (p *Pool) vacate(ctx context.Context, d *zfs.Dataset) error {
	if d.Mounted && d.Mountpoint != "legacy" {
		if err := p.zfs.Unmount(ctx, d.Name); err != nil {
			return err
		}
	}
	if holder, err := mounts.Holder(d); holder != "" || err != nil {
		return cmp.Or(err, fmt.Errorf("%s is %w: %s", d.Name, zfs.ErrBusy, holder))
	}
	return nil
}

// removeMountpoint removes the directory that ZFS made, as zfs destroy would. One that was chosen by hand, or is not empty, stays.
func removeMountpoint(d *zfs.Dataset) {
	if path.IsAbs(d.Mountpoint) && (!d.OwnMountpoint || strings.HasSuffix(path.Dir(d.Mountpoint), mounts.VolumesDir)) {
		mounts.RemoveMountpoint(d.Mountpoint)
	}
}

// Reassign gives trash, or a Replication's copy, a new owner and a new name, whose parent must exist.
// The caller goes on with Restore if it has a record, and otherwise with Unhide. It can be repeated after a crash at any point.
func (p *Pool) Reassign(ctx context.Context, d *zfs.Dataset, heir Heir, name string, warn func(error)) (*zfs.Dataset, error) {
	unlock, err := p.lockRename(ctx, d.Name, name)
	if err != nil {
		return nil, err
	}
	defer unlock()
	// A copy is hidden as trash is, so that the rename mounts nothing unchecked, and Unhide gives a zvol its device.
	// With the owner's mark it receives nothing more.
	marks := trash.Hidden(d)
	maps.Copy(marks, heir.Marks)
	item, isTrash := trash.AsItem(d)
	if marks[zfs.MarkTrashedFrom] = item.From; !isTrash {
		marks[zfs.MarkTrashedFrom] = d.Path()
	}
	if _, err := p.SetProperties(ctx, d, marks); err != nil {
		return nil, err
	}
	if err := p.dropMarks(ctx, []*zfs.Dataset{d}, zfs.MarkReplaced); err != nil {
		return nil, err
	}
	if item.MovedTo != "" {
		// The data that has moved still has these identities.
		tree, err := p.readExistingTree(ctx, d.Name)
		if err == nil {
			err = p.dropMarks(ctx, tree, slices.Concat(identityMarks, []string{zfs.MarkFSID, zfs.MarkCopyOf, zfs.MarkLeftBehind, zfs.MarkStale, zfs.MarkMovedTo})...)
		}
		if err != nil {
			return nil, err
		}
	}
	if !isTrash {
		if err := p.TakeOver(ctx, d.Name, heir.Edit(d.Name, path.Base(d.Name))); err != nil {
			return nil, err
		}
		if err := p.dress(ctx, d.Name, warn); err != nil {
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

// reservations returns those that a dataset has.
func reservations(d *zfs.Dataset) zfs.Properties {
	own := zfs.Properties{}
	for _, name := range trash.ReservationNames {
		if bytes := d.Local[name]; bytes != "" && bytes != "0" {
			own[name] = bytes
		}
	}
	return own
}

// unreserve frees the space that a dataset only reserves, since nothing writes to trash.
func (p *Pool) unreserve(ctx context.Context, d *zfs.Dataset) error {
	given, none := trash.Reservations(d), zfs.Properties{}
	for name, bytes := range reservations(d) {
		given[name], none[name] = bytes, "none"
	}
	if len(none) == 0 {
		return nil
	}
	// The mark comes first, since one command is not one transaction.
	if err := p.zfs.Set(ctx, d.Name, zfs.Properties{zfs.MarkReserved: strings.Join(given.Pairs(), ",")}); err != nil {
		return err
	}
	return p.zfs.Set(ctx, d.Name, none)
}

// unreserveItem catches up on trash that still has a reservation.
func (p *Pool) unreserveItem(ctx context.Context, item trash.Item) error {
	if len(reservations(item.Dataset)) == 0 {
		return nil
	}
	unlock, err := p.awaitRLock(ctx, item.Name)
	if err != nil {
		return err
	}
	defer unlock()
	d, err := p.Get(ctx, item.Name)
	if d == nil {
		return err
	}
	if err = p.unreserve(ctx, d); err == nil {
		_, err = p.Read(ctx, d.Name)
	}
	return err
}

// ReserveAgain gives a dataset that is back from the trash its reservations, except those that are named.
// It returns the dataset as it then is, with an error too.
func (p *Pool) ReserveAgain(ctx context.Context, d *zfs.Dataset, named zfs.Properties) (*zfs.Dataset, error) {
	if d.Local[zfs.MarkReserved] == "" {
		return d, nil
	}
	due := trash.Reservations(d)
	maps.DeleteFunc(due, func(name, _ string) bool { return named[name] != "" })
	if len(due) > 0 {
		if err := p.zfs.Set(ctx, d.Name, due); err != nil {
			return d, fmt.Errorf("it is back from the trash, without the space that it had reserved: %w", err)
		}
	}
	return p.Inherit(ctx, d, zfs.MarkReserved)
}
