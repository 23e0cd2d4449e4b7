package zpool

import (
	"cmp"
	"context"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/keys"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// checkEncrypted keeps a pool that is not encrypted as the spec asks from being taken up. After a mere edit it stays Ready.
func (p *pass) checkEncrypted(root *zfs.Dataset) error {
	if p.obj.Status.GUID != "" {
		return nil
	}
	return keys.CheckRoot(p.obj, root)
}

// reconcileKey unlocks the pool, rotates its key, and returns what needs approval. A pool that stays locked is not Ready,
// so that nothing is placed or served on it. Its disks are looked after all the same.
func (p *pass) reconcileKey(ctx context.Context, root *zfs.Dataset) ([]base.PlanStep, error) {
	steps, err := keys.Reconcile(ctx, p.Pass, p.obj, root)
	if p.obj.Status.Encryption.Key == v1alpha1.KeyLocked {
		p.Usable = false
		err = cmp.Or(err, zfs.ErrChanging)
	}
	return steps, err
}

// unlessRekeying drops the warning that asks for an approval once that is given, so that the status tells how the step fares.
func (p *pass) unlessRekeying(steps []base.PlanStep, keyErr error) error {
	if plan := p.obj.Status.Plan; len(steps) > 0 && plan != nil && plan.ID == "" {
		return nil
	}
	return keyErr
}
