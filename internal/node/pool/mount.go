package mounts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/moby/locker"
	"github.com/moby/sys/mountinfo"

	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// Mounter mounts datasets after checking their mountpoints.
type Mounter struct {
	zfs      *zfs.Client
	catalog  *zfs.Catalog
	mounting locker.Locker
	// reserved maps a path to the dataset that is about to get it.
	reserved sync.Map
}

// New returns a Mounter.
func New(client *zfs.Client, catalog *zfs.Catalog) *Mounter {
	return &Mounter{zfs: client, catalog: catalog}
}

// Reserve checks that a dataset may newly take a mountpoint, and keeps others from it until release is called.
func (m *Mounter) Reserve(dataset, mountpoint string) (release func(), err error) {
	if !filepath.IsAbs(mountpoint) {
		return func() {}, nil
	}
	if other, taken := m.reserved.LoadOrStore(mountpoint, dataset); taken {
		return nil, takenBy(other.(string), dataset, mountpoint)
	}
	release = func() { m.reserved.Delete(mountpoint) }
	other := m.catalog.Find(func(d *zfs.Dataset) bool {
		return d.Mountpoint == mountpoint && d.CanMount != "off" && d.Name != dataset
	})
	if other != nil {
		err = takenBy(strings.TrimSuffix(other.Name+" ("+string(other.Owner())+")", " ()"), dataset, mountpoint)
	} else if err = m.checkNotInLocked(dataset, mountpoint); err == nil {
		err = cmp.Or(check(dataset, mountpoint, false), m.checkCanBeMade(dataset, mountpoint))
	}
	if err != nil {
		release()
		return nil, err
	}
	return release, nil
}

func takenBy(other, dataset, mountpoint string) error {
	return &Error{Dataset: dataset, Path: mountpoint, Cause: "it is the mountpoint of " + other, Taken: true}
}

func check(dataset, path string, skeleton bool) error {
	cause, err := obstacle(path, skeleton)
	if cause != "" {
		return &Error{Dataset: dataset, Path: path, Cause: cause}
	}
	return err
}

// Ensure mounts a dataset if it should be mounted and is not, its ancestors first, and returns it as it then is.
func (m *Mounter) Ensure(ctx context.Context, d *zfs.Dataset) (*zfs.Dataset, error) {
	if !needsMount(d) {
		return d, nil
	}
	if err := m.EnsureAncestors(ctx, d.Name, d.Mountpoint); err != nil {
		return d, err
	}
	if err := m.mount(ctx, d); err != nil {
		return d, err
	}
	return m.catalog.Again(ctx, d)
}

// EnsureAncestors mounts the ancestors of a dataset that its mountpoint lies in, which could not be mounted over it later.
func (m *Mounter) EnsureAncestors(ctx context.Context, name, mountpoint string) error {
	for _, ancestor := range zfs.Ancestors(name) {
		d, err := m.catalog.Get(ctx, ancestor)
		if err != nil {
			return err
		}
		if d != nil && needsMount(d) && within(mountpoint, []string{d.Mountpoint}) {
			if _, err := m.Ensure(ctx, d); err != nil {
				return err
			}
		}
	}
	return nil
}

// MountAll mounts what can be mounted in these pools, outer directories first. One failure does not stop the rest.
func (m *Mounter) MountAll(ctx context.Context, pools ...string) error {
	var todo []*zfs.Dataset
	var errs []error
	for _, pool := range pools {
		datasets, err := m.catalog.List(ctx, pool)
		errs = append(errs, err)
		todo = append(todo, slices.DeleteFunc(datasets, func(d *zfs.Dataset) bool { return !needsMount(d) })...)
	}
	slices.SortStableFunc(todo, func(a, b *zfs.Dataset) int { return strings.Compare(a.Mountpoint, b.Mountpoint) })
	for _, d := range todo {
		// What waits for a key is mounted when that is loaded.
		if m.checkNotInLocked(d.Name, d.Mountpoint) == nil {
			errs = append(errs, m.mount(ctx, d))
		}
	}
	// One read of each pool is cheaper than one of each dataset.
	for _, pool := range pools {
		m.catalog.Forget(pool)
	}
	return errors.Join(errs...)
}

func needsMount(d *zfs.Dataset) bool { return d.Mountable() && !d.Mounted && !d.Locked }

func (m *Mounter) mount(ctx context.Context, d *zfs.Dataset) error {
	m.mounting.Lock(d.Name)
	defer func() { _ = m.mounting.Unlock(d.Name) }()

	if err := m.checkNotInLocked(d.Name, d.Mountpoint); err != nil {
		return err
	}
	if err := cmp.Or(check(d.Name, d.Mountpoint, true), m.checkCanBeMade(d.Name, d.Mountpoint)); err != nil {
		// The obstacle may be the dataset itself, mounted since it was read.
		if IsMounted(d.Name) {
			return nil
		}
		return err
	}
	return m.zfs.Mount(ctx, d.Name)
}

// checkCanBeMade refuses a mountpoint whose directory ZFS would have to make in a read-only filesystem.
func (m *Mounter) checkCanBeMade(dataset, mountpoint string) error {
	if _, err := os.Lstat(mountpoint); !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if outer := m.ReadOnlyAround(mountpoint); outer != nil {
		return &Error{Dataset: dataset, Path: mountpoint, Cause: fmt.Sprintf("its directory cannot be made, since %s has %s", outer.Name, outer.Setting("readonly"))}
	}
	return nil
}

// ReadOnlyAround returns the mounted filesystem that a path lies in, if that is read-only.
func (m *Mounter) ReadOnlyAround(path string) *zfs.Dataset {
	nearest := Around(m.catalog.FindAll(func(d *zfs.Dataset) bool { return Inside(path, d.Mountpoint) }), path)
	if nearest == nil || nearest.Setting("readonly").Value != "on" {
		return nil
	}
	return nearest
}

// IsMounted reports whether the dataset is seen to be mounted at this moment.
func IsMounted(dataset string) bool {
	mounts, _ := mountinfo.GetMounts(mountsOf(dataset))
	return len(mounts) > 0
}

func mountsOf(dataset string) mountinfo.FilterFunc {
	return func(m *mountinfo.Info) (skip, stop bool) { return m.FSType != "zfs" || m.Source != dataset, false }
}

// Around returns the one of the datasets whose mounted filesystem holds the directory at a path, or nil.
func Around(datasets []*zfs.Dataset, path string) (nearest *zfs.Dataset) {
	for _, d := range datasets {
		if d.Mounted && Inside(path, d.Mountpoint) && (nearest == nil || len(d.Mountpoint) > len(nearest.Mountpoint)) {
			nearest = d
		}
	}
	return nearest
}
