package dataset

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent"
	"github.com/zfs-operator/zfs-operator/internal/attach"
	"github.com/zfs-operator/zfs-operator/internal/mounts"
	"github.com/zfs-operator/zfs-operator/internal/serve/nfs"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// unmountRecheck is how soon to look again at a direct mount that is still there.
const unmountRecheck = 3 * time.Second

func overNFS(t agent.Attachment) bool { return t.Via == v1alpha1.NFS }

// wantsNFS reports whether anybody is to be admitted, or the spec asks for a share that admits nobody.
func (p *pass) wantsNFS() bool {
	return p.obj.Spec.NFS != nil || slices.ContainsFunc(p.attachments, func(t agent.Attachment) bool { return overNFS(t) && !t.Leaving() })
}

// attachedClients adds the attached nodes to the spec's clients. Each gets an fsid of its own, so that its
// file handles, and the writes that it has queued, are worthless once the attachment is over.
func (p *pass) attachedClients(listed []nfs.Client, fsid string) []nfs.Client {
	clients := slices.Clone(listed)
	for _, t := range p.attachments {
		if !overNFS(t) || t.Leaving() {
			continue
		}
		for _, address := range t.Addresses {
			// A node that is admitted anyway keeps the rules and handles that it has.
			if !slices.ContainsFunc(clients, func(c nfs.Client) bool { return c.Network.Contains(address) }) {
				clients = append(clients, nfs.Client{
					Network: netip.PrefixFrom(address, address.BitLen()), ReadOnly: t.ReadOnly,
					FSID: uuid.NewSHA1(uuid.NameSpaceOID, []byte(fsid+t.ID())).String(),
				})
			}
		}
	}
	return clients
}

// answer tells each attachment how the pass went. d is the dataset if it is mounted and shared as they need, or else nil.
func (p *pass) answer(ctx context.Context, d *zfs.Dataset, cause error) error {
	if errors.Is(cause, zfs.ErrChanging) {
		return nil
	}
	var errs []error
	for _, t := range p.attachments {
		access, waitFor := attach.Access{}, cause
		switch {
		case t.Leaving():
			waitFor = p.stillAdmitted(t, d, cause)
		case d != nil:
			access, waitFor = p.access(ctx, t, d)
		}
		if waitFor != nil {
			errs = append(errs, p.Delay(ctx, []agent.Attachment{t}, waitFor))
		} else if t.Leaving() || d != nil {
			errs = append(errs, p.Answer(ctx, t, access))
		}
	}
	return errors.Join(errs...)
}

func (p *pass) access(ctx context.Context, t agent.Attachment, d *zfs.Dataset) (access attach.Access, err error) {
	access = attach.Access{ZFSName: d.Name, GUID: d.GUID, Volume: d.Volume, Path: p.obj.Status.Mountpoint + p.obj.Status.Device}
	if access.Path == "" || d.Mountpoint == "legacy" {
		return access, fmt.Errorf("%s is neither mounted nor a device: correct its mountpoint, canmount or volmode", d.Name)
	}
	if overNFS(t) {
		access.Servers, err = p.Addresses(ctx)
	}
	return access, err
}

// stillAdmitted returns nil once a leaving node is known to be cut off.
func (p *pass) stillAdmitted(t agent.Attachment, d *zfs.Dataset, cause error) error {
	if overNFS(t) {
		saved, err := p.Node.NFS.Saved(p.obj.Name)
		if err != nil || saved == nil || d != nil {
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
	if live, err := agent.Lookup[v1alpha1.Dataset](ctx, r.Live, name); live != nil || err != nil {
		return err
	}
	saved, err := r.Node.NFS.Saved(name)
	if err != nil {
		return err
	}
	for _, t := range attachments {
		if !t.Leaving() {
			continue
		}
		where, useErr := mounts.InUseAt(t.Access().ZFSName, t.Access().Path)
		if useErr != nil || (overNFS(t) && saved != nil) || (!overNFS(t) && where != "") {
			err = errors.Join(err, useErr, fmt.Errorf("node %s may still use the deleted Dataset %s", t.NodeName(), name))
		} else {
			err = errors.Join(err, r.Answer(ctx, t, attach.Access{}))
		}
	}
	return err
}
