package base_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/csi/attach"
	"github.com/zfs-operator/zfs-operator/internal/node"
	"github.com/zfs-operator/zfs-operator/internal/testutil/fakenode"
	"github.com/zfs-operator/zfs-operator/internal/testutil/testenv"
)

var (
	taskSucceeded = verdict{ready, v1alpha1.ReasonSucceeded}
	taskRefused   = verdict{stalled, v1alpha1.ReasonRefused}
)

func (r *rig) anyTask(spec string) *v1alpha1.ZTask {
	return create(r, &v1alpha1.ZTask{}, fmt.Sprint("task", counter.Add(1)), spec)
}

// task is for the pool tank. Further fields may follow the action.
func (r *rig) task(action string) *v1alpha1.ZTask {
	return r.anyTask(fmt.Sprintf("pool: %s-tank, action: %s", r.nodeName, action))
}

// taskPlan waits until the task asks for approval.
func (r *rig) taskPlan(task *v1alpha1.ZTask) v1alpha1.Plan {
	r.t.Helper()
	r.await(task, verdict{stalled, v1alpha1.ReasonPlanWaiting})
	return *task.Status.Plan.DeepCopy()
}

func (r *rig) approveTask(task *v1alpha1.ZTask, plan v1alpha1.Plan) {
	r.approve(task, plan.ID)
}

func (r *rig) runTask(task *v1alpha1.ZTask) (result string) {
	r.t.Helper()
	r.approveTask(task, r.taskPlan(task))
	return r.await(task, taskSucceeded)
}

// awaitOtherPlan waits until the plan is no longer the one that was approved.
func (r *rig) awaitOtherPlan(task *v1alpha1.ZTask, stale v1alpha1.Plan) {
	r.t.Helper()
	r.until(task, func(c *assert.CollectT) {
		require.NotNil(c, task.Status.Plan)
		assert.NotContains(c, []string{"", stale.ID}, task.Status.Plan.ID)
	})
}

// crashDuring stops the agent at the first such call that follows trigger, before or after its effect, and starts another.
func (r *rig) crashDuring(prefix string, effect bool, trigger func()) {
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
			assert.NoError(r.t, run())
		}
		once.Do(func() { close(reached) })
		<-stopping
		return os.ErrProcessDone
	})
	trigger()
	testenv.Eventually(r.t, func(c *assert.CollectT) { assert.NotEmpty(c, r.Calls(prefix)) })
	<-reached
	// What is on the host at this moment is what a killed agent leaves.
	record, err := r.node.PoolRecords.Get(r.nodeName + "-tank")
	require.NoError(r.t, err)
	r.refuseWrites.Store(true)
	close(stopping)
	r.whileStopped(func() {
		require.NoError(r.t, r.node.PoolRecords.Put(r.nodeName+"-tank", *record))
		r.refuseWrites.Store(false)
		r.Intercept(nil)
	})
}

func (r *rig) poolRecord() node.PoolRecord {
	record, err := r.node.PoolRecords.Get(r.nodeName + "-tank")
	require.NoError(r.t, err)
	return *record
}

func TestScrubTaskIsPausedResumedAndFollowedToItsEnd(t *testing.T) {
	r := newRig(t)
	first := r.task("scrub")
	pool := r.tank()
	r.until(first, func(c *assert.CollectT) { assert.Equal(c, "2h", first.Status.TimeLeft) })

	assert.Contains(t, r.await(r.task("PauseScrub"), taskSucceeded), "paused at 10%")
	r.until(pool, func(c *assert.CollectT) { assert.Equal(c, "Paused", pool.Status.Scan.State) })
	r.until(first, func(c *assert.CollectT) { assert.Empty(c, first.Status.TimeLeft) })
	assert.Len(t, r.Calls("zpool scrub"), 2, "the first task leaves it paused")

	second := r.task("Scrub")
	r.until(second, func(c *assert.CollectT) { assert.Equal(c, "2h", second.Status.TimeLeft) })
	r.reportScan(scrubbed)
	for _, task := range []*v1alpha1.ZTask{first, second} {
		assert.Contains(t, r.await(task, taskSucceeded), "with 0 errors")
		assert.Equal(t, v1alpha1.ReasonSucceeded, task.Status.Summary)
	}
	assert.Len(t, r.Calls("zpool scrub"), 3)
}

