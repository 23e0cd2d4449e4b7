//go:build e2e

package framework

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

// ZTask is a ZTask that is deleted after the test.
type ZTask struct{ Object[*v1alpha1.ZTask] }

// StartTask makes a ZTask with the spec.
func StartTask(t *testing.T, format string, args ...any) ZTask {
	t.Helper()
	task := ZTask{Object[*v1alpha1.ZTask]{Name: Unique("task")}}
	task.RemoveLater(t)
	task.Apply(t, format, args...)
	return task
}

// Task starts a ZTask on the pool. It takes an action, which further fields may follow.
func (p Pool) Task(t *testing.T, format string, args ...any) ZTask {
	t.Helper()
	return StartTask(t, "pool: %s, action: %s", p.Name, fmt.Sprintf(format, args...))
}

// Ends waits for the task's end, which must be in this phase and with all the words in the result.
func (task ZTask) Ends(t *testing.T, phase v1alpha1.TaskPhase, words ...string) {
	t.Helper()
	obj := task.Await(t, "finished", (*v1alpha1.ZTask).Finished)
	require.Equal(t, phase, obj.Status.Phase, "%s has the status\n%s", obj.Spec.Action, Describe(obj))
	require.True(t, HasAll(obj.Status.Result, words...), "the result %q lacks one of %q", obj.Status.Result, words)
	require.Equal(t, phase == v1alpha1.TaskSucceeded, Holds(obj, v1alpha1.Ready))
	require.Equal(t, phase == v1alpha1.TaskFailed, Holds(obj, v1alpha1.Stalled))
}

// Succeeds waits for the task's end, which must be a success with all the words in the result.
func (task ZTask) Succeeds(t *testing.T, words ...string) {
	t.Helper()
	task.Ends(t, v1alpha1.TaskSucceeded, words...)
}

// Approved approves the plan that has the words.
func (task ZTask) Approved(t *testing.T, words ...string) ZTask {
	t.Helper()
	task.Approve(t, task.AwaitPlan(t, words...).ID)
	return task
}
