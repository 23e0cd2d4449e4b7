package base

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
)

// PlanStep is work that waits for approval. Each pass derives its steps afresh from what it observes.
type PlanStep struct {
	Description string
	Commands    []string
	// ApprovalKeys is what an approval is given for: the action, and all that it touches. It must stay the same
	// until the step is done, and differ as soon as the step would do something else.
	ApprovalKeys []string
	// WaitingFor, if set, says why the step cannot run yet.
	WaitingFor string
	Run        func(context.Context) error
}

// UpdatePlan makes *plan, in the object's status, list these steps, and returns those that may run now.
// A step is returned only once its approval has been saved, with the id spent: so it resumes after a crash,
// and an approval left in place never counts again. A caller that could not work out all its steps must not call UpdatePlan.
func (p *Pass) UpdatePlan(plan **v1alpha1.Plan, steps []PlanStep) (cleared []PlanStep) {
	if len(steps) == 0 {
		*plan = nil
		return nil
	}
	saved := cmp.Or(*plan, &v1alpha1.Plan{})
	next := &v1alpha1.Plan{Capacity: saved.Capacity}
	var waiting []string
	for _, step := range steps {
		shown := v1alpha1.PlanStep{
			Description: outcome.Brief(step.Description), Commands: step.Commands,
			Digest: digest(32, append([]string{string(p.object.GetUID())}, step.ApprovalKeys...)),
		}
		shown.Approved = slices.ContainsFunc(saved.Steps, func(s v1alpha1.PlanStep) bool { return s.Approved && s.Digest == shown.Digest })
		switch {
		case !shown.Approved:
			waiting = append(waiting, shown.Digest)
		case step.WaitingFor != "":
			shown.WaitingFor = step.WaitingFor
		case !v1alpha1.IsPaused(p.object):
			cleared = append(cleared, step)
		}
		next.Steps = append(next.Steps, shown)
	}
	*plan = next
	if len(waiting) == 0 {
		return cleared
	}
	next.Nonce = cmp.Or(saved.Nonce, rand.Text())
	next.ID = "p" + digest(9, append(waiting, next.Nonce))
	if v1alpha1.Approves(p.object, next.ID) && !v1alpha1.IsPaused(p.object) {
		next.ID, next.Nonce = "", ""
		for i := range next.Steps {
			next.Steps[i].Approved = true
		}
		p.RecheckIn(raceDelay)
	}
	return cleared
}

// digest is a hash of that many digits. An id starts with a letter besides, so that YAML never reads it as a number.
func digest(digits int, parts []string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))[:digits]
}

// PlanProblem says what a plan is waiting for, or is nil without one. resource is the object's, as kubectl takes it.
// A plan stalls only what is of no use until it has run.
func (p *Pass) PlanProblem(plan *v1alpha1.Plan, resource string) error {
	if plan == nil {
		return nil
	}
	if plan.ID == "" {
		step := plan.Steps[0]
		if step.WaitingFor != "" {
			return outcome.Wait(v1alpha1.ReasonPlanRunning, fmt.Sprintf("waiting for %s; next: %s", step.WaitingFor, step.Description))
		}
		return outcome.Wait(v1alpha1.ReasonPlanRunning, "approved: "+step.Description)
	}
	first := plan.Steps[slices.IndexFunc(plan.Steps, func(s v1alpha1.PlanStep) bool { return !s.Approved })]
	problem := outcome.Wait(v1alpha1.ReasonPlanWaiting, fmt.Sprintf(
		"read status.plan, then approve it with `kubectl annotate --overwrite %s %s %s=%s`. It starts with: %s",
		resource, p.object.GetName(), v1alpha1.ApproveAnnotation, plan.ID, first.Description))
	problem.Stalled = !p.Usable
	return problem
}
