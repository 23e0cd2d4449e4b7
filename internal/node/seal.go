package node

import (
	"cmp"
	"errors"
	"slices"

	"github.com/zfs-operator/zfs-operator/internal/host"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
	"github.com/zfs-operator/zfs-operator/internal/zfs/mounts"
)

// Seals are the directories that are kept immutable beneath mounts, by the mountpoint of the filesystem that has them.
type Seals map[string][]string

// Seal makes these an owner's sealed directories, and frees those that it had besides.
func (n *Node) Seal(owner string, wanted Seals) error {
	saved, err := n.Sealed.Get(owner)
	if err = host.IgnoreDamaged(err); err != nil || (saved == nil && len(wanted) == 0) {
		return err
	}
	for mountpoint, dirs := range *cmp.Or(saved, &Seals{}) {
		dirs = slices.DeleteFunc(dirs, func(dir string) bool { return slices.Contains(wanted[mountpoint], dir) })
		// A filesystem that is away, or in a suspended pool, is left as it is.
		works := func(d *zfs.Dataset) bool { return d.Mounted && n.ZFS.Check(zfs.PoolOf(d.Name)) == nil }
		if len(dirs) > 0 && slices.ContainsFunc(n.Pools.WithMountpoint(mountpoint), works) {
			err = errors.Join(err, mounts.Seal(mountpoint, dirs, false))
		}
	}
	for mountpoint, dirs := range wanted {
		err = errors.Join(err, mounts.Seal(mountpoint, dirs, true))
	}
	if len(wanted) == 0 {
		return errors.Join(err, n.Sealed.Delete(owner))
	}
	return errors.Join(err, n.Sealed.Put(owner, wanted))
}
