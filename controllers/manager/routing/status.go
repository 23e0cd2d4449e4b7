package routing

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
)

// diagnose says why no agent can report on the object. It returns nil if the status is the agent's to write.
func diagnose(obj v1alpha1.Object, p destination, agent liveness, namespace string) *outcome.Problem {
	// An agent finalizes what is routed to it, with or without its parent.
	finalizing := obj.GetDeletionTimestamp() != nil && p.label != ""
	switch {
	case p.missingParent != nil && !finalizing:
		return p.missingParent
	case agent == alive:
		return nil
	case p.nodeProblem != nil:
		return p.nodeProblem
	case agent == awaited && !hasRoutingReason(obj):
		return nil
	}
	node := cmp.Or(p.node, p.label)
	return outcome.Wait(v1alpha1.ReasonAgentDown, fmt.Sprintf(
		"the agent on node %s is not reporting: check that the node is up, and its pod in `kubectl -n %s get pods -o wide -l app.kubernetes.io/component=agent`",
		node, namespace))
}

// hasRoutingReason reports whether the status gives a cause that this controller found, and so must take back.
func hasRoutingReason(obj v1alpha1.Object) bool {
	return slices.Contains([]v1alpha1.Reason{
		v1alpha1.ReasonPoolNotFound, v1alpha1.ReasonDatasetNotFound, v1alpha1.ReasonNodeNotFound, v1alpha1.ReasonNodeNotLabelled,
	}, obj.Common().ProblemReason())
}

// setConditions puts a problem into the object's conditions, in memory. What the agent last saw stays in the other fields.
func setConditions(obj v1alpha1.Object, k *kind, problem *outcome.Problem) {
	message := problem.Message
	if obj.GetDeletionTimestamp() != nil && slices.Contains(obj.GetFinalizers(), v1alpha1.Finalizer) {
		message = fmt.Sprintf("deletion waits for the agent, but %s. To let the object go and leave its data and shares as they are, "+
			`follow "Release the finalizers" in docs/install.md for %s/%s`, message, strings.ToLower(k.name), obj.GetName())
	}

	ready := metav1.ConditionFalse
	if problem.Reason == v1alpha1.ReasonAgentDown {
		ready = metav1.ConditionUnknown
	}
	outcome.SetProblem(obj, ready, &outcome.Problem{Reason: problem.Reason, Message: message, Stalled: problem.Stalled})
	if outcome.Get(obj, v1alpha1.Healthy) != nil {
		outcome.Set(obj, v1alpha1.Healthy, metav1.ConditionUnknown, problem.Reason, message)
	}
}
