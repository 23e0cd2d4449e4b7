package pool

import (
	"context"

	"github.com/zfs-operator/zfs-operator/internal/zfs"
	"github.com/zfs-operator/zfs-operator/internal/zfs/props"
)

const syncProperty = "sync"

// SyncIsChosen reports whether the dataset's own spec, or its claim's class, names the sync property.
//
// Until then, writes by iSCSI, NVMe/TCP and SMB are on disk before they are answered. Their clients outlive a crash of
// the server and connect again, so a later sync would succeed without the writes that were only in its memory.
func SyncIsChosen(d *zfs.Dataset) bool { return props.IsManaged(d, syncProperty) }

// WriteThrough gives a zvol sync=always, unless its sync is chosen. Neither of the kernel's targets can turn off a device's cache.
func (p *Pool) WriteThrough(ctx context.Context, zvol *zfs.Dataset) error {
	if SyncIsChosen(zvol) || zvol.Local[syncProperty] == "always" {
		return nil
	}
	// The spec may have named it since the zvol was read.
	zvol, err := p.Reload(ctx, zvol)
	if err != nil || SyncIsChosen(zvol) {
		return err
	}
	_, err = p.SetProperties(ctx, zvol, zfs.Properties{syncProperty: "always"})
	return err
}
