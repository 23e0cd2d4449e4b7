package node

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/zfs-operator/zfs-operator/internal/csi/attach"
	"github.com/zfs-operator/zfs-operator/internal/csi/node/block"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// localZvols is the initiator for zvols of this node's own pools, which need no connection.
type localZvols struct{}

func (z localZvols) Connect(ctx context.Context, a attach.Access) (block.Device, error) {
	if err := zfs.WaitForDevice(ctx, a.ZFSName, 30*time.Second); err != nil {
		return block.Device{}, err
	}
	return z.Find(a)
}

func (localZvols) Find(a attach.Access) (block.Device, error) {
	path, err := filepath.EvalSymlinks(zfs.DevicePath(a.ZFSName))
	if err != nil {
		return block.Device{}, fmt.Errorf("%w: %w", block.ErrNoDevice, err)
	}
	return block.Lookup("/sys", filepath.Base(path))
}

func (localZvols) Link(attach.Access) block.Link                   { return block.Up }
func (localZvols) Rescan(attach.Access) error                      { return nil }
func (localZvols) Disconnect(context.Context, attach.Access) error { return nil }
