package agenttest

import (
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/node"
	"github.com/zfs-operator/zfs-operator/internal/testutil/testenv"
)

func (r *Rig) AnyTask(spec string) *v1alpha1.ZTask {
	return Create(r, &v1alpha1.ZTask{}, fmt.Sprint("task", counter.Add(1)), spec)
}

// Task is for the pool tank. Further fields may follow the action.
func (r *Rig) Task(action string) *v1alpha1.ZTask {
	return r.AnyTask(fmt.Sprintf("pool: %s-tank, action: %s", r.NodeName, action))
}

// TaskPlan waits until the task asks for approval.
func (r *Rig) TaskPlan(task *v1alpha1.ZTask) v1alpha1.Plan {
	r.T.Helper()
	r.Await(task, Stalled.Because(v1alpha1.ReasonPlanWaiting))
	return *task.Status.Plan.DeepCopy()
}

func (r *Rig) ApproveTask(task *v1alpha1.ZTask, plan v1alpha1.Plan) {
	r.Approve(task, plan.ID)
}

func (r *Rig) RunTask(task *v1alpha1.ZTask) (result string) {
	r.T.Helper()
	r.ApproveTask(task, r.TaskPlan(task))
	return r.Await(task, TaskSucceeded)
}

// AwaitOtherPlan waits until the plan is no longer the one that was approved.
func (r *Rig) AwaitOtherPlan(task *v1alpha1.ZTask, stale v1alpha1.Plan) {
	r.T.Helper()
	r.Until(task, func(c *assert.CollectT) {
		require.NotNil(c, task.Status.Plan)
		assert.NotContains(c, []string{"", stale.ID}, task.Status.Plan.ID)
	})
}

// CrashDuring stops the agent at the first such call that follows trigger, before or after its effect, and starts another.
func (r *Rig) CrashDuring(prefix string, effect bool, trigger func()) {
	reached, stopping := make(chan struct{}), make(chan struct{})
	var once sync.Once
	r.Intercept(func(call string, run func() error) error {
		select {
		case <-reached:
			<-stopping
			return os.ErrProcessDone
		default:
		}
		if !strings.HasPrefix(call, prefix) {
			return run()
		}
		if effect {
			assert.NoError(r.T, run())
		}
		once.Do(func() { close(reached) })
		<-stopping
		return os.ErrProcessDone
	})
	trigger()
	testenv.Eventually(r.T, func(c *assert.CollectT) { assert.NotEmpty(c, r.Calls(prefix)) })
	<-reached
	// What is on the host at this moment is what a killed agent leaves.
	record, err := r.Node.PoolRecords.Get(r.NodeName + "-tank")
	require.NoError(r.T, err)
	r.refuseWrites.Store(true)
	close(stopping)
	r.WhileStopped(func() {
		require.NoError(r.T, r.Node.PoolRecords.Put(r.NodeName+"-tank", *record))
		r.refuseWrites.Store(false)
		r.Intercept(nil)
	})
}

func (r *Rig) PoolRecord() node.PoolRecord {
	record, err := r.Node.PoolRecords.Get(r.NodeName + "-tank")
	require.NoError(r.T, err)
	return *record
}

// ServingPool has a share and a target.
func (r *Rig) ServingPool() *v1alpha1.ZPool {
	pool := r.Tank()
	r.ReadyDataset("media", Shared)
	r.ReadyDataset("lun", "volume: {size: 5M}")
	r.Await(r.Export("export", "lun", "initiators: ["+Initiator+"]"), Available)
	return pool
}

func (r *Rig) AwaitServed(count int) {
	r.T.Helper()
	testenv.Eventually(r.T, func(c *assert.CollectT) {
		assert.Len(c, r.Shares(), count)
		assert.Len(c, r.Targets(), count)
	})
}

func (r *Rig) WipeTask(disk string) *v1alpha1.ZTask {
	return r.AnyTask(fmt.Sprintf("action: Wipe, nodeName: %s, disk: %s", r.NodeName, disk))
}

var (
	TaskSucceeded = Ready.Because(v1alpha1.ReasonSucceeded)
	TaskRefused   = Stalled.Because(v1alpha1.ReasonRefused)
)
