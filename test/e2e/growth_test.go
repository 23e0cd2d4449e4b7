//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

func TestGrowMirrorByName(t *testing.T) {
	t.Parallel()
	d := PlugDisks(t, Roomy(Series(5))...)
	p := SettledPool(t, "mirror", Stripe(d[0]))
	load := p.StartWorkload(t)

	p.Reshape(t, Mirror(d[:2]...), d[1:2], "zpool attach")
	assertLayout(t, p, "data mirror 2")
	p.Reshape(t, Mirror(d[:3]...), d[2:3], "zpool attach")
	assertLayout(t, p, "data mirror 3")
	p.Reshape(t, Mirror(d[1:3]...), nil, "zpool detach")
	p.AwaitMembers(t, "data", d[1:3]...)
	load.Check(t)

	first, second := VdevGroup("data", "type: mirror", d[1:3]...), VdevGroup("more", "type: mirror", d[3:]...)
	plan := p.Reshape(t, VdevGroups(first, second), d[3:], "zpool add")
	assert.NotEqual(t, plan.Capacity.Before, plan.Capacity.After)
	assertLayout(t, p, "data mirror 2", "data mirror 2")

	// The vdev that goes is the one with the sample.
	p.Reshape(t, VdevGroups(second), nil, "zpool remove")
	awaitLayout(t, p, "data mirror 2")
	p.AwaitMembers(t, "more", d[3:]...)
	load.Finish(t, p)
}

func TestGrowMirrorBySelector(t *testing.T) {
	t.Parallel()
	d := PlugDisks(t, Series(6)...)
	spec := func(width, count int) string {
		return fmt.Sprintf("vdevs: [{name: data, type: mirror, width: %d, count: %d, selector: {model: %s}}]", width, count, d[0].Model)
	}
	p := SettledPool(t, "selected", spec(2, 1))
	file := p.ReadyDataset(t, "kept", "").File()
	sum := file.Write(t)

	p.Reshape(t, spec(2, 2), nil, "zpool add")
	assertLayout(t, p, "data mirror 2", "data mirror 2")
	p.Reshape(t, spec(3, 2), nil, "zpool attach")
	assertLayout(t, p, "data mirror 3", "data mirror 3")
	p.Apply(t, "%s", spec(3, 3))
	assert.Nil(t, p.StalledButReady(t, v1alpha1.ReasonDisksUnavailable).Status.Plan)
	p.Reshape(t, spec(2, 2), nil, "zpool detach")
	assertLayout(t, p, "data mirror 2", "data mirror 2")
	assert.Equal(t, sum, file.Read(t))
}

func TestGrowRaidz(t *testing.T) {
	t.Parallel()
	hardware := Series(10)
	Roomy(hardware[3:])
	d := PlugDisks(t, hardware...)
	small, large, more := d[:3], d[3:6], d[6:]
	raidz := func(name string, disks []Disk) string { return VdevGroup(name, "type: raidz1", disks...) }
	p := SettledPool(t, "raidz", VdevGroups(raidz("data", small)))
	load, size := p.StartWorkload(t), p.RawSize(t)

	p.Reshape(t, VdevGroups(raidz("data", large)), large, "zpool replace", "zpool online -e")
	p.AwaitMembers(t, "data", large...)
	assert.Greater(t, p.RawSize(t), 3*size)
	load.Check(t)

	p.Reshape(t, VdevGroups(raidz("data", large), raidz("more", more[:3])), more, "zpool add")
	assertLayout(t, p, "data raidz1 3", "data raidz1 3")

	wider := VdevGroups(raidz("data", slices.Concat(large, more[3:])), raidz("more", more[:3]))
	if ZFSSeries(t) < zfs.V23 {
		p.Apply(t, "%s", wider)
		assert.Nil(t, p.StalledButReady(t, v1alpha1.ReasonLayoutChanged, "2.3").Status.Plan)
		assert.Equal(t, []string{"data raidz1 3", "data raidz1 3"}, layoutOnDisk(t, p))
	} else {
		size = p.RawSize(t)
		p.Reshape(t, wider, more[3:], "zpool attach")
		Server.Sh(t, "zpool wait -t raidz_expand %s", p.Name)
		awaitLayout(t, p, "data raidz1 4", "data raidz1 3")
		Server.Await(t, "larger", `[ "$(zpool get -Hp -o value size %s)" -le %d ] || echo larger`, p.Name, size)
		p.Apply(t, "%s", VdevGroups(raidz("data", large), raidz("more", more[:3])))
		p.StalledButReady(t, v1alpha1.ReasonLayoutChanged, "data")
	}
	load.Finish(t, p)
}

