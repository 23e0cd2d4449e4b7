//go:build e2e

package framework

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

// planOf returns status.plan of any kind that has one, or nil while there is no plan.
func planOf(obj v1alpha1.Object) *v1alpha1.Plan {
	return reflect.ValueOf(obj).Elem().FieldByName("Status").FieldByName("Plan").Interface().(*v1alpha1.Plan)
}

// PlanText is what a person reads before approving: each step's words, then its commands.
func PlanText(plan *v1alpha1.Plan) string {
	var lines []string
	for _, step := range plan.Steps {
		lines = append(append(lines, step.Description), step.Commands...)
	}
	return strings.Join(lines, "\n")
}

// HasAll reports whether the text has all the words, in any case.
func HasAll(text string, words ...string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(strings.ToLower(text), strings.ToLower(word)) })
}

// AwaitPlan waits for a plan that needs approval, and has all the words in its steps or their commands.
func (o Object[T]) AwaitPlan(t *testing.T, words ...string) *v1alpha1.Plan {
	t.Helper()
	return planOf(o.Await(t, fmt.Sprintf("waiting with a plan for %q", words), func(obj T) bool {
		plan := planOf(obj)
		return plan != nil && plan.ID != "" && HasAll(PlanText(plan), words...)
	}))
}

// Approve replaces the ids in the annotation, and leaves them there as Git would.
func (o Object[T]) Approve(t *testing.T, ids ...string) {
	t.Helper()
	Kubectl(t, "annotate", "--overwrite", o.String(), v1alpha1.ApproveAnnotation+"="+strings.Join(ids, ","))
}

// planDone waits until nothing is left of the plan.
func (o Object[T]) planDone(t *testing.T) T {
	t.Helper()
	return o.Await(t, "done with its plan", func(obj T) bool { return planOf(obj) == nil })
}

// RunPlan approves the plan that has the words, and returns it once it is done.
func (o Object[T]) RunPlan(t *testing.T, words ...string) *v1alpha1.Plan {
	t.Helper()
	plan := o.AwaitPlan(t, words...)
	o.Approve(t, plan.ID)
	o.planDone(t)
	return plan
}
