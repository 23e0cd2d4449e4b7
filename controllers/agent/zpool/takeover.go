package zpool

import (
	"context"
	"fmt"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/node/pool"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// takeOver marks a pool as this object's if spec.import names it and no other ZPool has it. Nothing else about the pool changes.
func (p *pass) takeOver(ctx context.Context, guid string) (*zfs.Dataset, error) {
	root, err := p.Pool.ReadExisting(ctx, p.name)
	if err != nil || (pool.Identity{Owner: p.owner}).Owns(root) {
		return root, err
	}
	if p.obj.ImportGUID() != guid {
		return nil, notOurs(p.name, guid, root.Owner())
	}
	if name, ok := root.Owner().Pool(); ok {
		if other, err := base.Lookup[v1alpha1.ZPool](ctx, p.Live, name); err != nil {
			return nil, err
		} else if other != nil && (other.Status.GUID == "" || other.Status.GUID == guid) {
			return nil, outcome.Stall(v1alpha1.ReasonConflict, fmt.Sprintf(
				"the pool %s belongs to ZPool %s: use that object, or delete it first", p.name, name)).After(base.HostRecheck)
		}
	}
	if err := p.checkEncrypted(root); err != nil {
		return nil, err
	}
	if v1alpha1.IsPaused(p.obj) {
		return nil, outcome.Paused("the pool is not taken over")
	}
	return p.Pool.SetProperties(ctx, root, zfs.Properties{zfs.MarkObject: string(p.owner)})
}

func notOurs(name, guid string, owner zfs.Owner) error {
	if owner != "" {
		return outcome.Stall(v1alpha1.ReasonConflict, fmt.Sprintf(
			"the pool %s on this node belongs to %s: use that object, choose another spec.poolName, or take the pool over with spec.import.guid: %q", name, owner, guid))
	}
	return outcome.Stall(v1alpha1.ReasonNotOwned, fmt.Sprintf(
		"this node already has a pool %s that the operator did not make, and it is left alone: choose another name, or take it over with spec.import.guid: %q", name, guid))
}
