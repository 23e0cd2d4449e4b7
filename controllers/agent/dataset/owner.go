package dataset

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/serve/nfs"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
	"github.com/zfs-operator/zfs-operator/internal/zfs/mounts"
)

const modeBits = 0o7777

// setOwner changes the top directory only.
func (p *pass) setOwner(ctx context.Context, d *zfs.Dataset) error {
	owner := p.obj.Spec.Owner
	if owner == nil || !d.Mounted || d.Mountpoint == "legacy" {
		return nil
	}
	var have unix.Stat_t
	if err := unix.Lstat(d.Mountpoint, &have); err != nil {
		return p.unlessUnmounted(ctx, d, fmt.Errorf("stat %s: %w", d.Mountpoint, err))
	}
	uid, gid, mode := int(have.Uid), int(have.Gid), uint64(have.Mode&modeBits)
	if owner.UID != nil {
		uid = int(*owner.UID)
	}
	if owner.GID != nil {
		gid = int(*owner.GID)
	}
	if owner.Mode != "" {
		mode, _ = strconv.ParseUint(owner.Mode, 8, 12) // the CRD admits only octal modes
	}
	if uid == int(have.Uid) && gid == int(have.Gid) && mode == uint64(have.Mode&modeBits) {
		return nil
	}
	return p.chown(ctx, d, uid, gid, uint32(mode))
}

func (p *pass) chown(ctx context.Context, d *zfs.Dataset, uid, gid int, mode uint32) error {
	if !mounts.IsMounted(d.Name) {
		return p.unlessUnmounted(ctx, d, fmt.Errorf("%s is not mounted", d.Name))
	}
	err := errors.Join(unix.Lchown(d.Mountpoint, uid, gid), unix.Chmod(d.Mountpoint, mode))
	if err == nil {
		return nil
	}
	return errors.Join(err, outcome.Stall(v1alpha1.ReasonFailed, fmt.Sprintf(
		"cannot set the owner and mode of %s, as happens with readonly=on or aclmode=restricted: %q", d.Mountpoint, err)).After(base.HostRecheck))
}

// admitPodUsers lets the pods of an NFS claim use their fsGroup although the server replaces the groups of their user id.
func (p *pass) admitPodUsers(ctx context.Context, d *zfs.Dataset) error {
	for _, t := range p.attachments {
		for _, uid := range t.Users {
			if t.Detaching() || t.ReadOnly || !d.Mounted || nfs.HasGroupRights(d.Mountpoint, uid) {
				continue
			}
			if err := p.admitPodUser(ctx, d, uid); err != nil {
				return fmt.Errorf("pods of user %d may lack the rights of their fsGroup: %w", uid, err)
			}
		}
	}
	return nil
}

func (p *pass) admitPodUser(ctx context.Context, d *zfs.Dataset, uid uint32) error {
	if replaces, err := p.Node.NFS.ReplacesGroups(ctx, uid); !replaces {
		return err
	}
	if d.Local["acltype"] == "" {
		if _, err := p.Pool.SetProperties(ctx, d, zfs.Properties{"acltype": "posix"}); err != nil {
			return err
		}
	}
	return nfs.GiveGroupRights(d.Mountpoint, uid)
}
