package node

import (
	"context"
	"errors"
	"fmt"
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
// A damaged record is an error until its owner has written it again, since it may be of any pool.
func (n *Node) OffersOf(pool string) (Offers, error) {
	shares, nfsErr := n.NFS.List()
	targets, iscsiErr := n.ISCSI.List()
	subsystems, nvmeErr := n.NVMe.List()
	all := Offers{shares, n.SMB.Shares(), targets, subsystems}
	return all.matching(func(dataset string) bool { return zfs.PoolOf(dataset) == pool }), errors.Join(nfsErr, iscsiErr, nvmeErr)
}

// Session is an initiator that is logged in to an owner's target or subsystem.
type Session struct{ Owner, Initiator string }

// Sessions lists who is connected to the targets.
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

// Of returns the offers of these datasets.
func (o Offers) Of(datasets ...string) Offers {
	return o.matching(func(name string) bool { return slices.Contains(datasets, name) })
}

func (o Offers) matching(match func(dataset string) bool) Offers {
	return Offers{
		Shares:     slices.DeleteFunc(slices.Clone(o.Shares), func(e nfs.Export) bool { return !match(e.Dataset) }),
		SMBShares:  slices.DeleteFunc(slices.Clone(o.SMBShares), func(s smb.Share) bool { return !match(s.Dataset) }),
		Targets:    slices.DeleteFunc(slices.Clone(o.Targets), func(t iscsi.Target) bool { return !match(t.Dataset) }),
		Subsystems: slices.DeleteFunc(slices.Clone(o.Subsystems), func(s nvme.Subsystem) bool { return !match(s.Dataset) }),
	}
}

// Empty reports whether nothing is served.
func (o Offers) Empty() bool {
	return len(o.Shares)+len(o.SMBShares)+len(o.Targets)+len(o.Subsystems) == 0
}

// ShareClients describes the clients of the shares that the servers know of: of NFSv4 those with an open file, and all of SMB.
func (n *Node) ShareClients(ctx context.Context, offers Offers) (clients []string, err error) {
	add := func(machines []string, listErr error, protocol, dataset string) {
		for _, machine := range machines {
			clients = append(clients, fmt.Sprintf("%s (%s, %s)", machine, protocol, dataset))
		}
		err = errors.Join(err, listErr)
	}
	for _, share := range offers.Shares {
		machines, listErr := n.NFS.Connected(ctx, share)
		add(machines, listErr, "NFS", share.Dataset)
	}
	for _, share := range offers.SMBShares {
		machines, listErr := n.SMB.Connected(ctx, share)
		add(machines, listErr, "SMB", share.Dataset)
	}
	return slices.Compact(slices.Sorted(slices.Values(clients))), err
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
