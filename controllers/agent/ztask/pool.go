package ztask

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/node"
	"github.com/zfs-operator/zfs-operator/internal/node/pool"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// locked runs an action under the lock of the task's pool, which may be in any state.
func locked(do action) action {
	return func(p *pass, ctx context.Context) (string, error) {
		unlock, err := p.Node.Pools.LockVdevs(ctx, p.obj.Spec.Pool)
		if err != nil {
			return "", err
		}
		defer unlock()
		if err := p.findPool(ctx, p.obj.Spec.Pool); err != nil {
			return "", err
		}
		return do(p, ctx)
	}
}

// onPool runs an action on a pool that is imported and working.
func onPool(do func(*pass, context.Context, *zfs.Pool) (string, error)) action {
	return locked(func(p *pass, ctx context.Context) (string, error) {
		pool, err := p.readPool(ctx)
		if err != nil {
			return "", err
		}
		return do(p, ctx, pool)
	})
}

func (p *pass) setPool(name string) { p.name, p.Pool = name, p.Node.Pools.Of(name) }

func (p *pass) findPool(ctx context.Context, name string) (err error) {
	// The cache may not know yet that the pool is paused, or has moved.
	if p.zpool, err = base.Lookup[v1alpha1.ZPool](ctx, p.Live, name); p.zpool == nil || p.zpool.Spec.NodeName != p.NodeName {
		return cmp.Or(err, errNotHere)
	}
	p.setPool(p.zpool.ZFSName())
	switch began, guid := p.status.Checkpoint.Pool, p.zpool.Status.GUID; {
	case v1alpha1.IsPaused(p.zpool):
		return outcome.Paused("ZPool " + name + " is paused").After(base.HostRecheck)
	case (guid == "" && p.obj.Spec.Action.Normal() != v1alpha1.ActionImport) || p.zpool.DeletionTimestamp != nil:
		return p.poolNotReady()
	case began != "" && began != guid:
		return refuse("ZPool %s is no longer the pool that the task began with (GUID %s)", name, began)
	}
	return p.checkNotRunBefore(ctx)
}

func (p *pass) poolNotReady() *outcome.Problem {
	return base.PoolNotReady(p.zpool.Name).After(base.HostRecheck)
}

// readPool returns the pool only if the imported one of that name is the ZPool's.
func (p *pass) readPool(ctx context.Context) (*zfs.Pool, error) {
	status, _, err := p.Pool.Status(ctx, base.PoolIdentity(p.zpool))
	if errors.Is(err, zfs.ErrNotImported) {
		return nil, p.whyAbsent()
	} else if _, other := errors.AsType[*pool.OtherPoolError](err); other {
		return nil, p.poolNotReady()
	}
	return status, err
}

func (p *pass) whyAbsent() error {
	switch record, err := p.record(); {
	case err != nil:
		return err
	case record.Destroyed:
		return refuse("pool %s has been destroyed", p.name)
	case record.Exported:
		return outcome.Stall(v1alpha1.ReasonExported, fmt.Sprintf("pool %s is exported: this goes on after a ZTask with the action Import", p.name))
	}
	return p.poolNotReady()
}

// record returns what the host remembers of the pool, or would.
func (p *pass) record() (node.PoolRecord, error) {
	record, err := p.Node.PoolRecord(p.zpool.Name, p.name)
	record.GUID = cmp.Or(record.GUID, p.zpool.Status.GUID)
	return record, err
}

// wakeZPool asks for a pass over the ZPool, which imports the pool if its record allows that.
func (p *pass) wakeZPool() { p.Node.VdevsChanged(p.name) }
