package node

import (
	"context"
	"net/netip"
	"time"

	"github.com/zfs-operator/zfs-operator/internal/serve"
	"github.com/zfs-operator/zfs-operator/internal/serve/iscsi"
	"github.com/zfs-operator/zfs-operator/internal/serve/nfs"
	"github.com/zfs-operator/zfs-operator/internal/serve/nvme"
	"github.com/zfs-operator/zfs-operator/internal/serve/smb"
)

// NFS is the node's NFS server.
type NFS interface {
	serve.Server[nfs.Export]
	Saved(owner string) (*nfs.Export, error)
	Restrict(ctx context.Context, owner string, allowed []nfs.Client) error
	Sideline(ctx context.Context, owner string) error
	ReplacesGroups(ctx context.Context, uid uint32) (bool, error)
	Confine(ctx context.Context, addresses []netip.Addr) (theirs string, _ error)
	Release(ctx context.Context) (wait time.Duration, _ error)
	Restore(ctx context.Context) error
}

// SMB is the node's Samba.
type SMB interface {
	serve.Server[smb.Share]
	Restrict(ctx context.Context, owner string, allow func(name string) (admitted, readOnly bool)) error
	Release(ctx context.Context, datasets []string) error
	CanConfine(ctx context.Context) (bool, error)
	SetVersions(share smb.Share, versions []smb.Version) error
	Restore(ctx context.Context) error
}

// TargetServer is a server of zvols.
type TargetServer[T serve.Export] interface {
	serve.Server[T]
	// Saved returns the owner's target, or nil.
	Saved(owner string) (*T, error)
	// Drop cuts initiators off. Unlike Serve, it needs no zvol.
	Drop(ctx context.Context, owner string, initiators []string) error
}

// ISCSI is the node's iSCSI server.
type ISCSI = TargetServer[iscsi.Target]

// NVMe is the node's NVMe/TCP server.
type NVMe interface {
	TargetServer[nvme.Subsystem]
	FreePort(ctx context.Context, owner string, avoid []uint16) (uint16, error)
}
