package dataset

import (
	"context"
	"fmt"

	"github.com/zfs-operator/zfs-operator/internal/serve/nfs"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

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
