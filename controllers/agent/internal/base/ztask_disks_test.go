package base_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

func (r *rig) wipeTask(disk string) *v1alpha1.ZTask {
	return r.anyTask(fmt.Sprintf("action: Wipe, nodeName: %s, disk: %s", r.nodeName, disk))
}

func TestOfflineOnlineAndClearTasks(t *testing.T) {
	r := newRig(t)
	pool := r.tank()
	guid := pool.Status.Vdevs[0].Disks[0].GUID
	r.ForgetCalls()
	assert.Contains(t, r.await(r.task("Offline, disk: D3"), taskRefused), "no member")

	task := r.task("Offline, disk: d0")
	plan := r.taskPlan(task)
	assert.Empty(t, r.vdevChanges())
	r.crashDuring("zpool offline", true, func() { r.approveTask(task, plan) })
	r.await(task, taskSucceeded)
	assert.Contains(t, r.await(r.task("Offline, disk: D1"), taskRefused), "no redundancy")

	r.await(r.task("Online, disk: fake-D0"), taskSucceeded)
	r.await(r.task("Clear, disk: '"+guid+"'"), taskSucceeded)
	assert.Equal(t, []string{"zpool online " + poolName + " " + guid, "zpool clear " + poolName + " " + guid}, r.vdevChanges())
}

func TestReplaceTaskForAHealthyDiskAcrossCrashes(t *testing.T) {
	for _, effect := range []bool{false, true} {
		t.Run(fmt.Sprint("after the command: ", effect), func(t *testing.T) {
			r := newRig(t)
			pool := r.tank()
			r.SlowResilvers()
			task := r.task("Replace, disk: D0, newDisk: D2")
			plan := r.taskPlan(task)
			assert.Empty(t, r.Calls("zpool replace"))
			r.crashDuring("zpool replace", effect, func() { r.approveTask(task, plan) })
			r.reportScan(resilvering)
			r.until(task, func(c *assert.CollectT) { assert.NotEmpty(c, task.Status.TimeLeft) })

			r.FinishResilver(poolName)
			r.reportScan(resilvered)
			assert.Contains(t, r.await(task, taskSucceeded), "D2 has taken the place of D0")
			r.awaitVdevs(pool, "data: D2 D1")
			r.afterAPass(pool)
			r.await(pool, available)
			assert.Equal(t, effect, len(r.Calls("zpool replace")) == 0)
		})
	}
}

func TestReplaceTaskForADiskThatIsGoneWaitsForTheWipeOfTheNewOne(t *testing.T) {
	r := newRig(t)
	r.PlugIn("X", "bay1", 4<<30)
	r.Dirty("D2")
	pool := r.zpool("tank", "vdevs: [{name: data, type: mirror, devices: [D0, X]}]")
	r.await(pool, available)
	r.Pull("X")
	r.disksChanged()
	r.awaitSummary(pool, v1alpha1.ReasonDegraded)
	replace := r.task("Replace, disk: BAY1, newDisk: D2")
	r.await(replace, verdict{stalled, v1alpha1.ReasonDisksUnavailable})

	wipe := r.wipeTask("D2")
	stale := r.taskPlan(wipe)
	assert.Contains(t, stale.Steps[0].Description, "ext4")
	r.Dirty("D2")
	r.approveTask(wipe, stale)
	r.awaitOtherPlan(wipe, stale)
	assert.Empty(t, r.Calls("disks wipe"))

	r.runTask(wipe)
	r.await(replace, taskSucceeded)
	r.awaitVdevs(pool, "data: D0 D2")
}

func TestKeepSpareTask(t *testing.T) {
	r := newRig(t)
	pool := r.spared("")
	r.await(r.task("KeepSpare, disk: X"), taskRefused)
	r.Pull("X")
	r.disksChanged()
	r.awaitVdevs(pool, "data: D0 X D2, hot: D2, hot: D3")
	var task *v1alpha1.ZTask
	r.crashDuring("zpool detach", true, func() { task = r.task("KeepSpare, disk: D2") })
	r.await(task, taskSucceeded)
	r.awaitVdevs(pool, "data: D0 D2, hot: D3")
	assert.Empty(t, r.Calls("zpool detach"))
}

func TestWipeTaskSparesTheDisksOfAPoolUntilItIsDestroyed(t *testing.T) {
	r := newRig(t)
	r.tank()
	assert.Contains(t, r.await(r.wipeTask("D0"), taskRefused), poolName)
	assert.Contains(t, r.await(r.wipeTask("nosuch"), taskRefused), "ZNode")
	r.await(r.wipeTask("D3"), taskSucceeded)
	r.runTask(r.task("Export"))
	assert.Contains(t, r.await(r.wipeTask("D0"), taskRefused), "may need it")
	assert.Empty(t, r.Calls("disks wipe"))

	r.await(r.task("Import"), taskSucceeded)
	r.runTask(r.task("Destroy"))
	r.Dirty("D0")
	r.runTask(r.wipeTask("D0"))
	assert.Len(t, r.Calls("disks wipe"), 1)
}
