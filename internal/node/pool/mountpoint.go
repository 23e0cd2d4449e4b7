package pool

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zfs-operator/zfs-operator/internal/zfs"
	"github.com/zfs-operator/zfs-operator/internal/zfs/mounts"
)

// Mountpoint returns where a filesystem with these properties of its own would be mounted.
func (p *Pool) Mountpoint(ctx context.Context, name string, own zfs.Properties) (string, error) {
	if mountpoint, ok := own[mountpointProperty]; ok {
		return mountpoint, nil
	}
	for _, ancestor := range slices.Backward(zfs.Ancestors(name)) {
		d, err := p.Get(ctx, ancestor)
		if err != nil {
			return "", err
		}
		if d != nil {
			return mounts.Inherited(d.Mountpoint, name[len(ancestor):]), nil
		}
	}
	altRoot, err := p.zfs.AltRoot(ctx, name)
	if errors.Is(err, zfs.ErrNotImported) {
		// It is the root of a pool that is about to be made.
		err = nil
	}
	return path.Join("/", altRoot, name), err
}

// ReserveMountpoint checks the mountpoint of a filesystem that is about to be made with these properties.
func (p *Pool) ReserveMountpoint(ctx context.Context, name string, own zfs.Properties) (release func(), err error) {
	mountpoint, err := p.Mountpoint(ctx, name, own)
	if err != nil {
		return nil, err
	}
	if own["canmount"] == "off" {
		return func() {}, nil
	}
	return p.all.reserve(name, mountpoint)
}

// reserve checks that a dataset may newly take a mountpoint, and keeps others from it until release is called.
func (ps *Pools) reserve(dataset, mountpoint string) (release func(), err error) {
	if !filepath.IsAbs(mountpoint) {
		return func() {}, nil
	}
	if other, taken := ps.reserved.LoadOrStore(mountpoint, dataset); taken {
		return nil, takenBy(other.(string), dataset, mountpoint)
	}
	release = func() { ps.reserved.Delete(mountpoint) }
	other := first(slices.DeleteFunc(ps.WithMountpoint(mountpoint), func(d *zfs.Dataset) bool { return d.CanMount == "off" || d.Name == dataset }))
	if other != nil {
		err = takenBy(strings.TrimSuffix(other.Name+" ("+string(other.Owner())+")", " ()"), dataset, mountpoint)
	} else if err = ps.checkNotInLocked(dataset, mountpoint); err == nil {
		err = ps.checkDirectory(dataset, mountpoint, false)
	}
	if err != nil {
		release()
		return nil, err
	}
	return release, nil
}

func takenBy(other, dataset, mountpoint string) error {
	return &mounts.Error{Dataset: dataset, Path: mountpoint, Cause: "it is the mountpoint of " + other, Taken: true}
}

// checkNotInLocked keeps the bare mountpoint of a locked filesystem empty: a mount inside it would keep that from being mounted.
func (ps *Pools) checkNotInLocked(dataset, path string) error {
	for _, outer := range ps.WithMountpoint(zfs.Ancestors(path)...) {
		if outer.Locked && outer.Mountable() {
			return &mounts.LockedError{Dataset: dataset, Path: path, Root: outer.EncryptionRoot}
		}
	}
	return nil
}

// checkDirectory refuses a mountpoint that would hide something, or that ZFS would have to make in a read-only filesystem.
func (ps *Pools) checkDirectory(dataset, mountpoint string, skeleton bool) error {
	if err := mounts.Check(dataset, mountpoint, skeleton); err != nil {
		return err
	}
	if _, err := os.Lstat(mountpoint); !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if outer := ps.EnclosingReadOnly(mountpoint); outer != nil {
		return &mounts.Error{Dataset: dataset, Path: mountpoint, Cause: fmt.Sprintf("its directory cannot be made, since %s has %s", outer.Name, outer.Setting("readonly"))}
	}
	return nil
}

// EnclosingReadOnly returns the mounted filesystem that a path lies in, if that is read-only.
func (ps *Pools) EnclosingReadOnly(path string) *zfs.Dataset {
	nearest := mounts.Enclosing(ps.WithMountpoint(zfs.Ancestors(path)...), path)
	if nearest == nil || nearest.Setting("readonly").Value != "on" {
		return nil
	}
	return nearest
}
