package ztask

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/vdevs"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/disks"
	"github.com/zfs-operator/zfs-operator/internal/layout"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// member is what spec.disk names.
type member struct {
	pool  *vdevs.Pool
	scans zfs.Scans
	// leaf is nil if it has left the pool since the task began.
	leaf *layout.Leaf
}

// onMember runs an action on one member of a working pool.
func onMember(do func(*pass, context.Context, member) (string, error)) action {
	return onPool(func(p *pass, ctx context.Context, pool *zfs.Pool) (string, error) {
		m, err := p.findMember(ctx, pool)
		if err != nil {
			return "", err
		}
		return do(p, ctx, m)
	})
}

// findMember goes by the GUID once the task has begun, since a bay or a path may have passed to another disk.
func (p *pass) findMember(ctx context.Context, pool *zfs.Pool) (member, error) {
	m := member{scans: pool.Scans}
	root, err := p.Pool.Get(ctx, p.name)
	if err != nil {
		return m, err
	}
	inv, err := p.Node.Disks.Scan(ctx)
	if err != nil {
		return m, err
	}
	if m.pool, err = vdevs.Of(ctx, p.Agent, p.zpool, pool, root, inv); err != nil {
		return m, err
	}
	if guid := p.status.Checkpoint.Target; p.started() {
		if slices.Contains(m.pool.MemberGUIDs(), guid) {
			m.leaf, err = m.pool.FindMember(guid)
		}
		return m, err
	}
	if m.leaf, err = m.pool.FindMember(p.obj.Spec.Disk); err != nil {
		return m, refuse("%v", err)
	}
	p.status.Checkpoint.Target = m.leaf.GUID
	return m, nil
}

func (p *pass) hasLeft() error { return refuse("%s has left the pool", p.obj.Spec.Disk) }

// perform runs a step, through a plan if it needs approval. It returns nil only if the step has run.
func (p *pass) perform(ctx context.Context, m member, step layout.Step) error {
	runnable := m.pool.Runnable(step)
	if step.WaitingFor != "" {
		p.RecheckIn(base.HostRecheck)
	}
	if step.NeedsApproval {
		return p.runApproved(ctx, runnable)
	}
	p.status.Plan = nil
	if step.WaitingFor != "" {
		return outcome.Wait(v1alpha1.ReasonBusy, "waiting for "+step.WaitingFor)
	}
	if err := p.begin(); err != nil {
		return err
	}
	return runnable.Run(ctx)
}

// setState brings a member into a state, unless it has that, by the step that stepFor works out.
func (p *pass) setState(ctx context.Context, m member, state layout.State, stepFor func(*layout.Leaf) (layout.Step, error)) (string, error) {
	if m.leaf == nil {
		return "", p.hasLeft()
	}
	result := m.leaf.Label() + " is " + strings.ToLower(string(state))
	if m.leaf.State == state {
		return result, nil
	}
	step, err := stepFor(m.leaf)
	if err != nil {
		return "", refuse("%v", err)
	}
	return result, p.perform(ctx, m, step)
}

func (p *pass) offline(ctx context.Context, m member) (string, error) {
	return p.setState(ctx, m, layout.Offline, m.pool.Offline)
}

func (p *pass) online(ctx context.Context, m member) (string, error) {
	result, err := p.setState(ctx, m, layout.Online, m.pool.Online)
	if err != nil || m.leaf.State == layout.Online {
		return result, err
	}
	// The command succeeds even if the disk stays faulted.
	after, err := vdevs.Read(ctx, p.Agent, p.zpool)
	if err != nil {
		return "", err
	}
	if leaf, _ := after.FindMember(m.leaf.GUID); leaf != nil && leaf.State != layout.Online {
		return "", fail(v1alpha1.ReasonDegraded, "%s is still %s: use the action Clear, or replace it", leaf.Label(), leaf.State)
	}
	return result, nil
}

func (p *pass) keepSpare(ctx context.Context, m member) (string, error) {
	const result = "the spare has its place for good, and the disk that it stood in for has left the pool"
	if m.leaf == nil {
		return result, nil
	}
	step, err := m.pool.KeepSpare(m.leaf)
	if err != nil {
		return "", refuse("%v", err)
	}
	// The task may name the spare, and is done when the other has gone.
	p.status.Checkpoint.Target = step.Leaf.GUID
	return result, p.perform(ctx, m, step)
}

// replace follows the resilver until the old disk has left the pool.
func (p *pass) replace(ctx context.Context, m member) (string, error) {
	checkpoint := &p.status.Checkpoint
	if !p.started() {
		checkpoint.NewDisk = ""
		if _, dev, err := m.pool.Disks.Find(p.obj.Spec.NewDisk); err == nil {
			checkpoint.NewDisk = dev.ID
		}
	}
	switch successor := m.successor(checkpoint.NewDisk); {
	case m.leaf == nil && successor != nil:
		return successor.Label() + " has taken the place of " + p.obj.Spec.Disk, nil
	case m.leaf == nil:
		return "", p.hasLeft()
	case successor != nil:
		return "", p.followReplacement(m, successor)
	case checkpoint.Issued:
		return "", fail(v1alpha1.ReasonFailed, "%s left the pool before it had replaced %s", checkpoint.NewDisk, m.leaf.Label())
	}
	step, err := p.replacement(m)
	if err != nil {
		return "", err
	}
	if err := p.perform(ctx, m, step); err != nil {
		return "", err
	}
	checkpoint.Issued, p.status.Plan = true, nil
	return "", running("the replacement has started").After(eventDelay)
}

// replacement waits for a new disk that is yet to be plugged in or wiped.
func (p *pass) replacement(m member) (layout.Step, error) {
	name := p.obj.Spec.NewDisk
	if p.started() {
		name = p.status.Checkpoint.NewDisk
	}
	step, err := m.pool.Replace(m.leaf, name)
	if err == nil || outcome.AsProblem(err) != nil {
		return step, err
	}
	if _, dev, findErr := m.pool.Disks.Find(name); errors.Is(findErr, disks.ErrNotFound) || (findErr == nil && dev.State == disks.InUse) {
		return step, outcome.Stall(v1alpha1.ReasonDisksUnavailable, err.Error())
	}
	return step, refuse("%v", err)
}

func (p *pass) followReplacement(m member, successor *layout.Leaf) error {
	if err := p.begin(); err != nil {
		return err
	}
	p.status.Checkpoint.Issued, p.status.Plan = true, nil
	if successor.State != layout.Online {
		return outcome.Stall(v1alpha1.ReasonDegraded, "the new disk "+successor.Label()+" is "+string(successor.State)+": see the ZPool").After(base.HostRecheck)
	}
	if scan := m.scans.Of(zfs.Resilver, zfs.Rebuild); scan.Active() {
		p.TrackScan(scan, &p.status.Progress)
	}
	return running("resilvering onto " + successor.Label()).After(userRecheck)
}

// successor returns the member that is on the device with this id, and beside the old one unless that has left.
func (m member) successor(id string) *layout.Leaf {
	for _, vdev := range m.pool.Vdevs {
		for _, slot := range vdev.Slots {
			if id == "" || (m.leaf != nil && !slices.Contains(slot, m.leaf)) {
				continue
			}
			for _, leaf := range slot {
				disk, dev := m.pool.Disks.FindByPath(leaf.Path)
				if leaf != m.leaf && !leaf.Spare && (leaf.DiskID == id || disk != nil && (disk.ID == id || dev.ID == id)) {
					return leaf
				}
			}
		}
	}
	return nil
}
