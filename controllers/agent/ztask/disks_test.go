package ztask_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	. "github.com/zfs-operator/zfs-operator/controllers/agent/internal/agenttest"
)

func TestOfflineOnlineAndClearTasks(t *testing.T) {
	r := NewRig(t)
	pool := r.Tank()
	guid := pool.Status.Vdevs[0].Disks[0].GUID
	r.ForgetCalls()
	assert.Contains(t, r.Await(r.Task("Offline, disk: D3"), TaskRefused), "no member")

	task := r.Task("Offline, disk: d0")
	plan := r.TaskPlan(task)
	assert.Empty(t, r.VdevChanges())
	r.CrashDuring("zpool offline", true, func() { r.ApproveTask(task, plan) })
	r.Await(task, TaskSucceeded)
	assert.Contains(t, r.Await(r.Task("Offline, disk: D1"), TaskRefused), "no redundancy")

	r.Await(r.Task("Online, disk: fake-D0"), TaskSucceeded)
	r.Await(r.Task("Clear, disk: '"+guid+"'"), TaskSucceeded)
	assert.Equal(t, []string{"zpool online " + PoolName + " " + guid, "zpool clear " + PoolName + " " + guid}, r.VdevChanges())
}

func TestReplaceTaskForAHealthyDiskAcrossCrashes(t *testing.T) {
	for _, effect := range []bool{false, true} {
		t.Run(fmt.Sprint("after the command: ", effect), func(t *testing.T) {
			r := NewRig(t)
			pool := r.Tank()
			r.SlowResilvers()
			task := r.Task("Replace, disk: D0, newDisk: D2")
			plan := r.TaskPlan(task)
			assert.Empty(t, r.Calls("zpool replace"))
			r.CrashDuring("zpool replace", effect, func() { r.ApproveTask(task, plan) })
			r.ReportScan(Resilvering)
			r.Until(task, func(c *assert.CollectT) { assert.NotEmpty(c, task.Status.TimeLeft) })

			r.FinishResilver(PoolName)
			r.ReportScan(Resilvered)
			assert.Contains(t, r.Await(task, TaskSucceeded), "D2 has taken the place of D0")
			r.AwaitVdevs(pool, "data: D2 D1")
			r.AfterAPass(pool)
			r.Await(pool, Available)
			assert.Equal(t, effect, len(r.Calls("zpool replace")) == 0)
		})
	}
}

func TestReplaceTaskForADiskThatIsGoneWaitsForTheWipeOfTheNewOne(t *testing.T) {
	r := NewRig(t)
	r.PlugIn("X", "bay1", 4<<30)
	r.Dirty("D2")
	pool := r.ZPool("tank", "vdevs: [{name: data, type: mirror, devices: [D0, X]}]")
	r.Await(pool, Available)
	r.Pull("X")
	r.DisksChanged()
	r.AwaitSummary(pool, v1alpha1.ReasonDegraded)
	replace := r.Task("Replace, disk: BAY1, newDisk: D2")
	r.Await(replace, Stalled.Because(v1alpha1.ReasonDisksUnavailable))

	wipe := r.WipeTask("D2")
	stale := r.TaskPlan(wipe)
	assert.Contains(t, stale.Steps[0].Description, "ext4")
	r.Dirty("D2")
	r.ApproveTask(wipe, stale)
	r.AwaitOtherPlan(wipe, stale)
	assert.Empty(t, r.Calls("disks wipe"))

	r.RunTask(wipe)
	r.Await(replace, TaskSucceeded)
	r.AwaitVdevs(pool, "data: D0 D2")
}

func TestKeepSpareTask(t *testing.T) {
	r := NewRig(t)
	pool := r.Spared("")
	r.Await(r.Task("KeepSpare, disk: X"), TaskRefused)
	r.Pull("X")
	r.DisksChanged()
	r.AwaitVdevs(pool, "data: D0 X D2, hot: D2, hot: D3")
	var task *v1alpha1.ZTask
	r.CrashDuring("zpool detach", true, func() { task = r.Task("KeepSpare, disk: D2") })
	r.Await(task, TaskSucceeded)
	r.AwaitVdevs(pool, "data: D0 D2, hot: D3")
	assert.Empty(t, r.Calls("zpool detach"))
}

func TestWipeTaskSparesTheDisksOfAPoolUntilItIsDestroyed(t *testing.T) {
	r := NewRig(t)
	r.Tank()
	assert.Contains(t, r.Await(r.WipeTask("D0"), TaskRefused), PoolName)
	assert.Contains(t, r.Await(r.WipeTask("nosuch"), TaskRefused), "ZNode")
	r.Await(r.WipeTask("D3"), TaskSucceeded)
	r.RunTask(r.Task("Export"))
	assert.Contains(t, r.Await(r.WipeTask("D0"), TaskRefused), "may need it")
	assert.Empty(t, r.Calls("disks wipe"))

	r.Await(r.Task("Import"), TaskSucceeded)
	r.RunTask(r.Task("Destroy"))
	r.Dirty("D0")
	r.RunTask(r.WipeTask("D0"))
	assert.Len(t, r.Calls("disks wipe"), 1)
}
