package dataset

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/serve/nfs"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

const (
	devicePatience = 10 * time.Second
	keyRecheck     = 15 * time.Second
)

// offer makes the dataset usable: a zvol has its device, and a filesystem is mounted, owned and shared.
func (p *pass) offer(ctx context.Context, d *zfs.Dataset) (_ *zfs.Dataset, err error) {
	if d, err = p.watchForKey(ctx, d); err != nil {
		return d, err
	}
	if d.Locked {
		return d, zfs.ErrChanging
	}
	if d.Volume {
		if d, err = p.clearUnformatted(ctx, d); err == nil && !d.Hidden {
			err = p.unlessLocked(ctx, d, p.Node.WaitForDevice(ctx, d.Name, devicePatience))
		}
		if err == nil {
			p.offered, p.Usable = d, true
		}
		return d, err
	}
	if err := p.dropUnwantedNFS(ctx); err != nil {
		return d, err
	}
	if !d.Mounted && d.Mountable() {
		if err = p.awaitPausedParents(ctx); err == nil {
			d, err = p.Node.Mounts.Ensure(ctx, d)
			err = p.unlessLocked(ctx, d, err)
		}
	}
	if err != nil {
		p.obj.Status.NFS, p.obj.Status.SMB = nil, nil
		return d, cmp.Or(p.Node.SMB.Withdraw(ctx, p.obj.Name), err)
	}
	if err := p.checkShareable(ctx, d); err != nil {
		return d, err
	}
	// The owner comes first, so that no client sees the directory without it.
	ownerErr := p.setOwner(ctx, d)
	smbErr := p.shareBySMB(ctx, d)
	d, err = p.shareByNFS(ctx, d)
	if err == nil {
		// Pods do not need SMB.
		p.offered, p.Usable = d, smbErr == nil || p.obj.Spec.SMB == nil || len(p.obj.Status.SMB) > 0
	}
	return d, cmp.Or(err, smbErr, ownerErr)
}

// watchForKey keeps rereading a locked dataset that a pod waits for, because no event tells of zfs load-key.
func (p *pass) watchForKey(ctx context.Context, d *zfs.Dataset) (*zfs.Dataset, error) {
	if !d.Locked {
		return d, nil
	}
	waiting, err := p.Attachments(ctx, p.obj.Name)
	if err != nil || len(waiting) == 0 {
		return d, err
	}
	if d, err = p.Node.Catalog.Again(ctx, d); d.Locked {
		p.Recheck = keyRecheck
	}
	return d, err
}

func (p *pass) dropUnwantedNFS(ctx context.Context) error {
	if p.wantsNFS() {
		return nil
	}
	p.obj.Status.NFS = nil
	return p.Node.NFS.Withdraw(ctx, p.obj.Name)
}

func (p *pass) withdrawShare(ctx context.Context) error {
	p.obj.Status.NFS, p.obj.Status.SMB = nil, nil
	return p.Node.Unshare(ctx, p.obj.Name)
}

func (p *pass) checkShareable(ctx context.Context, d *zfs.Dataset) error {
	if (!p.wantsNFS() && p.obj.Spec.SMB == nil) || (d.Mounted && d.Mountpoint != "legacy") {
		return nil
	}
	// Something else may come to be mounted at the path that it had.
	if err := p.withdrawShare(ctx); err != nil {
		return err
	}
	return outcome.Stall(v1alpha1.ReasonBadMountpoint, fmt.Sprintf(
		"only a mounted filesystem can be shared, and this has mountpoint=%s and canmount=%s: give it a path in the mountpoint property", d.Mountpoint, d.CanMount))
}

func (p *pass) shareByNFS(ctx context.Context, d *zfs.Dataset) (*zfs.Dataset, error) {
	if !p.wantsNFS() {
		return d, nil
	}
	p.obj.Status.NFS = nil
	clients, err := nfsClients(p.obj.Spec.NFS)
	if err != nil {
		return d, err
	}
	if d.Local[zfs.MarkFSID] == "" {
		if d, err = p.Node.Mark(ctx, d, zfs.Properties{zfs.MarkFSID: uuid.NewString()}); err != nil {
			return d, err
		}
	}
	fsid := d.Local[zfs.MarkFSID]
	err = p.Node.NFS.Serve(ctx, nfs.Export{Owner: p.obj.Name, Dataset: d.Name, Path: d.Mountpoint, FSID: fsid, Clients: p.attachedClients(clients, fsid)})
	if err != nil {
		return d, p.unlessUnmounted(ctx, d, err)
	}
	addresses, err := p.Addresses(ctx)
	for _, address := range addresses {
		p.obj.Status.NFS = append(p.obj.Status.NFS, net.JoinHostPort(address, d.Mountpoint))
	}
	return d, err
}

// unlessUnmounted starts over if the dataset was unmounted or moved since it was read, of which no event tells.
func (p *pass) unlessUnmounted(ctx context.Context, d *zfs.Dataset, err error) error {
	if now, _ := p.Node.Catalog.Again(ctx, d); now.Mounted != d.Mounted || now.Mountpoint != d.Mountpoint {
		return zfs.ErrChanging
	}
	return err
}

func nfsClients(share *v1alpha1.NFSShare) ([]nfs.Client, error) {
	if share == nil {
		return nil, nil
	}
	var clients []nfs.Client
	for _, c := range share.Clients {
		network, err := nfs.ParseNetwork(c.Network)
		if err != nil {
			return nil, outcome.Stall(v1alpha1.ReasonInvalidClient, "spec.nfs.clients: "+err.Error())
		}
		if slices.ContainsFunc(clients, func(earlier nfs.Client) bool { return earlier.Network == network }) {
			return nil, outcome.Stall(v1alpha1.ReasonInvalidClient, fmt.Sprintf("spec.nfs.clients names %s twice: keep one", network))
		}
		clients = append(clients, nfs.Client{Network: network, ReadOnly: c.ReadOnly, RootSquash: c.RootSquash == nil || *c.RootSquash})
	}
	return clients, nil
}