func TestScrubTaskWaitsForAResilverSurvivesACrashAndReportsDamage(t *testing.T) {
	r := newRig(t)
	r.tank()
	r.reportScan(resilvering)
	task := r.task("Scrub")
	r.await(task, verdict{waiting, v1alpha1.ReasonBusy})
	r.crashDuring("zpool scrub", true, func() { r.reportScan(resilvered) })
	r.until(task, func(c *assert.CollectT) { assert.True(c, task.Status.Checkpoint.Issued) })
	r.reportScan("scrub repaired 0B in 00:00:00 with 2 errors on %s")
	assert.Contains(t, r.await(task, verdict{stalled, v1alpha1.ReasonDataErrors}), "status.damage")
	assert.Equal(t, v1alpha1.TaskFailed, task.Status.Phase)
	assert.Empty(t, r.Calls("zpool scrub"))
}

func TestTrimTask(t *testing.T) {
	r := newRig(t)
	r.tank()
	task := r.task("Trim")
	r.until(task, func(c *assert.CollectT) { assert.Equal(c, new(int32(10)), task.Status.Percent) })
	r.Tend(func(u *fakenode.Upkeep) { u.Trim = "(100% trimmed, completed at " + fakenode.Now() + ")" })
	r.Emit(poolName, "sysevent.fs.zfs.trim_finish")
	r.await(task, taskSucceeded)

	r.Tend(func(u *fakenode.Upkeep) { u.Trim = "(trim unsupported)" })
	r.await(r.task("Trim"), taskRefused)
	assert.Len(t, r.Calls("zpool trim"), 1)
}

func TestTaskRunsOnceWhateverHappensToItsStatus(t *testing.T) {
	r := newRig(t)
	r.tank()
	// An edit while the command runs makes the write of the result conflict.
	tasks := make(chan *v1alpha1.ZTask, 1)
	r.Intercept(func(call string, run func() error) error {
		if strings.HasPrefix(call, "zpool clear") && len(r.Calls("zpool clear")) == 1 {
			r.poke(<-tasks)
		}
		return run()
	})
	task := r.task("Clear")
	tasks <- task.DeepCopy()
	r.await(task, taskSucceeded)
	assert.Len(t, r.Calls("zpool clear"), 1)

	r.Fail("zpool clear", fakenode.Refusal("cannot clear errors: I/O error"))
	failed := r.task("Clear")
	assert.Contains(t, r.await(failed, verdict{stalled, v1alpha1.ReasonFailed}), "I/O error")

	r.whileStopped(func() { r.Intercept(nil) })
	r.poke(task)
	r.poke(failed)
	r.await(r.task("PauseScrub"), taskSucceeded)
	assert.Empty(t, r.Calls("zpool clear"))
}

func TestClearRevivesASuspendedPoolOnceItsDisksAreBack(t *testing.T) {
	r := newRig(t)
	pool := r.tank()
	r.whileStopped(func() {
		r.SetState(poolName, "SUSPENDED")
		r.Pull("D0", "D1")
	})
	scrub, task := r.task("Scrub"), r.task("Clear")
	r.await(scrub, verdict{stalled, v1alpha1.ReasonPoolSuspended})
	r.remove(scrub)
	assert.Contains(t, r.await(task, verdict{stalled, v1alpha1.ReasonPoolSuspended}), "D0")
	assert.Empty(t, r.Changes())

	r.Plug("D0")
	r.Plug("D1")
	r.disksChanged()
	r.await(task, taskSucceeded)
	r.await(pool, available)
}

func TestPausedPoolHoldsItsTasks(t *testing.T) {
	r := newRig(t)
	pool := r.tank()
	r.pause(pool, true)
	r.awaitSummary(pool, v1alpha1.ReasonPaused)
	task := r.task("Clear")
	r.await(task, verdict{waiting, v1alpha1.ReasonPaused})
	assert.Empty(t, r.Calls("zpool clear"))
	r.pause(pool, false)
	r.await(task, taskSucceeded)
}

func TestUpgradeEnablesOnlyWhatWasApproved(t *testing.T) {
	r := newRig(t)
	r.tank()
	r.SetPoolProperty("feature@blake3", "disabled")
	task := r.task("Upgrade")
	stale := r.taskPlan(task)
	assert.Contains(t, stale.Steps[0].Description, "blake3")

	r.SetPoolProperty("feature@longname", "disabled")
	r.approveTask(task, stale)
	r.awaitOtherPlan(task, stale)
	assert.Empty(t, r.Calls("zpool upgrade"))
	assert.Equal(t, "enabled blake3, longname", r.runTask(task))
}

