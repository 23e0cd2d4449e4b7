package cli

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

func TestReplaceChoosesTheOnlyDiskThatFits(t *testing.T) {
	node := nodeWith("n", 7)
	pool := tankOn(node, 1, 4)
	node.Status.Disks[4].Size /= 2
	pullS1(node, pool)
	r := newRig(t, pool, node)
	assert.Contains(t, r.fails("replace tank e0s1"), "S5 in bay e0s5 (4TB), S6 in bay e0s6")
	assert.Contains(t, r.fails("replace tank S5"), "tank has no disk S5")
	assert.Contains(t, r.fails("replace tank S1 S2"), "S2 is in the pool tank")
	assert.Empty(t, r.asked)

	node.Status.Disks[4].SMART = &v1alpha1.DiskHealth{Verdict: v1alpha1.SMARTFailing}
	r = newRig(t, pool, node)
	assert.Contains(t, r.ok("replace tank E0S1"), "✓ done")
	assert.Equal(t, []v1alpha1.ZTaskSpec{{Action: "Replace", Pool: "tank", Disk: "S1", NewDisk: "S6"}}, r.asked)
}

func TestTaskWithAPlan(t *testing.T) {
	node := nodeWith("n", 5)
	r := newRig(t, tankOn(node, 1, 4), node)
	plans := []string{"p1"}
	r.agent = func(task *v1alpha1.ZTask) {
		switch {
		case task.Status.Plan == nil:
			task.Status.Plan = planWith("p1")
		case v1alpha1.Approves(task, plans[len(plans)-1]):
			succeed(task)
		default:
			task.Status.Plan = planWith("p2")
		}
	}
	assert.Contains(t, r.fails("replace tank S1"), "add a mirror")
	assert.Zero(t, r.tasksLeft(), "a task that was declined is deleted")
	assert.Contains(t, r.ok("replace tank S1 --yes"), "✓ done")

	plans = append(plans, "p2")
	assert.Contains(t, r.fails("replace tank S1 --yes"), "not confirmed", "--yes does not cover a plan that has changed")
}

func TestScrubReportsHowItsTaskEnds(t *testing.T) {
	r := newRig(t, tankOn(nodeWith("n", 4), 1, 4))
	assert.Equal(t, v1alpha1.Action("PauseScrub"), decode[v1alpha1.ZTask](r, "scrub tank --pause").Spec.Action)
	r.agentFails("2 errors")
	assert.Contains(t, r.fails("scrub tank"), "error: 2 errors")
	r.ok("scrub tank --no-wait")
	r.agent = func(task *v1alpha1.ZTask) {
		task.Status.Conditions = []metav1.Condition{{Type: v1alpha1.Stalled, Status: metav1.ConditionTrue, Message: "the pool is suspended"}}
	}
	assert.Contains(t, r.fails("scrub tank"), "the pool is suspended\nThe task stays")
}

func TestLocate(t *testing.T) {
	node := nodeWith("n", 5)
	pool := tankOn(node, 1, 4)
	pullS1(node, pool)
	r := newRig(t, pool, node, nodeWith("m", 1))
	assert.Contains(t, r.fails("locate e0s0"), "give --node")
	assert.Contains(t, r.fails("locate S9"), "no disk has")
	r.ok("locate e0s0 --node n")
	r.ok("locate s1")
	assert.Equal(t, []string{"n", "S0", "tank", "S1"}, []string{r.asked[0].NodeName, r.asked[0].Disk, r.asked[1].Pool, r.asked[1].Disk})

	var interrupt func()
	r.ctx, interrupt = context.WithCancel(r.ctx)
	defer interrupt()
	r.agent = func(task *v1alpha1.ZTask) {
		task.Status.Phase = v1alpha1.TaskRunning
		interrupt()
	}
	r.ok("locate S4")
	assert.Zero(t, r.tasksLeft(), "deleting the task switches the LED off")
	assert.Contains(t, r.fails("scrub tank"), "interrupted")
	assert.Equal(t, 1, r.tasksLeft())
}
