package pool

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/zfs-operator/zfs-operator/internal/zfs"
	"github.com/zfs-operator/zfs-operator/internal/zfs/mounts"
)

// Mount mounts a dataset if it should be mounted and is not, its ancestors first, and returns it as it then is.
func (p *Pool) Mount(ctx context.Context, d *zfs.Dataset) (*zfs.Dataset, error) {
	if !needsMount(d) {
		return d, nil
	}
	if err := p.MountAncestors(ctx, d.Name, d.Mountpoint); err != nil {
		return d, err
	}
	if err := p.mount(ctx, d); err != nil {
		return d, err
	}
	return p.Reload(ctx, d)
}

// MountAncestors mounts the ancestors of a dataset that its mountpoint lies in, which could not be mounted over it later.
func (p *Pool) MountAncestors(ctx context.Context, name, mountpoint string) error {
	for _, ancestor := range zfs.Ancestors(name) {
		d, err := p.Get(ctx, ancestor)
		if d != nil && mounts.Within(mountpoint, d.Mountpoint) {
			_, err = p.Mount(ctx, d)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// MountAll mounts what can be mounted in these pools, outer directories first. One failure does not stop the rest.
func (ps *Pools) MountAll(ctx context.Context, pools ...string) (err error) {
	var unmounted []*zfs.Dataset
	for _, name := range pools {
		datasets, readErr := ps.Of(name).Select(ctx, needsMount)
		unmounted, err = append(unmounted, datasets...), errors.Join(err, readErr)
		if len(datasets) > 0 {
			// One read of each pool is cheaper than one of each dataset.
			defer ps.Of(name).forget()
		}
	}
	for _, d := range outerFirst(unmounted) {
		// What waits for a key is mounted when that is loaded.
		if ps.checkNotInLocked(d.Name, d.Mountpoint) == nil {
			err = errors.Join(err, ps.Of(d.Name).mount(ctx, d))
		}
	}
	return err
}

// mountUnlocked mounts what waited for the key of this root. One failure does not stop the rest. The caller reads the pool afterwards.
func (p *Pool) mountUnlocked(ctx context.Context, root *zfs.Dataset) error {
	if err := p.MountAncestors(ctx, root.Name, root.Mountpoint); err != nil {
		return err
	}
	unmounted, err := p.Select(ctx, needsMount)
	var freed []string
	for _, d := range outerFirst(unmounted) {
		if !mounts.Within(d.Mountpoint, freed...) {
			if d.EncryptionRoot != root.Name {
				continue
			}
			freed = append(freed, d.Mountpoint)
		}
		err = errors.Join(err, p.mount(ctx, d))
	}
	return err
}

func outerFirst(datasets []*zfs.Dataset) []*zfs.Dataset {
	slices.SortStableFunc(datasets, func(a, b *zfs.Dataset) int { return strings.Compare(a.Mountpoint, b.Mountpoint) })
	return datasets
}

func needsMount(d *zfs.Dataset) bool { return d.Mountable() && !d.Mounted && !d.Locked }

func (p *Pool) mount(ctx context.Context, d *zfs.Dataset) error {
	unlock, err := p.serialize(ctx, "mount", d.GUID)
	if err != nil {
		return err
	}
	defer unlock()
	if err := p.all.checkNotInLocked(d.Name, d.Mountpoint); err != nil {
		return err
	}
	if err := p.all.checkDirectory(d.Name, d.Mountpoint, true); err != nil {
		// The obstacle may be the dataset itself, mounted since it was read.
		if mounts.IsMounted(d.Name) {
			return nil
		}
		return err
	}
	return p.zfs.Mount(ctx, d.Name)
}