func TestEmptyTrashIsBoundToWhatItListed(t *testing.T) {
	r := newRig(t)
	pool := r.tank()
	for _, name := range []string{"one", "two"} {
		r.remove(r.readyDataset(name, "deletionPolicy: Delete"))
	}
	late := r.readyDataset("late", "deletionPolicy: Delete")
	task := r.task("EmptyTrash")
	plan := r.taskPlan(task)
	require.Len(t, plan.Steps, 2)

	r.crashDuring("zfs destroy", true, func() { r.approveTask(task, plan) })
	r.remove(late)
	r.await(task, taskSucceeded)
	r.poke(pool)
	r.until(pool, func(c *assert.CollectT) {
		require.Len(c, pool.Status.Trash.Items, 1)
		assert.Equal(c, late.Name, pool.Status.Trash.Items[0].Dataset)
	})
}

// servingPool has a share and a target.
func (r *rig) servingPool() *v1alpha1.ZPool {
	pool := r.tank()
	r.readyDataset("media", shared)
	r.readyDataset("lun", "volume: {size: 5M}")
	r.await(r.export("export", "lun", "initiators: ["+initiator+"]"), available)
	return pool
}

func (r *rig) awaitServed(count int) {
	r.t.Helper()
	testenv.Eventually(r.t, func(c *assert.CollectT) {
		assert.Len(c, r.Shares(), count)
		assert.Len(c, r.Targets(), count)
	})
}

func TestExportAndImportAcrossCrashes(t *testing.T) {
	for _, effect := range []bool{false, true} {
		t.Run(fmt.Sprint("after the command: ", effect), func(t *testing.T) {
			r := newRig(t)
			pool := r.servingPool()
			task := r.task("Export")
			plan := r.taskPlan(task)
			r.awaitServed(1)
			r.crashDuring("zpool export", effect, func() { r.approveTask(task, plan) })
			r.await(task, taskSucceeded)
			r.awaitSummary(pool, v1alpha1.ReasonExported)
			r.awaitServed(0)
			assert.True(t, r.poolRecord().Exported)
			assert.NotContains(t, strings.Join(r.Changes(), "\n"), "zpool import")

			r.await(r.task("Import"), taskSucceeded)
			r.await(pool, available)
			r.awaitServed(1)
		})
	}
}

func TestExportWaitsForVolumesAndPutsAllBackIfThePoolIsBusy(t *testing.T) {
	r := newRig(t)
	r.tank()
	d := r.readyDataset("lun", "volume: {size: 5M}")
	r.await(r.export("export", "lun", "initiators: ["+initiator+"]"), available)
	va := &storagev1.VolumeAttachment{
		ObjectMeta: metav1.ObjectMeta{Name: d.Name, Labels: map[string]string{v1alpha1.NodeLabel: r.nodeName}},
		Spec:       storagev1.VolumeAttachmentSpec{Attacher: attach.Driver, NodeName: "worker", Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: new("pv")}},
	}
	attach.SetGrant(va, attach.Grant{Dataset: d.Name, Via: v1alpha1.ISCSI})
	require.NoError(t, r.env.Client.Create(t.Context(), va))
	task := r.task("Export")
	assert.Contains(t, r.await(task, verdict{stalled, v1alpha1.ReasonBusy}), "attached to node worker")
	assert.Nil(t, task.Status.Plan)

	r.remove(va)
	r.poke(task)
	r.Fail("zpool export", fakenode.Refusal("cannot export 'tank': pool is busy"))
	r.approveTask(task, r.taskPlan(task))
	assert.Contains(t, r.await(task, verdict{stalled, v1alpha1.ReasonBusy}), "pool is busy")
	assert.Equal(t, v1alpha1.TaskFailed, task.Status.Phase)
	assert.Len(t, r.Targets(), 1)
	assert.False(t, r.poolRecord().Exported)
}

