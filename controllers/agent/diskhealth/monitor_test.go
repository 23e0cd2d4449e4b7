package diskhealth_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	. "github.com/zfs-operator/zfs-operator/controllers/agent/internal/agenttest"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
)

func TestAFailingDiskIsNamedBeforeZFSFaultsIt(t *testing.T) {
	r := NewRig(t)
	pool, slot := r.Tank(), r.Seat("D1", 3)
	r.SetSMART("D1", `{"smart_status": {"passed": true}, "scsi_pending_defects": {"count": 8}}`)
	r.WhileStopped(func() { r.WatchesHealth = true })

	for _, obj := range []v1alpha1.Object{pool, r.ZNode()} {
		r.AwaitSummary(obj, v1alpha1.ReasonDiskFailing)
		assert.Contains(t, outcome.Get(obj, v1alpha1.Healthy).Message, "disk D1 in bay e0s3 has 8 sectors that it cannot read")
	}
	assert.Equal(t, "ONLINE", pool.Status.Health)
	r.AwaitLED(slot, "fault", "1")
	inspection := r.AnyTask("action: Inspect, nodeName: " + r.NodeName)
	r.Await(inspection, TaskSucceeded)
	assert.Contains(t, inspection.Status.Findings.Temperatures, v1alpha1.Temperature{Disk: "fake-D0", Celsius: new(int64(31))})

	r.WhileStopped(func() {})
	r.Await(r.Task("Inspect"), TaskSucceeded)
	assert.Empty(t, r.Calls("smartctl"), "a new process has the last readings")
	r.AwaitSummary(pool, v1alpha1.ReasonDiskFailing)

	r.Patch(r.ZNode(), "spec: {smart: {interval: 0s}}")
	r.AwaitSummary(pool, v1alpha1.ReasonAvailable)
	r.AwaitLED(slot, "fault", "0")
}

func TestLEDsOfADiskThatIsGone(t *testing.T) {
	r := NewRig(t)
	slot := r.Seat("D1", 3)
	r.WhileStopped(func() { r.WatchesHealth = true })
	pool := r.Tank()
	r.Await(r.Task("Locate, disk: e0s3, duration: 1s"), TaskSucceeded)
	r.AwaitLED(slot, "locate", "0")

	r.Pull("D1")
	r.Poke(pool)
	r.AwaitLED(slot, "fault", "1")
	task := r.Task("Locate, disk: d1")
	r.AwaitLED(slot, "locate", "1")
	r.WhileStopped(func() { r.Remove(task) })
	r.AwaitLED(slot, "locate", "0")

	assert.Contains(t, r.Await(r.Task("Locate, disk: D0"), TaskSucceeded), "no LED")
	r.Await(r.Task("Locate, disk: D9"), TaskRefused)
}

func TestInspectChangesNothing(t *testing.T) {
	r := NewRig(t)
	r.Tank()
	r.ReadyDataset("media", "properties: {recordsize: 1Mi, quota: none}")
	r.ByHand("zfs create -o sharenfs=on -o atime=off POOL/theirs")
	r.ForgetCalls()

	task := r.Task("Inspect")
	r.Await(task, TaskSucceeded)
	found := task.Status.Findings
	require.Len(t, found.Datasets, 3)
	assert.Equal(t, PoolName, found.Pool.Name)
	assert.Equal(t, v1alpha1.Properties{"recordsize": v1alpha1.StringValue("1M")}, found.Datasets[1].Properties)
	assert.Equal(t, "on", found.Datasets[2].ShareNFS)

	r.ByHand("zfs create POOL/unseen")
	task = r.Task("Inspect, inspect: {after: /media}")
	r.Await(task, TaskSucceeded)
	assert.Equal(t, found.Datasets[2:], task.Status.Findings.Datasets, "a later page does not read the pool again")

	task = r.Task("Inspect, inspect: {subject: plan, vdevs: [{name: data, type: mirror, devices: [D0, D1, D2]}, {name: s, role: spare, devices: [D3]}]}")
	r.Await(task, TaskSucceeded)
	steps := task.Status.Findings.Plan.Steps
	require.Len(t, steps, 2)
	assert.True(t, steps[0].Approved && !steps[1].Approved, "only the attach needs approval: %+v", steps)
	assert.Empty(t, r.Changes())
}

func TestTrashComesBackUnderAnotherName(t *testing.T) {
	r := NewRig(t)
	r.Tank()
	old := r.ReadyDataset("old", "deletionPolicy: Delete")
	r.Remove(old)
	task := r.Task("Inspect, inspect: {subject: trash}")
	r.Await(task, TaskSucceeded)
	require.Len(t, task.Status.Findings.Datasets, 1)
	item := task.Status.Findings.Datasets[0]
	require.NotNil(t, item.Trash)

	source := "source: {trash: {name: " + PoolName + "/" + item.Path + "}}"
	assert.Equal(t, old.Status.GUID, r.ReadyDataset("new", source).Status.GUID)
	assert.True(t, r.OnDisk("new").Mounted)
	r.Await(r.Dataset("again", "again", source), Stalled.Because(v1alpha1.ReasonSourceNotReady))
	assert.Nil(t, r.OnDisk("again"), "what is missing is not made empty")
}
