package ztask

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

func (p *pass) clear(ctx context.Context) (string, error) {
	if err := p.findPool(ctx, p.obj.Spec.Pool); err != nil {
		return "", err
	}
	if errors.Is(p.Pool.Check(), zfs.ErrSuspended) {
		return p.revive(ctx)
	}
	return onPool((*pass).clearErrors)(p, ctx)
}

func (p *pass) clearErrors(ctx context.Context, pool *zfs.Pool) (string, error) {
	guid, what := "", "pool "+p.name
	if p.obj.Spec.Disk != "" {
		m, err := p.findMember(ctx, pool)
		if m.leaf == nil {
			return "", cmp.Or(err, p.hasLeft())
		}
		guid, what = m.leaf.GUID, m.leaf.Label()
	}
	if err := p.begin(); err != nil {
		return "", err
	}
	return "cleared the errors of " + what, p.Pool.Clear(ctx, guid)
}

// revive takes no lock, since a pass that is stuck on the pool may hold it.
func (p *pass) revive(ctx context.Context) (string, error) {
	if p.obj.Spec.Disk != "" {
		return "", refuse("pool %s is suspended, and is cleared as a whole: leave out spec.disk", p.name)
	}
	if err := p.awaitDisks(ctx); err != nil {
		return "", err
	}
	if err := p.begin(); err != nil {
		return "", err
	}
	err := p.Pool.Clear(ctx, "")
	if errors.Is(p.Pool.Check(), zfs.ErrSuspended) {
		return "", fail(v1alpha1.ReasonPoolSuspended, "%v", errors.Join(
			fmt.Errorf("pool %s is still suspended: reconnect all its disks, or reboot the node", p.name), err))
	}
	return fmt.Sprintf("pool %s works again", p.name), err
}

// awaitDisks holds the command back while it is sure to fail, and might hang: while a vdev has none of its disks.
func (p *pass) awaitDisks(ctx context.Context) error {
	inv, err := p.Node.Disks.Scan(ctx)
	if err != nil {
		return err
	}
	for _, vdev := range p.zpool.Status.Vdevs {
		var gone []string
		for _, member := range vdev.Disks {
			// One without a serial may be a file, which no inventory has.
			if _, _, err := inv.Find(member.ID); err != nil && member.Serial != "" {
				gone = append(gone, member.Serial)
			}
		}
		if len(gone) == len(vdev.Disks) && vdev.Role != "cache" && vdev.Role != "spare" && vdev.Role != "log" {
			return outcome.Stall(v1alpha1.ReasonPoolSuspended, "reconnect these disks, and this goes on: "+abridge(gone)).After(base.HostRecheck)
		}
	}
	return nil
}
