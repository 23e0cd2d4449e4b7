package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/host"
	"github.com/zfs-operator/zfs-operator/internal/serve/nfs"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

const devicePatience = 10 * time.Second

// serve makes the dataset usable: a zvol has its device, and a filesystem is mounted, owned and shared.
func (p *pass) serve(ctx context.Context, d *zfs.Dataset) (_ *zfs.Dataset, err error) {
	if d.Locked {
		return d, zfs.ErrChanging
	}
	if d.Volume {
		// The node that has formatted it waits for this by itself.
		d, err = p.clearUnformatted(ctx, d)
		if p.noteFailures(err); !d.Hidden {
			if err := p.Node.WaitForDevice(ctx, d.Name, devicePatience); err != nil {
				return d, p.unlessLocked(ctx, d, err)
			}
		}
		p.served, p.Usable = d, true
		return d, nil
	}
	if err := p.dropUnwantedNFS(ctx); err != nil {
		return d, err
	}
	if !d.Mounted && d.Mountable() {
		if err = p.awaitPausedParents(ctx); err == nil {
			d, err = p.Pool.Mount(ctx, d)
			err = p.unlessLocked(ctx, d, err)
		}
	}
	if err != nil {
		p.obj.Status.NFS = nil
		return d, outcome.First(ctx, p.withdrawSMB(ctx), err)
	}
	if err := p.checkShareable(ctx, d); err != nil {
		return d, err
	}
	return d, p.share(ctx, d)
}

// share serves a filesystem. Of its steps, only the shares themselves can withhold it.
func (p *pass) share(ctx context.Context, d *zfs.Dataset) error {
	unlock, err := p.Pool.LockServed(ctx, d.Name)
	if err != nil {
		return err
	}
	defer unlock()
	// These come first, so that no client sees the directory without them.
	children, err := p.childMountsOf(ctx, d)
	p.noteFailures(err, p.seal(children), p.setOwner(ctx, d), p.admitPodUsers(ctx, d))
	smbErr := p.shareBySMB(ctx, children)
	if err = p.shareByNFS(ctx, children); err == nil {
		p.served = d
	}
	// Pods do not need SMB, and a share whose edit has failed is served as it was.
	p.Usable = (err == nil || len(p.obj.Status.NFS) > 0) && (smbErr == nil || p.obj.Spec.SMB == nil || len(p.obj.Status.SMB) > 0)
	return outcome.First(ctx, err, smbErr)
}

// noteFailures notes the failures of steps that are not needed to serve. The status tells the first.
func (p *pass) noteFailures(errs ...error) { p.sideFailures = append(p.sideFailures, errs...) }

func (p *pass) dropUnwantedNFS(ctx context.Context) error {
	if p.wantsNFS() {
		return nil
	}
	p.obj.Status.NFS = nil
	return p.Node.NFS.Withdraw(ctx, p.obj.Name)
}

func (p *pass) withdrawSMB(ctx context.Context) error {
	p.obj.Status.SMB = nil
	return p.Node.SMB.Withdraw(ctx, p.obj.Name)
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
		"only a mounted filesystem can be shared, and this has %s and %s: name those in spec.properties", d.Setting("mountpoint"), d.Setting("canmount")))
}

func (p *pass) shareByNFS(ctx context.Context, n childMounts) error {
	if !p.wantsNFS() {
		return nil
	}
	d, served := n.top, p.obj.Status.NFS
	p.obj.Status.NFS = nil
	clients, err := nfsClients(p.obj.Spec.NFS)
	if err != nil {
		return err
	}
	saved, err := p.Node.NFS.Saved(p.obj.Name)
	if err != nil {
		return err
	}
	// One that follows from the GUID is the same in the next pass, if the pool is too full for the mark.
	fsid := cmp.Or(d.Local[zfs.MarkFSID], derivedFSID("", d.GUID))
	if d.Local[zfs.MarkFSID] == "" {
		_, err := p.Pool.SetProperties(ctx, d, zfs.Properties{zfs.MarkFSID: fsid})
		p.noteFailures(err)
	}
	share := nfs.Export{Owner: p.obj.Name, Dataset: d.Name, Path: d.Mountpoint, FSID: fsid, Clients: p.attachedClients(clients, fsid, saved)}
	if err := p.Node.NFS.Serve(ctx, share); errors.Is(err, host.ErrNoSpace) {
		p.obj.Status.NFS = served
		return err
	} else if err != nil {
		return p.unlessUnmounted(ctx, d, err)
	}
	// NFSv3 works beside somebody's root export, and so does what is already mounted.
	p.noteFailures(p.exportChildren(ctx, n, share), p.Node.NFS.CheckRoot(ctx, share.Clients))
	addresses, _, err := p.Addresses(ctx)
	for _, address := range addresses {
		p.obj.Status.NFS = append(p.obj.Status.NFS, net.JoinHostPort(address, d.Mountpoint))
	}
	return err
}

// unlessUnmounted starts over if the dataset was unmounted or moved since it was read, of which no event tells.
func (p *pass) unlessUnmounted(ctx context.Context, d *zfs.Dataset, err error) error {
	if now, _ := p.Pool.Reload(ctx, d); now.Mounted != d.Mounted || now.Mountpoint != d.Mountpoint {
		return zfs.ErrChanging
	}
	return err
}

// nfsClients returns the entries that are sound, with an error too.
func nfsClients(share *v1alpha1.NFSShare) (clients []nfs.Client, problem error) {
	if share == nil {
		return nil, nil
	}
	for _, c := range share.Clients {
		switch network, err := nfs.ParseNetwork(c.Network); {
		case err != nil:
			problem = outcome.Stall(v1alpha1.ReasonInvalidClient, "spec.nfs.clients: "+err.Error())
		case slices.ContainsFunc(clients, func(earlier nfs.Client) bool { return earlier.Network == network }):
			problem = outcome.Stall(v1alpha1.ReasonInvalidClient, fmt.Sprintf("spec.nfs.clients names %s twice: keep one", network))
		default:
			clients = append(clients, nfs.Client{Network: network, ReadOnly: c.ReadOnly, RootSquash: c.RootSquash == nil || *c.RootSquash, Insecure: c.Insecure})
		}
	}
	return clients, problem
}
