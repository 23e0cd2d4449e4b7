package znode

import (
	"context"
	"maps"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/disks"
	"github.com/zfs-operator/zfs-operator/internal/host"
	"github.com/zfs-operator/zfs-operator/internal/node"
)

const baysKey = "bays"

// namedBays reads the ZNode at each scan, so that no pass depends on the ZNode's own having come first.
type namedBays struct {
	node.Disks
	agent *base.Agent
}

func (d namedBays) Scan(ctx context.Context) (disks.Inventory, error) {
	znode, err := base.Lookup[v1alpha1.ZNode](ctx, d.agent.Client, d.agent.NodeName)
	if err != nil {
		return nil, err
	}
	var bays disks.Bays
	if znode != nil {
		if bays = wantedBays(znode); v1alpha1.IsPaused(znode) || bays.Validate() != nil {
			if bays, err = savedBays(d.agent.Node); err != nil {
				return nil, err
			}
		}
	}
	inv, err := d.Disks.Scan(ctx)
	inv.NameBays(bays)
	return inv, err
}

func wantedBays(znode *v1alpha1.ZNode) disks.Bays {
	bays := disks.Bays{}
	for name, path := range znode.Spec.Bays {
		bays[name] = string(path)
	}
	return bays
}

func savedBays(node *node.Node) (disks.Bays, error) {
	saved, err := node.Bays.Get(baysKey)
	if saved == nil {
		return nil, host.IgnoreDamaged(err)
	}
	return *saved, nil
}

// adoptBays saves the bays, which then stay in force during a pause or after a bad edit.
func (p pass) adoptBays() error {
	bays := wantedBays(p.znode)
	if err := bays.Validate(); err != nil {
		return outcome.Stall(v1alpha1.ReasonInvalidBay, "spec.bays: "+err.Error())
	}
	saved, err := savedBays(p.Node)
	switch {
	case err != nil || maps.Equal(saved, bays):
		return err
	case v1alpha1.IsPaused(p.znode):
		return outcome.Paused("spec.bays has changed")
	}
	defer p.Node.Publish(node.Change{Kind: node.DisksChanged})
	return p.Node.Bays.Put(baysKey, bays)
}
