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
)

func TestGrowMirrorByName(t *testing.T) {
	t.Parallel()
	d := plugDisks(t, roomy(series(5))...)
	p := settledPool(t, "mirror", stripe(d[0]))
	load := p.startWorkload(t)

	p.reshape(t, mirror(d[:2]...), d[1:2], "zpool attach")
	assertLayout(t, p, "data mirror 2")
	p.reshape(t, mirror(d[:3]...), d[2:3], "zpool attach")
	assertLayout(t, p, "data mirror 3")
	p.reshape(t, mirror(d[1:3]...), nil, "zpool detach")
	p.awaitMembers(t, "data", d[1:3]...)
	load.check(t)

	first, second := vdevGroup("data", "type: mirror", d[1:3]...), vdevGroup("more", "type: mirror", d[3:]...)
	plan := p.reshape(t, vdevGroups(first, second), d[3:], "zpool add")
	assert.NotEqual(t, plan.Capacity.Before, plan.Capacity.After)
	assertLayout(t, p, "data mirror 2", "data mirror 2")

	// The vdev that goes is the one with the sample.
	p.reshape(t, vdevGroups(second), nil, "zpool remove")
	awaitLayout(t, p, "data mirror 2")
	p.awaitMembers(t, "more", d[3:]...)
	load.finish(t, p)
}

func TestGrowMirrorBySelector(t *testing.T) {
	t.Parallel()
	d := plugDisks(t, series(6)...)
	spec := func(width, count int) string {
		return fmt.Sprintf("vdevs: [{name: data, type: mirror, width: %d, count: %d, selector: {model: %s}}]", width, count, d[0].Model)
	}
	p := settledPool(t, "selected", spec(2, 1))
	file := p.readyDataset(t, "kept", "").file()
	sum := file.write(t)

	p.reshape(t, spec(2, 2), nil, "zpool add")
	assertLayout(t, p, "data mirror 2", "data mirror 2")
	p.reshape(t, spec(3, 2), nil, "zpool attach")
	assertLayout(t, p, "data mirror 3", "data mirror 3")
	p.apply(t, "%s", spec(3, 3))
	assert.Nil(t, p.stalledButReady(t, v1alpha1.ReasonDisksUnavailable).Status.Plan)
	p.reshape(t, spec(2, 2), nil, "zpool detach")
	assertLayout(t, p, "data mirror 2", "data mirror 2")
	assert.Equal(t, sum, file.read(t))
}

func TestGrowRaidz(t *testing.T) {
	t.Parallel()
	hardware := series(10)
	roomy(hardware[3:])
	d := plugDisks(t, hardware...)
	small, large, more := d[:3], d[3:6], d[6:]
	raidz := func(name string, disks []disk) string { return vdevGroup(name, "type: raidz1", disks...) }
	p := settledPool(t, "raidz", vdevGroups(raidz("data", small)))
	load, size := p.startWorkload(t), p.rawSize(t)

	p.reshape(t, vdevGroups(raidz("data", large)), large, "zpool replace", "zpool online -e")
	p.awaitMembers(t, "data", large...)
	assert.Greater(t, p.rawSize(t), 3*size)
	load.check(t)

	p.reshape(t, vdevGroups(raidz("data", large), raidz("more", more[:3])), more, "zpool add")
	assertLayout(t, p, "data raidz1 3", "data raidz1 3")

	wider := vdevGroups(raidz("data", slices.Concat(large, more[3:])), raidz("more", more[:3]))
	if zfsSeries(t) < zfs.V23 {
		p.apply(t, "%s", wider)
		assert.Nil(t, p.stalledButReady(t, v1alpha1.ReasonLayoutChanged, "2.3").Status.Plan)
		assert.Equal(t, []string{"data raidz1 3", "data raidz1 3"}, layoutOnDisk(t, p))
	} else {
		size = p.rawSize(t)
		p.reshape(t, wider, more[3:], "zpool attach")
		server.sh(t, "zpool wait -t raidz_expand %s", p.name)
		awaitLayout(t, p, "data raidz1 4", "data raidz1 3")
		server.await(t, "larger", `[ "$(zpool get -Hp -o value size %s)" -le %d ] || echo larger`, p.name, size)
		p.apply(t, "%s", vdevGroups(raidz("data", large), raidz("more", more[:3])))
		p.stalledButReady(t, v1alpha1.ReasonLayoutChanged, "data")
	}
	load.finish(t, p)
}

