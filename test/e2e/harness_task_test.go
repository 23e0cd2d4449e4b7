//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

// ztask is a ZTask that is deleted after the test.
type ztask struct{ object[*v1alpha1.ZTask] }

func startTask(t *testing.T, format string, args ...any) ztask {
	t.Helper()
	task := ztask{object[*v1alpha1.ZTask]{name: unique("task")}}
	task.removeLater(t)
	task.apply(t, format, args...)
	return task
}

// task takes an action, which further fields may follow.
func (p pool) task(t *testing.T, format string, args ...any) ztask {
	t.Helper()
	return startTask(t, "pool: %s, action: %s", p.name, fmt.Sprintf(format, args...))
}

// ends waits for the task's end, which must be in this phase and with all the words in the result.
func (task ztask) ends(t *testing.T, phase v1alpha1.TaskPhase, words ...string) {
	t.Helper()
	obj := task.await(t, "finished", (*v1alpha1.ZTask).Finished)
	require.Equal(t, phase, obj.Status.Phase, "%s has the status\n%s", obj.Spec.Action, describe(obj))
	require.True(t, hasAll(obj.Status.Result, words...), "the result %q lacks one of %q", obj.Status.Result, words)
	require.Equal(t, phase == v1alpha1.TaskSucceeded, holds(obj, v1alpha1.Ready))
	require.Equal(t, phase == v1alpha1.TaskFailed, holds(obj, v1alpha1.Stalled))
}

func (task ztask) succeeds(t *testing.T, words ...string) {
	t.Helper()
	task.ends(t, v1alpha1.TaskSucceeded, words...)
}

// approved approves the plan that has the words.
func (task ztask) approved(t *testing.T, words ...string) ztask {
	t.Helper()
	task.approve(t, task.awaitPlan(t, words...).ID)
	return task
}

// tuneZFS sets a parameter of the server's module until restore is called or the test ends. Such a test is not parallel.
func tuneZFS(t *testing.T, name string, value int) (restore func()) {
	t.Helper()
	needLab(t, "changes a parameter of the ZFS module")
	file := "/sys/module/zfs/parameters/" + name
	return server.later(t, "echo %s >%s", server.sh(t, "cat %[1]s; echo %[2]d >%[1]s", file, value), file)
}
