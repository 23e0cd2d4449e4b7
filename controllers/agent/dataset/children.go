package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/internal/host"
	"github.com/zfs-operator/zfs-operator/internal/node"
	"github.com/zfs-operator/zfs-operator/internal/serve/nfs"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
	"github.com/zfs-operator/zfs-operator/internal/zfs/mounts"
)

// childMounts is what is, or would be, mounted inside a filesystem.
type childMounts struct {
	top *zfs.Dataset
	// inside has all of it, and eligible the children that a share with children: true shows. Outer ones come first.
	inside, eligible []*zfs.Dataset
}

// childMountsOf returns an empty nest for a filesystem that has no clients.
func (p *pass) childMountsOf(ctx context.Context, d *zfs.Dataset) (childMounts, error) {
	n := childMounts{top: d}
	if !p.hasClients() || !d.Mounted || !path.IsAbs(d.Mountpoint) {
		return n, nil
	}
	n.inside = slices.DeleteFunc(p.Node.Pools.WithMountpointInside(d.Mountpoint), func(c *zfs.Dataset) bool { return c.CanMount == "off" })
	slices.SortFunc(n.inside, func(a, b *zfs.Dataset) int { return strings.Compare(a.Mountpoint, b.Mountpoint) })
	for _, c := range n.inside {
		if !c.Mounted || !mounts.Inside(c.Name, d.Name) || !n.isShown(n.around(c), n.eligible) {
			continue
		}
		private, err := p.staysHidden(ctx, c, d)
		if err != nil {
			return childMounts{top: d, inside: n.inside}, err
		}
		if !private {
			n.eligible = append(n.eligible, c)
		}
	}
	return n, nil
}

// staysHidden reports whether a child is a claim's volume, has a share or a key of its own, or is on its way out.
func (p *pass) staysHidden(ctx context.Context, child, top *zfs.Dataset) (bool, error) {
	sharedByZFS := cmp.Or(child.Local["sharenfs"], "off") != "off" || cmp.Or(child.Local["sharesmb"], "off") != "off"
	if child.Local[zfs.MarkVolume] != "" || child.EncryptionRoot != top.EncryptionRoot || sharedByZFS {
		return true, nil
	}
	name, owned := child.Owner().Dataset()
	if !owned {
		return false, nil
	}
	obj, err := base.Lookup[v1alpha1.Dataset](ctx, p.Client, name)
	return obj != nil && (obj.Spec.NFS != nil || obj.Spec.SMB != nil || obj.DeletionTimestamp != nil), err
}

// around returns the filesystem that has the directory on which c is mounted.
func (n childMounts) around(c *zfs.Dataset) *zfs.Dataset {
	return cmp.Or(mounts.Enclosing(n.inside, c.Mountpoint), n.top)
}

func (n childMounts) isShown(d *zfs.Dataset, shown []*zfs.Dataset) bool {
	return d == n.top || slices.Contains(shown, d)
}

// shown returns the children that a share with this setting shows.
func (n childMounts) shown(children bool) []*zfs.Dataset {
	if !children {
		return nil
	}
	return n.eligible
}

// seal keeps clients from writing into the directories beneath the mountpoints, where their files would be hidden.
// It frees those that it no longer needs, which ZFS could not remove.
func (p *pass) seal(n childMounts) error {
	wanted := node.Seals{}
	for _, c := range n.inside {
		if outer := n.around(c); n.isShown(outer, n.shown(p.obj.ShowsChildren())) {
			wanted[outer.Mountpoint] = append(wanted[outer.Mountpoint], c.Mountpoint)
		}
	}
	return p.Node.Seal(p.obj.Name, wanted)
}

// exportChildren gives each child that the share shows an export with the share's clients, and withdraws the others.
func (p *pass) exportChildren(ctx context.Context, n childMounts, share nfs.Export) error {
	var wanted []string
	var errs []error
	for _, c := range n.shown(p.showsChildrenByNFS()) {
		child := nfs.Export{Owner: nfs.ChildOwner(p.obj.Name, c.GUID), Dataset: c.Name, Path: c.Mountpoint, FSID: derivedFSID(share.FSID, c.GUID)}
		for _, client := range share.Clients {
			client.FSID = derivedFSID(cmp.Or(client.FSID, share.FSID), c.GUID)
			child.Clients = append(child.Clients, client)
		}
		if p.obj.Spec.NFS != nil && !p.obj.Spec.NFS.Children {
			// Only the pods are to see it, by the setting of the SMB share.
			child.Clients = slices.DeleteFunc(child.Clients, func(c nfs.Client) bool { return !p.isAttached(c.Network) })
		}
		wanted = append(wanted, child.Owner)
		if err := p.Node.NFS.Serve(ctx, child); err != nil {
			errs = append(errs, fmt.Errorf("the child %s is not shown: %w", c.Name, err), p.Node.NFS.Restrict(ctx, child.Owner, child.Clients))
		}
	}
	exports, err := p.Node.NFS.List()
	for _, e := range exports {
		if e.IsChild() && e.PartOf(p.obj.Name) && !slices.Contains(wanted, e.Owner) {
			errs = append(errs, p.Node.NFS.Withdraw(ctx, e.Owner))
		}
	}
	return errors.Join(append(errs, host.IgnoreDamaged(err))...)
}

func (p *pass) showsChildrenByNFS() bool {
	return (p.obj.Spec.NFS != nil && p.obj.Spec.NFS.Children) || (p.obj.ShowsChildren() && slices.ContainsFunc(p.attachments, overNFS))
}

func (p *pass) isAttached(network netip.Prefix) bool {
	return network.IsSingleIP() && slices.ContainsFunc(p.attachments, func(t base.Attachment) bool {
		return !t.Detaching() && slices.Contains(t.Addresses, network.Addr())
	})
}