// Not parallel: it holds up every resilver on the node.
func TestGrowByLargerDisksOneAtATime(t *testing.T) {
	hardware := Series(4)
	Roomy(hardware[2:])
	d := PlugDisks(t, hardware...)
	p := SettledPool(t, "larger", Mirror(d[:2]...))
	load, size := p.StartWorkload(t), p.RawSize(t)

	plan := p.Propose(t, Mirror(d[2:]...), d[2:])
	require.Len(t, plan.Steps, 3, PlanText(plan))
	for i, command := range []string{"zpool replace", "zpool replace", "zpool online -e"} {
		assert.Contains(t, strings.Join(plan.Steps[i].Commands, "\n"), command)
	}
	assert.NotEqual(t, plan.Capacity.Before, plan.Capacity.After)

	const holdScans = "echo %d >/sys/module/zfs/parameters/zfs_scan_suspend_progress"
	release := Server.Later(t, holdScans, 0)
	Server.Sh(t, holdScans, 1)
	p.Approve(t, plan.ID)
	Server.Await(t, "1", "zpool status %s | grep -c replacing- || true", p.Name)
	p.NextPass(t)
	obj := p.NextPass(t)
	assert.True(t, Says(obj, v1alpha1.Ready, "True", v1alpha1.ReasonPlanRunning) && !Holds(obj, v1alpha1.Stalled), Describe(obj))
	assert.Len(t, p.History(t, "zpool replace"), 1, "the second disk waits for the first resilver")

	release()
	p.AwaitMembers(t, "data", d[2:]...)
	assert.Greater(t, p.RawSize(t), 3*size)
	load.Finish(t, p)
}

func TestGrowOnlyByAFreshApproval(t *testing.T) {
	t.Parallel()
	hardware := Series(5)
	hardware[3].Model, hardware[4].Model = hardware[3].Serial, hardware[3].Serial
	d := PlugDisks(t, hardware[:4]...)
	p := SettledPool(t, "approval", Mirror(d[:2]...))

	t.Log("an approval of a plan that an edit has replaced")
	stale := p.Propose(t, Mirror(d[0], d[1], d[3]), d[3:], "zpool attach")
	first := p.Propose(t, Mirror(d[:3]...), d[2:], "zpool attach")
	require.NotEqual(t, stale.ID, first.ID)
	p.Approve(t, stale.ID)
	p.AssertStillWaiting(t, first)
	p.Approve(t, stale.ID, first.ID)
	p.AwaitMembers(t, "data", d[:3]...)

	t.Log("an approval that is left in place when the very same steps come up again")
	p.Approve(t, first.ID, p.Propose(t, Mirror(d[:2]...), nil, "zpool detach").ID)
	p.AwaitMembers(t, "data", d[:2]...)
	require.NoError(t, Detach(false, hardware[2:3]))
	_, err := Attach(false, hardware[2:3])
	require.NoError(t, err)
	d[2].AwaitState(t, v1alpha1.DiskBlank)
	again := p.Propose(t, Mirror(d[:3]...), d[2:], "zpool attach")
	assert.Equal(t, PlanText(first), PlanText(again))
	assert.NotEqual(t, first.ID, again.ID)

	t.Log("an approval given before the disk was swapped")
	bySelector := fmt.Sprintf("vdevs: [{name: data, type: mirror, width: 3, selector: {model: %s}}]", d[3].Model)
	early := p.Propose(t, bySelector, d[3:], "zpool attach")
	p.Pause(t)
	p.Approve(t, early.ID)
	d[3].Pull(t)
	other := PlugDisks(t, hardware[4])
	other[0].AwaitState(t, v1alpha1.DiskBlank)
	blank := Fingerprints(t, other...)
	p.Resume(t)
	late := p.Await(t, "waiting with another plan", func(obj *v1alpha1.ZPool) bool {
		return obj.Status.Plan != nil && !slices.Contains([]string{"", early.ID}, obj.Status.Plan.ID)
	}).Status.Plan
	p.AssertStillWaiting(t, late)
	assert.Equal(t, blank, Fingerprints(t, other...))
	assert.Len(t, p.History(t, "zpool attach"), 1)
}

func TestGrowByAWiderRaidz(t *testing.T) {
	t.Parallel()
	d := NewDisks(t, 7)
	narrow := VdevGroup("narrow", "type: raidz1", d[:3]...)
	p := SettledPool(t, "wider", VdevGroups(narrow))
	p.Reshape(t, VdevGroups(narrow, VdevGroup("wide", "type: raidz1", d[3:]...)), d[3:], "raidz1")
	p.AwaitMembers(t, "wide", d[3:]...)
}
