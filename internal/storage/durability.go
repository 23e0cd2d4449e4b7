package storage

import (
	"context"

	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

const syncProperty = "sync"

// SyncIsChosen reports whether somebody has set the sync property of a dataset, or of one above it.
//
// Until then, writes by iSCSI, NVMe/TCP and SMB are on disk before they are answered. Their clients outlive a crash of
// the server and connect again, so a later sync would succeed without the writes that were only in its memory.
func (n *Node) SyncIsChosen(ctx context.Context, d *zfs.Dataset) (bool, error) {
	if d.Local[syncProperty] != "" {
		return true, nil
	}
	for _, name := range zfs.Ancestors(d.Name) {
		above, err := n.Catalog.Get(ctx, name)
		if err != nil {
			return false, err
		}
		if above != nil && above.Local[syncProperty] != "" {
			return true, nil
		}
	}
	return false, nil
}

// WriteThrough gives a zvol sync=always, unless its sync is chosen. Neither of the kernel's targets can turn off a device's cache.
func (n *Node) WriteThrough(ctx context.Context, zvol *zfs.Dataset) error {
	if chosen, err := n.SyncIsChosen(ctx, zvol); chosen || err != nil {
		return err
	}
	_, err := n.Mark(ctx, zvol, zfs.Properties{syncProperty: "always"})
	return err
}