// Not parallel: it holds up every resilver on the node.
func TestGrowByLargerDisksOneAtATime(t *testing.T) {
	hardware := series(4)
	roomy(hardware[2:])
	d := plugDisks(t, hardware...)
	p := settledPool(t, "larger", mirror(d[:2]...))
	load, size := p.startWorkload(t), p.rawSize(t)

	plan := p.propose(t, mirror(d[2:]...), d[2:])
	require.Len(t, plan.Steps, 3, planText(plan))
	for i, command := range []string{"zpool replace", "zpool replace", "zpool online -e"} {
		assert.Contains(t, strings.Join(plan.Steps[i].Commands, "\n"), command)
	}
	assert.NotEqual(t, plan.Capacity.Before, plan.Capacity.After)

	const holdScans = "echo %d >/sys/module/zfs/parameters/zfs_scan_suspend_progress"
	release := server.later(t, holdScans, 0)
	server.sh(t, holdScans, 1)
	p.approve(t, plan.ID)
	server.await(t, "1", "zpool status %s | grep -c replacing- || true", p.name)
	p.nextPass(t)
	obj := p.nextPass(t)
	assert.True(t, says(obj, v1alpha1.Ready, "True", v1alpha1.ReasonPlanRunning) && !holds(obj, v1alpha1.Stalled), describe(obj))
	assert.Len(t, p.history(t, "zpool replace"), 1, "the second disk waits for the first resilver")

	release()
	p.awaitMembers(t, "data", d[2:]...)
	assert.Greater(t, p.rawSize(t), 3*size)
	load.finish(t, p)
}

func TestGrowOnlyByAFreshApproval(t *testing.T) {
	t.Parallel()
	hardware := series(5)
	hardware[3].Model, hardware[4].Model = hardware[3].Serial, hardware[3].Serial
	d := plugDisks(t, hardware[:4]...)
	p := settledPool(t, "approval", mirror(d[:2]...))

	t.Log("an approval of a plan that an edit has replaced")
	stale := p.propose(t, mirror(d[0], d[1], d[3]), d[3:], "zpool attach")
	first := p.propose(t, mirror(d[:3]...), d[2:], "zpool attach")
	require.NotEqual(t, stale.ID, first.ID)
	p.approve(t, stale.ID)
	p.assertStillWaiting(t, first)
	p.approve(t, stale.ID, first.ID)
	p.awaitMembers(t, "data", d[:3]...)

	t.Log("an approval that is left in place when the very same steps come up again")
	p.approve(t, first.ID, p.propose(t, mirror(d[:2]...), nil, "zpool detach").ID)
	p.awaitMembers(t, "data", d[:2]...)
	require.NoError(t, detach(false, hardware[2:3]))
	_, err := attach(false, hardware[2:3])
	require.NoError(t, err)
	d[2].awaitState(t, v1alpha1.DiskBlank)
	again := p.propose(t, mirror(d[:3]...), d[2:], "zpool attach")
	assert.Equal(t, planText(first), planText(again))
	assert.NotEqual(t, first.ID, again.ID)

	t.Log("an approval given before the disk was swapped")
	bySelector := fmt.Sprintf("vdevs: [{name: data, type: mirror, width: 3, selector: {model: %s}}]", d[3].Model)
	early := p.propose(t, bySelector, d[3:], "zpool attach")
	p.pause(t)
	p.approve(t, early.ID)
	d[3].pull(t)
	other := plugDisks(t, hardware[4])
	other[0].awaitState(t, v1alpha1.DiskBlank)
	blank := fingerprints(t, other...)
	p.resume(t)
	late := p.await(t, "waiting with another plan", func(obj *v1alpha1.ZPool) bool {
		return obj.Status.Plan != nil && !slices.Contains([]string{"", early.ID}, obj.Status.Plan.ID)
	}).Status.Plan
	p.assertStillWaiting(t, late)
	assert.Equal(t, blank, fingerprints(t, other...))
	assert.Len(t, p.history(t, "zpool attach"), 1)
}

func TestGrowByAWiderRaidz(t *testing.T) {
	t.Parallel()
	d := newDisks(t, 7)
	narrow := vdevGroup("narrow", "type: raidz1", d[:3]...)
	p := settledPool(t, "wider", vdevGroups(narrow))
	p.reshape(t, vdevGroups(narrow, vdevGroup("wide", "type: raidz1", d[3:]...)), d[3:], "raidz1")
	p.awaitMembers(t, "wide", d[3:]...)
}
