package snapshotpolicy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/schedule/retention"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// run keeps nothing between passes: what is due and what has expired both follow from the snapshots' names.
type run struct {
	*base.Agent
	policy *v1alpha1.SnapshotPolicy
	rule   retention.Rule
}

// inPool takes at most three commands: list, take and prune. It returns the time as of which every dataset has a snapshot, or zero.
func (r run) inPool(ctx context.Context, name string, selected []*v1alpha1.Dataset) (time.Time, error) {
	pool, err := base.Lookup[v1alpha1.ZPool](ctx, r.Client, name)
	switch {
	case err != nil:
		return time.Time{}, err
	case pool == nil || pool.Spec.NodeName != r.NodeName || pool.Status.GUID == "":
		return time.Time{}, base.PoolNotReady(name)
	case v1alpha1.IsPaused(pool):
		return time.Time{}, outcome.Paused("ZPool " + name + " is paused")
	}
	datasets, skipped := r.present(ctx, pool, selected)
	if len(datasets) == 0 {
		return time.Time{}, skipped
	}
	series, owner := retention.OfPolicy(r.policy.Name), zfs.PolicyOwner(r.policy.Name)
	started := time.Now()
	taken, err := r.taken(ctx, pool.ZFSName(), series)
	if err != nil {
		return time.Time{}, err
	}
	now := time.Now().Truncate(time.Second)
	last, due := now, []string(nil)
	for _, d := range datasets {
		if current, ok := r.rule.Current(taken[d], now); !ok {
			due = append(due, d)
		} else if current.Before(last) {
			last = current
		}
	}
	var takeErr error
	if len(due) > 0 {
		// Pruning goes on after a failure, since a full pool needs it most.
		if due, takeErr = r.take(ctx, due, series.Name(now)); takeErr != nil {
			last = time.Time{}
		}
	}
	for _, d := range due {
		taken[d] = append(taken[d], now)
	}
	var expired []string
	for _, d := range datasets {
		for _, t := range r.rule.Expired(taken[d], now) {
			expired = append(expired, d+"@"+series.Name(t))
		}
	}
	if r.ClockJumped(pool) {
		expired = nil
	}
	if len(expired) > 0 {
		err = r.Node.ZFS.Prune(ctx, owner, expired[:min(len(expired), zfs.MaxBatch)])
	}
	if len(due)+len(expired) > 0 {
		ctrl.LoggerFrom(ctx).Info("finished a run", "pool", name, "taken", len(due), "expired", len(expired), "took", time.Since(started).String())
	}
	return last, outcome.First(ctx, takeErr, err, skipped)
}

// take returns the datasets that got the snapshot. A reservation that the pool cannot cover does not cost the others theirs.
func (r run) take(ctx context.Context, datasets []string, name string) ([]string, error) {
	owner := zfs.PolicyOwner(r.policy.Name)
	err := r.Node.ZFS.SnapshotAtomically(ctx, datasets, name, owner)
	if err == nil {
		return datasets, nil
	} else if !errors.Is(err, zfs.ErrNoSpace) {
		return nil, err
	}
	thin := slices.DeleteFunc(slices.Clone(datasets), func(name string) bool {
		d, _ := r.Node.Pools.Of(name).Get(ctx, name)
		return d == nil || d.RefReservation() > 0
	})
	if len(thin) == 0 || len(thin) == len(datasets) || r.Node.ZFS.SnapshotAtomically(ctx, thin, name, owner) != nil {
		return nil, err
	}
	return thin, fmt.Errorf("the datasets with a reservation are left out: %w", err)
}

// present returns the full names of the datasets that can have a snapshot, and why some that should cannot.
func (r run) present(ctx context.Context, pool *v1alpha1.ZPool, selected []*v1alpha1.Dataset) (names []string, skipped error) {
	room := zfs.MaxNameLength - len("@"+retention.OfPolicy(r.policy.Name).Name(time.Now()))
	for _, obj := range selected {
		if obj.Status.GUID == "" || obj.DeletionTimestamp != nil || v1alpha1.IsPaused(obj) {
			continue
		}
		switch d, err := r.DatasetOf(ctx, obj); {
		case err != nil:
			return nil, err
		case d == nil:
			skipped = outcome.Wait(v1alpha1.ReasonDatasetNotReady, fmt.Sprintf("Dataset %s is left out: see its status", obj.Name))
		case len(d.Name) > room:
			skipped = outcome.Stall(v1alpha1.ReasonInvalidName, fmt.Sprintf(
				"Dataset %s is left out, since its snapshots' names would be longer than ZFS allows: shorten the policy's name by %d characters", obj.Name, len(d.Name)-room))
		default:
			names = append(names, d.Name)
		}
	}
	if len(names) > zfs.MaxBatch {
		return nil, outcome.Stall(v1alpha1.ReasonInvalidSelector, fmt.Sprintf(
			"it selects %d datasets of ZPool %s, and one run takes %d: share them among several policies", len(names), pool.Name, zfs.MaxBatch))
	}
	slices.Sort(names)
	return names, skipped
}

// taken returns the times of each dataset's snapshots of the series.
func (r run) taken(ctx context.Context, pool string, series retention.Series) (map[string][]time.Time, error) {
	names, err := r.Node.ZFS.SnapshotNames(ctx, pool)
	taken := map[string][]time.Time{}
	for _, name := range names {
		dataset, short, _ := strings.Cut(name, "@")
		if t, ok := series.Time(short); ok {
			taken[dataset] = append(taken[dataset], t)
		}
	}
	return taken, err
}
