package trash

import (
	"context"
	"maps"

	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// TakeUp gives trash, or a Replication's copy, a new owner and a new name, whose parent must exist.
// The caller goes on with Revive. It can be repeated after a crash at any point.
func (b *Bin) TakeUp(ctx context.Context, d *zfs.Dataset, owner zfs.Properties, name string) (*zfs.Dataset, error) {
	defer b.lock(zfs.PoolOf(name))()
	// A copy is hidden as trash is, so that the rename mounts nothing unchecked, and Revive gives a zvol its device.
	// With the owner's mark it receives nothing more.
	marks := Hidden(d)
	maps.Copy(marks, owner)
	item, isTrash := AsItem(d)
	if marks[zfs.MarkTrashedFrom] = item.From; !isTrash {
		marks[zfs.MarkTrashedFrom] = d.Path()
	}
	if err := b.zfs.Set(ctx, d.Name, marks); err != nil {
		return nil, err
	}
	if !isTrash {
		if err := b.zfs.DropAnyPartial(ctx, d.Name); err != nil {
			return nil, err
		}
	}
	return b.catalog.Rename(ctx, d.Name, name)
}

// Hidden returns the property that keeps a dataset from being mounted, or from having a device.
func Hidden(d *zfs.Dataset) zfs.Properties {
	if d.Volume {
		return zfs.Properties{"volmode": "none"}
	}
	return zfs.Properties{"canmount": "off"}
}
