package storage

import (
	"context"
	"errors"
	"slices"

	"github.com/zfs-operator/zfs-operator/internal/serve/iscsi"
	"github.com/zfs-operator/zfs-operator/internal/serve/nfs"
	"github.com/zfs-operator/zfs-operator/internal/serve/nvme"
	"github.com/zfs-operator/zfs-operator/internal/serve/smb"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// Offers are all that the node serves from one pool.
type Offers struct {
	Shares     []nfs.Export
	SMBShares  []smb.Share
	Targets    []iscsi.Target
	Subsystems []nvme.Subsystem
}

// OffersOf returns what is on record for a pool, which need not be imported.
func (n *Node) OffersOf(pool string) (Offers, error) {
	shares, nfsErr := n.NFS.List()
	targets, iscsiErr := n.ISCSI.List()
	subsystems, nvmeErr := n.NVMe.List()
	return Offers{
		Shares:     slices.DeleteFunc(shares, func(e nfs.Export) bool { return zfs.PoolOf(e.Dataset) != pool }),
		SMBShares:  slices.DeleteFunc(n.SMB.Shares(), func(s smb.Share) bool { return zfs.PoolOf(s.Dataset) != pool }),
		Targets:    slices.DeleteFunc(targets, func(t iscsi.Target) bool { return zfs.PoolOf(t.Dataset) != pool }),
		Subsystems: slices.DeleteFunc(subsystems, func(s nvme.Subsystem) bool { return zfs.PoolOf(s.Dataset) != pool }),
	}, errors.Join(nfsErr, iscsiErr, nvmeErr)
}

// Session is an initiator that is logged in to an owner's target or subsystem.
type Session struct{ Owner, Initiator string }

// Sessions lists who is connected. NFS and SMB do not tell.
func (n *Node) Sessions(offers Offers) (sessions []Session, err error) {
	add := func(owner string, connected func(string) ([]string, error)) {
		initiators, listErr := connected(owner)
		for _, initiator := range initiators {
			sessions = append(sessions, Session{owner, initiator})
		}
		err = errors.Join(err, listErr)
	}
	for _, target := range offers.Targets {
		add(target.Owner, n.ISCSI.Connected)
	}
	for _, subsystem := range offers.Subsystems {
		add(subsystem.Owner, n.NVMe.Connected)
	}
	return sessions, err
}

// Withdraw stops serving the offers.
func (n *Node) Withdraw(ctx context.Context, offers Offers) (err error) {
	for _, share := range offers.Shares {
		err = errors.Join(err, n.NFS.Withdraw(ctx, share.Owner))
	}
	for _, share := range offers.SMBShares {
		err = errors.Join(err, n.SMB.Withdraw(ctx, share.Owner))
	}
	for _, target := range offers.Targets {
		err = errors.Join(err, n.ISCSI.Withdraw(ctx, target.Owner))
	}
	for _, subsystem := range offers.Subsystems {
		err = errors.Join(err, n.NVMe.Withdraw(ctx, subsystem.Owner))
	}
	return err
}

// Offer serves again what was withdrawn, but for SMB, whose passwords only a Dataset's pass has. One failure does not stop the rest.
func (n *Node) Offer(ctx context.Context, offers Offers) (err error) {
	for _, share := range offers.Shares {
		err = errors.Join(err, n.NFS.Serve(ctx, share))
	}
	for _, target := range offers.Targets {
		err = errors.Join(err, n.ISCSI.Serve(ctx, target))
	}
	for _, subsystem := range offers.Subsystems {
		err = errors.Join(err, n.NVMe.Serve(ctx, subsystem))
	}
	return err
}

// Unshare withdraws an owner's NFS and SMB shares.
func (n *Node) Unshare(ctx context.Context, owner string) error {
	return errors.Join(n.NFS.Withdraw(ctx, owner), n.SMB.Withdraw(ctx, owner))
}
