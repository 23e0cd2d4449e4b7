package vdevs

import (
	"context"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/layout"
)

// Preview returns the steps that a ZPool with these vdevs would take, and changes nothing. Those that need no approval count as approved.
func Preview(ctx context.Context, a *base.Agent, obj *v1alpha1.ZPool) (*v1alpha1.Plan, error) {
	groups, err := Groups(obj)
	plan := &v1alpha1.Plan{Steps: []v1alpha1.PlanStep{}}
	if err != nil || len(groups) == 0 {
		return plan, err
	}
	if obj.Status.GUID == "" {
		return previewCreation(ctx, a, obj, groups)
	}
	pool, err := Read(ctx, a, obj)
	if err != nil {
		return nil, err
	}
	root, err := a.Node.Pools.Of(obj.ZFSName()).Root(ctx, base.PoolIdentity(obj))
	if err != nil {
		return nil, err
	}
	diff, err := layout.Diff(groups, pool.Pool)
	if err != nil {
		return nil, DiffProblem(err)
	}
	before := root.Used + root.Available
	after := before
	for _, step := range diff.Steps {
		after += step.Gain
		plan.Steps = append(plan.Steps, v1alpha1.PlanStep{
			Description: outcome.Brief(step.Description), Commands: pool.Runnable(step).Commands, Approved: !step.NeedsApproval, WaitingFor: step.WaitingFor,
		})
	}
	plan.Capacity = v1alpha1.PlanCapacity{Before: outcome.Usage("", before), After: outcome.Usage("", max(after, 0))}
	return plan, nil
}

func previewCreation(ctx context.Context, a *base.Agent, obj *v1alpha1.ZPool, groups []layout.Group) (*v1alpha1.Plan, error) {
	survey, err := a.Node.Survey(ctx)
	if err != nil {
		return nil, err
	}
	if err := Prepare(ctx, a, obj, survey.Disks); err != nil {
		return nil, err
	}
	chosen, err := layout.Choose(obj.Name, groups, survey.Disks)
	if err != nil {
		return nil, DiffProblem(err)
	}
	return &v1alpha1.Plan{
		Steps:    []v1alpha1.PlanStep{{Description: outcome.Brief("create the pool, " + chosen.Describe()), Approved: chosen.UnequalRedundancy == ""}},
		Capacity: v1alpha1.PlanCapacity{Before: "0", After: outcome.Usage("", chosen.Usable())},
	}, nil
}
