package mounts

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// LockedError is a mountpoint inside that of a locked filesystem.
type LockedError struct {
	Dataset, Path string
	// Root is the encryption root whose key is wanted.
	Root string
}

func (e *LockedError) Error() string {
	return fmt.Sprintf("%s is mounted at %s once the key of %s is loaded, whose data holds that directory", e.Dataset, e.Path, e.Root)
}

// checkNotInLocked keeps the bare mountpoint of a locked filesystem empty: a mount inside it would keep that from being mounted.
func (m *Mounter) checkNotInLocked(dataset, path string) error {
	outer := m.catalog.Find(func(d *zfs.Dataset) bool {
		return d.Locked && d.Mountable() && strings.HasPrefix(path, d.Mountpoint+"/")
	})
	if outer != nil {
		return &LockedError{Dataset: dataset, Path: path, Root: outer.EncryptionRoot}
	}
	return nil
}

// MountUnlocked mounts what waited for the key of this root, outer directories first. One failure does not stop the rest.
// It leaves the catalog to be refreshed.
func (m *Mounter) MountUnlocked(ctx context.Context, root *zfs.Dataset) error {
	if err := m.EnsureAncestors(ctx, root.Name, root.Mountpoint); err != nil {
		return err
	}
	datasets, err := m.catalog.List(ctx, zfs.PoolOf(root.Name))
	errs := []error{err}
	slices.SortStableFunc(datasets, func(a, b *zfs.Dataset) int { return strings.Compare(a.Mountpoint, b.Mountpoint) })
	var freed []string
	for _, d := range datasets {
		inFreed := within(d.Mountpoint, freed)
		if !needsMount(d) || (d.EncryptionRoot != root.Name && !inFreed) {
			continue
		}
		if !inFreed {
			freed = append(freed, d.Mountpoint)
		}
		errs = append(errs, m.mount(ctx, d))
	}
	return errors.Join(errs...)
}
