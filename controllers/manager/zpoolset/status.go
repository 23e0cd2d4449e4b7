package zpoolset

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/controllers/manager/internal/pass"
)

const (
	maxListed = 1024
	// maxPlanIDs keeps the command in a message whole.
	maxPlanIDs = 50
)

// setStatus sums up the members in the set's status, in memory.
func setStatus(set *v1alpha1.ZPoolSet, members []member) {
	status := &set.Status
	status.Pools = poolStatuses(members)
	members = slices.DeleteFunc(slices.Clone(members), func(m member) bool { return m.unmatched })
	nodes := map[string]bool{}
	for _, m := range members {
		nodes[m.node] = true
	}
	unready, unhealthy := failing(members, member.ready), failing(members, member.healthy)
	status.Nodes, status.Ready, status.Healthy = int32(len(nodes)), int32(len(members)-len(unready)), int32(len(members)-len(unhealthy))

	switch {
	case len(members) == 0:
		outcome.Set(set, v1alpha1.Ready, metav1.ConditionFalse, v1alpha1.ReasonNoNodesMatch, fmt.Sprintf(
			"no Node matches %s: label one, or correct nodeSelector", metav1.FormatLabelSelector(&set.Spec.NodeSelector)))
	case len(unready) > 0:
		unready.set(set, v1alpha1.Ready)
	default:
		reason, message := describePlans(set.Name, members)
		outcome.Set(set, v1alpha1.Ready, metav1.ConditionTrue, reason, message)
	}

	switch {
	case len(unhealthy) > 0:
		unhealthy.set(set, v1alpha1.Healthy)
	case len(members) > 0:
		outcome.Set(set, v1alpha1.Healthy, metav1.ConditionTrue, v1alpha1.ReasonHealthy, "")
	default:
		outcome.Remove(set, v1alpha1.Healthy)
	}

	if stalled := failing(members, member.stalled); len(stalled) > 0 {
		stalled.set(set, v1alpha1.Stalled)
	} else {
		outcome.Remove(set, v1alpha1.Stalled)
	}
}

// setInvalid reports a bad selector. The figures stay as they were, since it is unknown which nodes are meant.
func setInvalid(set *v1alpha1.ZPoolSet, problem *outcome.Problem) {
	outcome.SetProblem(set, metav1.ConditionFalse, problem)
	outcome.Remove(set, v1alpha1.Healthy)
}

// finding is one member's part in a condition of the set.
type finding struct {
	pool    string
	status  metav1.ConditionStatus
	reason  v1alpha1.Reason
	message string
}

type findings []*finding

// failing collects what check has against each member.
func failing(members []member, check func(member) *finding) (found findings) {
	for _, m := range members {
		if f := check(m); f != nil {
			found = append(found, f)
		}
	}
	return found
}

// set quotes the first finding that is certain, and counts the rest.
func (found findings) set(set *v1alpha1.ZPoolSet, condition string) {
	first := found[max(0, slices.IndexFunc(found, func(f *finding) bool { return f.status != metav1.ConditionUnknown }))]
	subject := "ZPool " + first.pool
	if len(found) > 1 {
		subject += fmt.Sprintf(" (and %d more in status.pools)", len(found)-1)
	}
	outcome.Set(set, condition, first.status, first.reason, subject+": "+first.message)
}

func (m member) condition(kind string) *finding {
	if m.pool == nil {
		return nil
	}
	c := outcome.Get(m.pool, kind)
	if c == nil {
		return nil
	}
	return &finding{m.name, c.Status, v1alpha1.Reason(c.Reason), c.Message}
}

func (m member) ready() *finding {
	problem, ready := outcome.AsProblem(m.err), m.condition(v1alpha1.Ready)
	switch {
	case problem != nil:
		return &finding{m.name, metav1.ConditionFalse, problem.Reason, problem.Message}
	case m.err != nil && !pass.IsRace(m.err):
		return &finding{m.name, metav1.ConditionFalse, v1alpha1.ReasonFailed, m.err.Error()}
	case m.err != nil || ready == nil || m.pool.Status.ObservedGeneration != m.pool.Generation:
		return &finding{m.name, metav1.ConditionFalse, v1alpha1.ReasonPoolNotReady, "its agent has yet to report on the template"}
	case ready.status != metav1.ConditionTrue:
		return ready
	}
	return nil
}

func (m member) healthy() *finding {
	switch healthy := m.condition(v1alpha1.Healthy); {
	case healthy == nil:
		return &finding{m.name, metav1.ConditionUnknown, v1alpha1.ReasonPoolNotReady, "it does not exist yet"}
	case healthy.status != metav1.ConditionTrue:
		return healthy
	}
	return nil
}

func (m member) stalled() *finding {
	if problem := outcome.AsProblem(m.err); problem != nil && problem.Stalled {
		return &finding{m.name, metav1.ConditionTrue, problem.Reason, problem.Message}
	}
	if m.pool == nil || m.pool.Status.ObservedGeneration != m.pool.Generation {
		// The edit that it has not seen may be the fix.
		return nil
	}
	return m.condition(v1alpha1.Stalled)
}

func (m member) plan() *v1alpha1.Plan {
	if m.pool == nil || m.unmatched {
		return nil
	}
	return m.pool.Status.Plan
}

func describePlans(set string, members []member) (v1alpha1.Reason, string) {
	var waiting []string
	running := 0
	for _, m := range members {
		if plan := m.plan(); plan != nil && plan.ID != "" {
			waiting = append(waiting, plan.ID)
		} else if plan != nil {
			running++
		}
	}
	switch {
	case len(waiting) > 0:
		return v1alpha1.ReasonPlanWaiting, fmt.Sprintf(
			"plans wait on %d of the pools: read status.plan of each, then approve them with `kubectl annotate --overwrite zpoolset %s %s=%s`",
			len(waiting), set, v1alpha1.ApproveAnnotation, strings.Join(waiting[:min(len(waiting), maxPlanIDs)], ","))
	case running > 0:
		return v1alpha1.ReasonPlanRunning, fmt.Sprintf("approved plans run on %d of the pools", running)
	}
	return v1alpha1.ReasonAvailable, ""
}

func poolStatuses(members []member) []v1alpha1.SetPoolStatus {
	var pools []v1alpha1.SetPoolStatus
	for _, m := range members {
		entry := v1alpha1.SetPoolStatus{Name: m.name, NodeName: m.node, Unmatched: m.unmatched}
		if problem := outcome.AsProblem(m.err); problem != nil {
			entry.Summary = problem.Reason
		} else if m.pool != nil {
			entry.Summary = m.pool.Status.Summary
		}
		if plan := m.plan(); plan != nil {
			entry.PlanID = plan.ID
		}
		pools = append(pools, entry)
	}
	if len(pools) > maxListed {
		pools = slices.DeleteFunc(pools, func(p v1alpha1.SetPoolStatus) bool { return p.Summary == v1alpha1.ReasonAvailable })
	}
	return pools[:min(len(pools), maxListed)]
}