func TestDestroySaysWhatGoesAndThePoolIsNeverMadeAgain(t *testing.T) {
	for _, effect := range []bool{false, true} {
		t.Run(fmt.Sprint("crash after the command: ", effect), func(t *testing.T) {
			r := newRig(t)
			pool := r.servingPool()
			task := r.task("Destroy")
			stale := r.taskPlan(task)
			assert.Contains(t, stale.Steps[0].Description, poolName+"/media")

			r.readyDataset("newer", "")
			r.approveTask(task, stale)
			r.awaitOtherPlan(task, stale)
			assert.Empty(t, r.Calls("zpool destroy"))

			plan := r.taskPlan(task)
			r.crashDuring("zpool destroy", effect, func() { r.approveTask(task, plan) })
			r.await(task, taskSucceeded)
			r.awaitServed(0)
			r.await(r.task("Import"), taskRefused)
			r.until(pool, func(c *assert.CollectT) { assert.Empty(c, pool.Status.Health) })
			assert.Empty(t, r.Calls("zpool create"))
		})
	}
}

func TestDestroyGoesOnAfterAPowerCutBeforeItsCommand(t *testing.T) {
	r := newRig(t)
	r.tank()
	task := r.task("Destroy")
	plan := r.taskPlan(task)
	r.Fail("zpool destroy", os.ErrProcessDone)
	r.approveTask(task, plan)
	r.await(task, verdict{unknown, v1alpha1.ReasonFailed})
	r.whileStopped(func() {
		record := r.poolRecord()
		record.Destroyed = true
		require.NoError(t, r.node.PoolRecords.Put(r.nodeName+"-tank", record))
		r.ByHand("zpool export POOL")
		r.Intercept(nil)
	})
	r.await(task, taskSucceeded)
	assert.Len(t, r.Calls("zpool destroy"), 1)
}

func TestDestroyDoesNotTakeAbsentDisksForDestroyed(t *testing.T) {
	r := newRig(t)
	r.tank()
	task := r.task("Destroy")
	plan := r.taskPlan(task)
	r.Fail("zpool destroy", os.ErrProcessDone)
	r.approveTask(task, plan)
	r.await(task, verdict{unknown, v1alpha1.ReasonFailed})
	r.whileStopped(func() {
		record := r.poolRecord()
		record.Destroyed = true
		require.NoError(t, r.node.PoolRecords.Put(r.nodeName+"-tank", record))
		r.ByHand("zpool export POOL")
		r.Pull("D0", "D1")
		r.Intercept(nil)
	})
	r.until(task, func(c *assert.CollectT) {
		assert.Contains(c, outcome.Get(task, v1alpha1.Ready).Message, "none of the pool's disks")
	})
	assert.NotEqual(t, v1alpha1.TaskSucceeded, task.Status.Phase)
}

func TestRebalance(t *testing.T) {
	r := newRig(t)
	r.tank()
	d, dir := r.readyDataset("media", ""), t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "film"), []byte("data"), 0o600))
	r.ByHand("zfs set mountpoint=" + dir + " POOL/media")
	rebalance := "action: Rebalance, dataset: " + d.Name

	r.Tend(func(u *fakenode.Upkeep) { u.Written, u.Available = 256<<20, 512<<20 })
	task := r.anyTask(rebalance)
	assert.Contains(t, r.await(task, verdict{stalled, v1alpha1.ReasonOutOfSpace}), "768MiB")

	r.Tend(func(u *fakenode.Upkeep) { u.Available = 2 << 30 })
	r.poke(task)
	plan := r.taskPlan(task)
	assert.Contains(t, plan.Steps[0].Description, "costs 768MiB of the 2GiB")
	assert.Empty(t, r.Calls("zfs rewrite"))

	r.Intercept(func(call string, run func() error) error {
		if strings.HasPrefix(call, "zfs rewrite") {
			// This would hang if the task held the lock.
			if unlock, err := r.node.Pools.LockVdevs(t.Context(), r.nodeName+"-tank"); assert.NoError(t, err) {
				unlock()
			}
		}
		return run()
	})
	assert.Contains(t, r.runTask(task), "rewrote 1 file")
	assert.Equal(t, []string{"zfs rewrite -v " + dir + "/film"}, r.Calls("zfs rewrite"))

	r.await(r.anyTask("action: Rebalance, dataset: "+r.readyDataset("lun", "volume: {size: 5M}").Name), taskRefused)
	r.whileStopped(func() { r.SetVersions("2.2.8-1", "2.2.8-1") })
	assert.Contains(t, r.await(r.anyTask(rebalance), taskRefused), "2.3.4")
}
