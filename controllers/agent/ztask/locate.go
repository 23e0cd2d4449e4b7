package ztask

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/internal/disks"
)

const defaultLocateTime = 10 * time.Minute

// locate only switches the LED on. It goes off when no running task wants it, which package diskhealth sees to.
func (p *pass) locate(ctx context.Context) (string, error) {
	if err := p.findPoolOrNode(ctx); err != nil {
		return "", err
	}
	inv, err := p.Node.Disks.Scan(ctx)
	if err != nil {
		return "", err
	}
	disk, err := p.diskToLocate(inv, cmp.Or(p.status.Checkpoint.Target, p.obj.Spec.Disk))
	if err != nil {
		return "", err
	}
	p.status.Checkpoint.Target = disk.ID
	if err := errors.Join(p.begin(), p.Node.Lights.RecordSlots(inv)); err != nil {
		return "", err
	}
	label := v1alpha1.DiskLabel(cmp.Or(disk.Serial, disk.ID), disk.Bay) + " of node " + p.NodeName
	end := p.status.StartTime.Add(defaultLocateTime)
	if p.obj.Spec.Duration != nil {
		end = p.status.StartTime.Add(p.obj.Spec.Duration.Duration)
	}
	switch err := p.Node.Lights.TurnOn(disks.Locate, disk.ID); {
	case errors.Is(err, disks.ErrNoLED):
		return fmt.Sprintf("look for %s, by the serial on its label: %v", label, err), nil
	case err != nil:
		return "", fail(v1alpha1.ReasonFailed, "cannot switch on the LED of %s: %v", label, err)
	case time.Now().Before(end):
		return "", running(fmt.Sprintf("the LED of %s is on until %s", label, end.UTC().Format(time.RFC3339))).After(time.Until(end) + soon)
	}
	return "the LED of " + label + " was on", nil
}

// diskToLocate goes by the pool's status, which has the members that are gone too, and needs no command.
func (p *pass) diskToLocate(inv disks.Inventory, name string) (v1alpha1.MemberStatus, error) {
	if p.zpool != nil {
		members := v1alpha1.Members(p.zpool.Status.Vdevs)
		if i := slices.IndexFunc(members, func(m v1alpha1.MemberStatus) bool {
			return slices.ContainsFunc([]string{m.ID, m.GUID, m.Serial, m.Bay}, func(s string) bool { return strings.EqualFold(s, name) })
		}); i >= 0 {
			return members[i], nil
		}
	}
	disk, _, err := inv.Find(name)
	if err != nil && name == p.status.Checkpoint.Target {
		// It has been pulled, and its bay stays lit for the new one.
		return v1alpha1.MemberStatus{ID: name}, nil
	} else if err != nil {
		return v1alpha1.MemberStatus{}, refuse("%v; `kubectl zfs disks` and `kubectl zfs status` list the disks", err)
	}
	return v1alpha1.MemberStatus{ID: disk.ID, Serial: disk.Serial, Bay: disk.Bay}, nil
}

// findPoolOrNode is findPool for an action that takes a pool or a node and changes neither, so that no state of theirs matters.
func (p *pass) findPoolOrNode(ctx context.Context) (err error) {
	node := p.obj.Spec.NodeName
	if node == "" {
		if p.zpool, err = base.Lookup[v1alpha1.ZPool](ctx, p.Client, p.obj.Spec.Pool); p.zpool == nil {
			return cmp.Or(err, errNotHere)
		}
		node = p.zpool.Spec.NodeName
		p.setPool(p.zpool.ZFSName())
	}
	if node != p.NodeName {
		return errNotHere
	}
	return nil
}
