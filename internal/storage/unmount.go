package storage

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/zfs-operator/zfs-operator/internal/mounts"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// flushPatience covers the flushes of withdrawing one share.
const flushPatience = 2 * time.Second

// PrepareUnmount has the NFS server let go of these datasets, and returns zfs.ErrBusy if it is too early to try.
// ZFS flushes the server's cache around each unmount, also one that fails. A few datasets that keep trying would
// queue flushes faster than the kernel takes them, and so keep each other busy for good.
func (n *Node) PrepareUnmount(ctx context.Context, datasets ...*zfs.Dataset) error {
	if !slices.ContainsFunc(datasets, func(d *zfs.Dataset) bool { return d.Mounted }) {
		return nil
	}
	wait, err := n.NFS.Release(ctx)
	if err != nil || wait == 0 {
		return err
	}
	used := slices.IndexFunc(datasets, mounts.InUse)
	switch {
	case used < 0:
		return nil
	case wait > flushPatience:
		return fmt.Errorf("%s is %w, perhaps only until the NFS server has caught up with the latest changes", datasets[used].Name, zfs.ErrBusy)
	}
	sleep(ctx, wait)
	return ctx.Err()
}
