package ztask

import (
	"context"
	"errors"
	"fmt"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/vdevs"
	"github.com/zfs-operator/zfs-operator/internal/disks"
)

func (p *pass) wipe(ctx context.Context) (string, error) {
	if p.obj.Spec.NodeName != p.NodeName {
		return "", errNotHere
	}
	if err := p.Node.LoadZFS(ctx); err != nil {
		return "", err
	}
	survey, err := p.Node.Survey(ctx)
	if err != nil {
		return "", err
	}
	name := p.obj.Spec.Disk
	if p.started() {
		name = p.status.Checkpoint.Target
	}
	disk, dev, err := survey.Disks.Find(name)
	if err != nil {
		return "", refuse("%v; the ZNode's status lists the disks", err)
	}
	p.status.Checkpoint.Target = dev.ID
	label := v1alpha1.DiskLabel(dev.Name, disk.Bay)
	if dev.State == disks.Blank {
		return label + " is blank", nil
	}
	if err := disk.CanWipe(dev); err != nil {
		return "", refuse("%v", err)
	}
	if err := p.checkNoPoolNeeds(ctx, disk); err != nil {
		return "", err
	}
	err = p.runApproved(ctx, base.PlanStep{
		Description:  fmt.Sprintf("WIPE %s (%s, %s), which %s. All that is on it is lost", label, disk.Model, size(dev.Size), dev.Reason),
		ApprovalKeys: []string{"wipe", dev.Fingerprint()},
		Run:          func(ctx context.Context) error { return p.Node.Wipe(ctx, *dev) },
	})
	if refused, ok := errors.AsType[*disks.RefusedError](err); ok {
		return "", refuse("%v", refused)
	}
	return label + " is blank", err
}

// checkNoPoolNeeds guards the disks of a pool that is suspended or not imported, which nothing holds open.
func (p *pass) checkNoPoolNeeds(ctx context.Context, disk *disks.Disk) error {
	var pools v1alpha1.ZPoolList
	if err := p.Live.List(ctx, &pools); err != nil {
		return err
	}
	for i := range pools.Items {
		pool := &pools.Items[i]
		if pool.Spec.NodeName != p.NodeName || !vdevs.HasDisk(pool, disk.ID) || p.Node.ZFS.Check(pool.ZFSName()) == nil {
			continue
		}
		record, err := p.Node.PoolRecords.Get(pool.Name)
		if err != nil {
			return err
		}
		if record == nil || !record.Destroyed {
			return refuse("disk %s belongs to ZPool %s, which may need it to come back: replace the disk there, destroy the pool, or delete the ZPool first", disk.Name, pool.Name)
		}
	}
	return nil
}
