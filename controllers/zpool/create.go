package zpool

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/disks"
	"github.com/zfs-operator/zfs-operator/internal/layout"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// create checks the whole spec first: once zpool create starts, it writes to the disks even if it then fails.
func (p *pass) create(ctx context.Context, inv disks.Inventory) error {
	poolProps, rootProps, err := p.wantedProperties(ctx)
	if err != nil {
		return err
	}
	chosen, err := p.choose(ctx, inv)
	if err != nil {
		return err
	}
	release, err := p.Node.ReserveMountpoint(ctx, p.name, rootProps.Values)
	if err != nil {
		return err
	}
	defer release()

	pool := zfs.NewPool{
		Name: p.name, Force: chosen.NeedsForce,
		Properties:     zfs.Properties{"ashift": strconv.Itoa(chosen.Ashift)},
		RootProperties: zfs.Properties{zfs.MarkObject: string(p.owner)},
	}
	maps.Copy(pool.Properties, poolProps.Values)
	for _, more := range []zfs.Properties{rootProps.Values, rootProps.Record(), poolProps.Record()} {
		maps.Copy(pool.RootProperties, more)
	}
	for _, v := range chosen.Vdevs {
		vdev := zfs.NewVdev{Role: string(v.Role), Type: string(v.Type)}
		for _, device := range v.Devices {
			vdev.Paths = append(vdev.Paths, device.Path)
		}
		pool.Vdevs = append(pool.Vdevs, vdev)
	}
	err = p.Node.Disks.Claim(ctx, chosen.Devices(), func() error {
		if err := p.rememberCreating(chosen.Devices()); err != nil {
			return err
		}
		return p.Node.ZFS.CreatePool(ctx, pool)
	})
	if refused, ok := errors.AsType[*disks.RefusedError](err); ok {
		// Most likely another pool was faster, and the next pass chooses other disks.
		return outcome.Wait(v1alpha1.ReasonDisksUnavailable, refused.Error()).After(2 * time.Second)
	}
	return err
}

// rememberCreating lets the next pass take these disks again if zpool create is cut short.
func (p *pass) rememberCreating(devices []disks.Device) error {
	for _, device := range devices {
		if !slices.Contains(p.record.Creating, device.ID) {
			p.record.Creating = append(p.record.Creating, device.ID)
		}
	}
	return p.Node.Pools.Put(p.obj.Name, p.record)
}

func (p *pass) choose(ctx context.Context, inv disks.Inventory) (layout.Layout, error) {
	groups, err := p.groups()
	if err != nil {
		return layout.Layout{}, err
	}
	if err := p.Node.Disks.Resume(ctx, inv, p.record.Creating); err != nil {
		return layout.Layout{}, err
	}
	if err := p.yieldToOthers(ctx, inv); err != nil {
		return layout.Layout{}, err
	}
	chosen, err := layout.Choose(groups, inv)
	if err != nil {
		return chosen, outcome.Stall(v1alpha1.ReasonDisksUnavailable, err.Error()).After(agent.HostRecheck)
	}
	return chosen, nil
}

func (p *pass) groups() ([]layout.Group, error) {
	groups, err := layout.Groups(p.obj.Spec.Vdevs)
	if err != nil {
		return nil, outcome.Stall(v1alpha1.ReasonInvalidLayout, err.Error())
	}
	return groups, nil
}

// yieldToOthers leaves to the node's other ZPools a name that they wanted first, and keeps selectors off the disks that they name.
func (p *pass) yieldToOthers(ctx context.Context, inv disks.Inventory) error {
	var pools v1alpha1.ZPoolList
	if err := p.Client.List(ctx, &pools); err != nil {
		return err
	}
	ours := namedDisks(p.obj, inv)
	for i := range pools.Items {
		other := &pools.Items[i]
		if other.Name == p.obj.Name {
			continue
		}
		first := other.Status.GUID != "" || agent.Precedes(other, p.obj)
		if other.ZFSName() == p.name && first {
			return outcome.Stall(v1alpha1.ReasonConflict, fmt.Sprintf(
				"ZPool %s already has the name %s on this node: choose another spec.poolName", other.Name, p.name)).After(agent.HostRecheck)
		}
		for _, disk := range namedDisks(other, inv) {
			if disk.State == disks.Blank && !slices.Contains(ours, disk) {
				disk.State, disk.Reason = disks.InUse, "is named by ZPool "+other.Name
			}
		}
	}
	return nil
}

func namedDisks(pool *v1alpha1.ZPool, inv disks.Inventory) []*disks.Disk {
	var named []*disks.Disk
	for _, group := range pool.Spec.Vdevs {
		for _, name := range group.Devices {
			if disk, _, err := inv.Find(name); err == nil {
				named = append(named, disk)
			}
		}
	}
	return named
}
