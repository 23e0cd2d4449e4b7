package ztask

import (
	"cmp"
	"context"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/inspection"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
)

// inspect is never saved as Running, since it does no harm to read twice.
func (p *pass) inspect(ctx context.Context) (string, error) {
	if err := p.findPoolOrNode(ctx); err != nil {
		return "", err
	}
	found, err := inspection.Server{Agent: p.Agent, ZPool: p.zpool}.Answer(ctx, *cmp.Or(p.obj.Spec.Inspect, &v1alpha1.Query{}))
	if problem := outcome.AsProblem(err); problem != nil && problem.Reason == v1alpha1.ReasonRefused {
		return "", failure{problem}
	} else if err != nil {
		return "", err
	}
	p.findings = found
	return "status.findings has what was read", nil
}
