package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/internal/csi/attach"
	"github.com/zfs-operator/zfs-operator/internal/serve/nfs"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
	"github.com/zfs-operator/zfs-operator/internal/zfs/mounts"
)

// unmountRecheck is how soon to look again at a direct mount that is still there.
const unmountRecheck = 3 * time.Second

func overNFS(t base.Attachment) bool { return t.Via == v1alpha1.NFS }

// wantsNFS reports whether anybody is to be admitted, or the spec asks for a share that admits nobody.
func (p *pass) wantsNFS() bool {
	return p.obj.Spec.NFS != nil || slices.ContainsFunc(p.attachments, func(t base.Attachment) bool { return overNFS(t) && !t.Detaching() })
}

// attachedClients adds the attached nodes to the spec's clients. A node's root is not squashed, since its kubelet needs that.
//
// A node that only its attachment admits gets an fsid of its own, so that its file handles, and the writes that it has
// queued, are worthless once the attachment is over. Its fsid then stays, whatever becomes of the spec's clients.
func (p *pass) attachedClients(listed []nfs.Client, fsid string, saved *nfs.Export) []nfs.Client {
	var nodes []nfs.Client
	for _, t := range p.attachments {
		if !overNFS(t) || t.Detaching() {
			continue
		}
		for _, address := range t.Addresses {
			node := nfs.Client{Network: netip.PrefixFrom(address, address.BitLen()), ReadOnly: t.ReadOnly}
			if at := slices.IndexFunc(nodes, func(c nfs.Client) bool { return c.Network == node.Network }); at >= 0 {
				nodes[at].ReadOnly = nodes[at].ReadOnly && t.ReadOnly
				continue
			}
			rule, covered := nfs.Match(listed, node.Network)
			if covered {
				node.ReadOnly, node.Insecure = node.ReadOnly && rule.ReadOnly, rule.Insecure
			} else {
				node.FSID = derivedFSID(fsid, t.ID())
			}
			if saved != nil && (covered || t.Access().ID == t.ID()) {
				if present, admitted := nfs.Match(saved.Clients, node.Network); admitted {
					node.FSID = cmp.Or(present.FSID, saved.FSID)
				}
			}
			nodes = append(nodes, node)
		}
	}
	return append(nodes, slices.DeleteFunc(slices.Clone(listed), func(c nfs.Client) bool {
		return slices.ContainsFunc(nodes, func(node nfs.Client) bool { return node.Network == c.Network })
	})...)
}

func derivedFSID(fsid, id string) string {
	return uuid.NewSHA1(uuid.NameSpaceOID, []byte(fsid+id)).String()
}

// updateAttachments tells each attachment how the pass went. d is the dataset if it is mounted and shared as they need, or else nil.
func (p *pass) updateAttachments(ctx context.Context, d *zfs.Dataset, cause error) error {
	if errors.Is(cause, zfs.ErrChanging) {
		return nil
	}
	var errs []error
	for _, t := range p.attachments {
		access, waitFor := attach.Access{}, cause
		switch {
		case t.Detaching():
			waitFor = p.stillAdmitted(t, d, cause)
		case d != nil:
			access, waitFor = p.access(ctx, t, d)
		}
		if waitFor != nil {
			errs = append(errs, p.SetAttachmentError(ctx, []base.Attachment{t}, waitFor))
		} else if t.Detaching() || d != nil {
			errs = append(errs, p.CompleteAttachment(ctx, t, access))
		}
	}
	return errors.Join(errs...)
}

func (p *pass) access(ctx context.Context, t base.Attachment, d *zfs.Dataset) (access attach.Access, err error) {
	access = attach.Access{ZFSName: d.Name, GUID: d.GUID, Volume: d.Volume, Path: p.obj.Status.Mountpoint + p.obj.Status.Device}
	access.Static = p.obj.Spec.Claim == nil
	if access.Path == "" || d.Mountpoint == "legacy" {
		if d.Volume {
			return access, fmt.Errorf("%s has no device, with %s: name volmode in the Dataset's spec.properties", d.Name, d.Setting("volmode"))
		}
		return access, fmt.Errorf("%s is not mounted, with %s and %s: name those in the Dataset's spec.properties", d.Name, d.Setting("mountpoint"), d.Setting("canmount"))
	}
	if overNFS(t) {
		access.Servers, _, err = p.Addresses(ctx)
	}
	return access, err
}

// stillAdmitted returns nil once a leaving node is known to be cut off.
func (p *pass) stillAdmitted(t base.Attachment, d *zfs.Dataset, cause error) error {
	if overNFS(t) {
		saved, err := p.Node.NFS.Saved(p.obj.Name)
		if err != nil || saved == nil || d != nil || p.restricted {
			return err
		}
		return fmt.Errorf("the node cannot be dropped from the share of Dataset %s: %w", p.obj.Name, cause)
	}
	where, err := mounts.InUseAt(p.name, p.obj.Status.Mountpoint)
	if where != "" {
		p.Recheck = unmountRecheck
		return fmt.Errorf("the volume is still mounted at %s on %s", where, t.NodeName())
	}
	return err
}

// releaseOrphans ends the attachments of a Dataset whose object is gone, and which is no longer shared.
func (r *reconciler) releaseOrphans(ctx context.Context, name string) error {
	attachments, err := r.Attachments(ctx, name, v1alpha1.Local, v1alpha1.NFS)
	if err != nil || len(attachments) == 0 {
		return err
	}
	if live, err := base.Lookup[v1alpha1.Dataset](ctx, r.Live, name); live != nil || err != nil {
		return err
	}
	saved, err := r.Node.NFS.Saved(name)
	if err != nil {
		return err
	}
	for _, t := range attachments {
		if !t.Detaching() {
			continue
		}
		where, useErr := mounts.InUseAt(t.Access().ZFSName, t.Access().Path)
		if useErr != nil || (overNFS(t) && saved != nil) || (!overNFS(t) && where != "") {
			err = errors.Join(err, useErr, fmt.Errorf("node %s may still use the deleted Dataset %s", t.NodeName(), name))
		} else {
			err = errors.Join(err, r.CompleteAttachment(ctx, t, attach.Access{}))
		}
	}
	return err
}
