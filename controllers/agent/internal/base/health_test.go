package base_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/testutil/testenv"
)

func (r *rig) awaitLED(slot, light, want string) {
	r.t.Helper()
	testenv.Eventually(r.t, func(c *assert.CollectT) {
		have, _ := os.ReadFile(filepath.Join(slot, light))
		assert.Equal(c, want, string(have), light)
	})
}

func TestAFailingDiskIsNamedBeforeZFSFaultsIt(t *testing.T) {
	r := newRig(t)
	pool, slot := r.tank(), r.Seat("D1", 3)
	r.SetSMART("D1", `{"smart_status": {"passed": true}, "scsi_pending_defects": {"count": 8}}`)
	r.whileStopped(func() { r.watchesHealth = true })

	for _, obj := range []v1alpha1.Object{pool, r.znode()} {
		r.awaitSummary(obj, v1alpha1.ReasonDiskFailing)
		assert.Contains(t, outcome.Get(obj, v1alpha1.Healthy).Message, "disk D1 in bay e0s3 has 8 sectors that it cannot read")
	}
	assert.Equal(t, "ONLINE", pool.Status.Health)
	r.awaitLED(slot, "fault", "1")
	inspection := r.anyTask("action: Inspect, nodeName: " + r.nodeName)
	r.await(inspection, taskSucceeded)
	assert.Contains(t, inspection.Status.Findings.Temperatures, v1alpha1.Temperature{Disk: "fake-D0", Celsius: new(int64(31))})

	r.whileStopped(func() {})
	r.await(r.task("Inspect"), taskSucceeded)
	assert.Empty(t, r.Calls("smartctl"), "a new process has the last readings")
	r.awaitSummary(pool, v1alpha1.ReasonDiskFailing)

	r.patch(r.znode(), "spec: {smart: {interval: 0s}}")
	r.awaitSummary(pool, v1alpha1.ReasonAvailable)
	r.awaitLED(slot, "fault", "0")
}

func TestLEDsOfADiskThatIsGone(t *testing.T) {
	r := newRig(t)
	slot := r.Seat("D1", 3)
	r.whileStopped(func() { r.watchesHealth = true })
	pool := r.tank()
	r.await(r.task("Locate, disk: e0s3, duration: 1s"), taskSucceeded)
	r.awaitLED(slot, "locate", "0")

	r.Pull("D1")
	r.poke(pool)
	r.awaitLED(slot, "fault", "1")
	task := r.task("Locate, disk: d1")
	r.awaitLED(slot, "locate", "1")
	r.whileStopped(func() { r.remove(task) })
	r.awaitLED(slot, "locate", "0")

	assert.Contains(t, r.await(r.task("Locate, disk: D0"), taskSucceeded), "no LED")
	r.await(r.task("Locate, disk: D9"), taskRefused)
}

func TestInspectChangesNothing(t *testing.T) {
	r := newRig(t)
	r.tank()
	r.readyDataset("media", "properties: {recordsize: 1Mi, quota: none}")
	r.ByHand("zfs create -o sharenfs=on -o atime=off POOL/theirs")
	r.ForgetCalls()

	task := r.task("Inspect")
	r.await(task, taskSucceeded)
	found := task.Status.Findings
	require.Len(t, found.Datasets, 3)
	assert.Equal(t, poolName, found.Pool.Name)
	assert.Equal(t, v1alpha1.Properties{"recordsize": v1alpha1.StringValue("1M")}, found.Datasets[1].Properties)
	assert.Equal(t, "on", found.Datasets[2].ShareNFS)

	task = r.task("Inspect, inspect: {after: /media}")
	r.await(task, taskSucceeded)
	assert.Len(t, task.Status.Findings.Datasets, 1)

	task = r.task("Inspect, inspect: {subject: plan, vdevs: [{name: data, type: mirror, devices: [D0, D1, D2]}, {name: s, role: spare, devices: [D3]}]}")
	r.await(task, taskSucceeded)
	steps := task.Status.Findings.Plan.Steps
	require.Len(t, steps, 2)
	assert.True(t, steps[0].Approved && !steps[1].Approved, "only the attach needs approval: %+v", steps)
	assert.Empty(t, r.Changes())
}

func TestTrashComesBackUnderAnotherName(t *testing.T) {
	r := newRig(t)
	r.tank()
	old := r.readyDataset("old", "deletionPolicy: Delete")
	r.remove(old)
	task := r.task("Inspect")
	r.await(task, taskSucceeded)
	item := task.Status.Findings.Datasets[1]
	require.NotNil(t, item.Trash)

	source := "source: {trash: {name: " + poolName + "/" + item.Path + "}}"
	assert.Equal(t, old.Status.GUID, r.readyDataset("new", source).Status.GUID)
	assert.True(t, r.onDisk("new").Mounted)
	r.await(r.dataset("again", "again", source), verdict{stalled, v1alpha1.ReasonSourceNotReady})
	assert.Nil(t, r.onDisk("again"), "what is missing is not made empty")
}
