// Package trash keeps deleted datasets for a while, brings them back, and destroys them once they have expired.
package trash

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/moby/locker"

	"github.com/zfs-operator/zfs-operator/internal/zfs/mounts"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

const namePrefix = ".trash-"

// ErrNameTooLong is a dataset whose parent's name leaves no room for a name in the trash.
var ErrNameTooLong = errors.New("its name in the trash would be longer than ZFS allows")

// Item is a dataset in the trash.
type Item struct {
	*zfs.Dataset
	// From is the path that it had in its pool.
	From    string
	Expires time.Time
	// BlockedBy is set by Expire on what it could not destroy.
	BlockedBy string
}

// ChildrenError is a dataset that cannot go, because renaming it would take its children along.
type ChildrenError struct {
	Dataset  string
	Children []string
}

func (e *ChildrenError) Error() string {
	return fmt.Sprintf("%s still has the children %s: delete them first, with a Dataset applied for any that has none, or set deletionPolicy: Retain",
		e.Dataset, list(e.Children))
}

func list(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// Bin is the trash of all of a node's pools.
type Bin struct {
	zfs     *zfs.Client
	catalog *zfs.Catalog
	// pools keeps one pool's restores and expiries apart.
	pools locker.Locker
}

// New returns a Bin.
func New(client *zfs.Client, catalog *zfs.Catalog) *Bin {
	return &Bin{zfs: client, catalog: catalog}
}

func (b *Bin) lock(pool string) (unlock func()) {
	b.pools.Lock(pool)
	return func() { _ = b.pools.Unlock(pool) }
}

// leaf is a dataset's name in the trash. It has the GUID, so that a copy of trash is never taken for trash.
func leaf(d *zfs.Dataset) string {
	guid, _ := strconv.ParseUint(d.GUID, 10, 64)
	return fmt.Sprintf("%s%016x", namePrefix, guid)
}

// AsItem reports whether a dataset is in the trash. That needs the name and all local marks: a dataset with only some is on its way in or out, or not ours.
func AsItem(d *zfs.Dataset) (Item, bool) {
	if d == nil || !strings.Contains(d.Name, "/"+namePrefix) || path.Base(d.Name) != leaf(d) {
		return Item{}, false
	}
	expires, err := time.Parse(time.RFC3339, d.Local[zfs.MarkExpires])
	_, owned := d.Owner().Dataset()
	return Item{Dataset: d, From: d.Local[zfs.MarkTrashedFrom], Expires: expires}, err == nil && owned
}

// List returns a pool's trash as last read, what expires first coming first.
func (b *Bin) List(ctx context.Context, pool string) ([]Item, error) {
	return b.list(ctx, pool, func(d *zfs.Dataset) bool { return d.Local[zfs.MarkExpires] != "" })
}

func (b *Bin) list(ctx context.Context, pool string, match func(*zfs.Dataset) bool) ([]Item, error) {
	datasets, err := b.catalog.Select(ctx, pool, match)
	var items []Item
	for _, d := range datasets {
		if item, ok := AsItem(d); ok {
			items = append(items, item)
		}
	}
	slices.SortStableFunc(items, func(a, b Item) int { return a.Expires.Compare(b.Expires) })
	return items, err
}

// CheckChildren returns a ChildrenError if the dataset has children that are not trash themselves.
func (b *Bin) CheckChildren(ctx context.Context, d *zfs.Dataset) error {
	if d.Volume {
		return nil
	}
	children, _, err := b.zfs.Dependents(ctx, d.Name)
	if err != nil {
		return err
	}
	children = slices.DeleteFunc(children, func(name string) bool { return strings.HasPrefix(path.Base(name), namePrefix) })
	if len(children) > 0 {
		return &ChildrenError{d.Name, children}
	}
	return nil
}

// Put moves a dataset that was just read, is no longer served and has passed CheckChildren into the trash.
// It can be repeated after a crash at any point.
func (b *Bin) Put(ctx context.Context, d *zfs.Dataset, retention time.Duration) error {
	name := path.Join(path.Dir(d.Name), leaf(d))
	if len(name) > zfs.MaxNameLength {
		return fmt.Errorf("%w: set deletionPolicy: Retain, and destroy %s by hand", ErrNameTooLong, d.Name)
	}
	if err := b.takeOutOfUse(ctx, d); err != nil {
		return err
	}
	defer b.lock(zfs.PoolOf(d.Name))()

	if _, err := b.unreserve(ctx, d); err != nil {
		return err
	}
	// The expiry is stamped only now, so that time spent waiting for a holder does not count.
	marks := Hidden(d)
	marks[zfs.MarkExpires], marks[zfs.MarkTrashedFrom] = time.Now().Add(retention+time.Second).UTC().Format(time.RFC3339), d.Path()
	if err := b.zfs.Set(ctx, d.Name, marks); err != nil {
		return err
	}
	removeMountpoint(d)
	_, err := b.catalog.Rename(ctx, d.Name, name)
	return err
}

func (b *Bin) takeOutOfUse(ctx context.Context, d *zfs.Dataset) error {
	if d.Mounted && d.Mountpoint != "legacy" {
		if err := b.zfs.Unmount(ctx, d.Name); err != nil {
			return err
		}
	}
	holder, err := mounts.Holder(d)
	if holder != "" {
		return fmt.Errorf("%s is %w: %s", d.Name, zfs.ErrBusy, holder)
	}
	return err
}

// Hide takes a dataset out of use as Put does, until Revive. It keeps its name, and never expires.
func (b *Bin) Hide(ctx context.Context, d *zfs.Dataset) error {
	if err := b.takeOutOfUse(ctx, d); err != nil {
		return err
	}
	if _, err := b.unreserve(ctx, d); err != nil {
		return err
	}
	marks := Hidden(d)
	marks[zfs.MarkTrashedFrom] = d.Path()
	return b.zfs.Set(ctx, d.Name, marks)
}

// removeMountpoint removes the directory that ZFS made, as zfs destroy would. One that was chosen by hand, or is not empty, stays.
func removeMountpoint(d *zfs.Dataset) {
	if path.IsAbs(d.Mountpoint) && (!d.OwnMountpoint || strings.HasSuffix(path.Dir(d.Mountpoint), mounts.VolumesDir)) {
		mounts.RemoveMountpoint(d.Mountpoint)
	}
}

// Find returns the newest trash that this owner had under this name, or nil.
func (b *Bin) Find(ctx context.Context, owner zfs.Owner, name string) (*Item, error) {
	items, err := b.list(ctx, zfs.PoolOf(name), func(d *zfs.Dataset) bool { return d.Owner() == owner })
	for _, item := range slices.Backward(items) {
		if item.From == pathInPool(name) {
			return &item, nil
		}
	}
	return nil, err
}

// Restore gives an item its former name, whose parent must exist. The caller goes on with Revive.
func (b *Bin) Restore(ctx context.Context, item *Item) (*zfs.Dataset, error) {
	pool := zfs.PoolOf(item.Name)
	defer b.lock(pool)()
	return b.catalog.Rename(ctx, item.Name, pool+"/"+item.From)
}

// Revive undoes what Put did to a dataset that has its own name again, or still. For any other it does nothing.
func (b *Bin) Revive(ctx context.Context, d *zfs.Dataset) (*zfs.Dataset, error) {
	if d.Local[zfs.MarkExpires] == "" && d.Local[zfs.MarkTrashedFrom] == "" {
		return d, nil
	}
	var err error
	if d.Volume {
		err = b.zfs.Inherit(ctx, d.Name, "volmode")
	} else {
		err = b.zfs.Set(ctx, d.Name, zfs.Properties{"canmount": "on"})
	}
	for _, mark := range []string{zfs.MarkExpires, zfs.MarkTrashedFrom} {
		if err == nil {
			err = b.zfs.Inherit(ctx, d.Name, mark)
		}
	}
	if err != nil {
		return d, err
	}
	return b.catalog.Again(ctx, d)
}

func pathInPool(name string) string {
	_, inPool, _ := strings.Cut(name, "/")
	return inPool
}
