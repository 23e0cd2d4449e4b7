package base_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/testutil/fakenode"
	"github.com/zfs-operator/zfs-operator/internal/testutil/testenv"
)

var (
	planWaiting = verdict{ready, v1alpha1.ReasonPlanWaiting}
	planRunning = verdict{ready, v1alpha1.ReasonPlanRunning}
)

func (r *rig) approve(obj v1alpha1.Object, ids ...string) {
	r.patch(obj, fmt.Sprintf("metadata: {annotations: {%s: '%s'}}", v1alpha1.ApproveAnnotation, strings.Join(ids, ", ")))
}

// awaitPlan returns the id of the plan that waits after the last edit.
func (r *rig) awaitPlan(pool *v1alpha1.ZPool) string {
	r.t.Helper()
	message := r.await(pool, planWaiting)
	require.Contains(r.t, message, pool.Status.Plan.ID)
	return pool.Status.Plan.ID
}

// vdevChanges leaves out the marks.
func (r *rig) vdevChanges() []string {
	return slices.DeleteFunc(r.Changes(), func(change string) bool { return strings.HasPrefix(change, "zfs ") })
}

// afterAPass returns once a pass has begun and ended.
func (r *rig) afterAPass(pool *v1alpha1.ZPool) {
	r.patch(pool, fmt.Sprintf("spec: {trashRetention: %dh}", counter.Add(1)))
	r.until(pool, func(c *assert.CollectT) { assert.Equal(c, pool.Generation, pool.Status.ObservedGeneration) })
}

func serials(pool *v1alpha1.ZPool) string {
	var vdevs []string
	for _, vdev := range pool.Status.Vdevs {
		text := vdev.Group + ":"
		for _, disk := range vdev.Disks {
			text += " " + disk.Serial
		}
		vdevs = append(vdevs, text)
	}
	return strings.Join(vdevs, ", ")
}

func (r *rig) awaitVdevs(pool *v1alpha1.ZPool, want string) {
	r.t.Helper()
	r.until(pool, func(c *assert.CollectT) { assert.Equal(c, want, serials(pool)) })
}

func TestAnApprovalRunsItsOwnPlanOnce(t *testing.T) {
	r := newRig(t)
	const one, two = "spec: {" + anyMirror + "}", "spec: {vdevs: [{name: data, type: mirror, width: 2, count: 2, selector: {model: FAKE}}]}"
	pool := r.zpool("tank", anyMirror)
	r.await(pool, available)
	r.ForgetCalls()
	r.patch(pool, two)
	stale := r.awaitPlan(pool)
	add := "zpool add " + poolName + " " + fakenode.Mirror("D2", "D3")
	assert.Equal(t, []string{add}, pool.Status.Plan.Steps[0].Commands)
	assert.Equal(t, v1alpha1.PlanCapacity{Before: "4Gi", After: "8Gi"}, pool.Status.Plan.Capacity)
	assert.Equal(t, v1alpha1.ReasonPlanWaiting, pool.Status.Summary)
	r.whileStopped(func() {})
	r.afterAPass(pool)
	assert.Equal(t, stale, r.awaitPlan(pool), "the id outlasts a restart")

	r.whileStopped(func() {
		r.approve(pool, stale)
		r.Pull("D3")
		r.Plug("D4")
	})
	r.afterAPass(pool)
	id := r.awaitPlan(pool)
	assert.NotEqual(t, stale, id, "the disks were swapped")
	r.pause(pool, true)
	r.approve(pool, stale, id)
	r.afterAPass(pool)
	assert.Empty(t, r.vdevChanges())

	r.pause(pool, false)
	r.awaitVdevs(pool, "data: D0 D1, data: D2 D4")
	r.await(pool, available)
	assert.Nil(t, pool.Status.Plan)

	r.patch(pool, one)
	r.approve(pool, id, r.awaitPlan(pool))
	r.await(pool, available)
	for _, serial := range []string{"D2", "D4"} {
		r.Dirty(serial)
		inv, err := r.node.Disks.Scan(t.Context())
		require.NoError(t, err)
		disk, _, err := inv.Find(serial)
		require.NoError(t, err)
		require.NoError(t, r.node.Disks.Wipe(t.Context(), disk.Device))
	}
	r.ForgetCalls()
	r.patch(pool, two)
	assert.NotEqual(t, id, r.awaitPlan(pool), "the same steps on the same disks")
	r.afterAPass(pool)
	assert.Empty(t, r.vdevChanges())
}

func TestAnApprovedPlanGoesOnAfterARestart(t *testing.T) {
	r := newRig(t)
	pool := r.tank()
	r.SlowResilvers()
	r.PlugIn("B0", "", 8<<30)
	r.PlugIn("B1", "", 8<<30)
	r.patch(pool, "spec: {vdevs: [{name: data, type: mirror, devices: [B0, B1]}]}")
	r.approve(pool, r.awaitPlan(pool))
	r.awaitVdevs(pool, "data: D0 B0 D1")
	assert.Contains(t, r.await(pool, planRunning), "waiting for the replacement in data vdev mirror-0")

	r.whileStopped(func() {
		r.approve(pool)
		r.FinishResilver(poolName)
	})
	r.awaitVdevs(pool, "data: B0 D1 B1")
	r.FinishResilver(poolName)
	r.Emit(poolName, stateChange)
	r.await(pool, available)
	assert.Regexp(t, `^zpool replace \S+ \d+ \S+B1\nzpool online -e \S+ \d+ \d+$`, strings.Join(r.vdevChanges(), "\n"))
}

func TestAnEditThatCannotBeDoneLeavesThePoolReady(t *testing.T) {
	r := newRig(t)
	pool := r.tank()
	r.ForgetCalls()
	r.patch(pool, "spec: {vdevs: [{name: data, type: raidz1, devices: [D0, D1]}]}")
	r.await(pool, verdict{readyStalled, v1alpha1.ReasonLayoutChanged})
	r.patch(pool, "spec: {vdevs: [{name: data, type: mirror, devices: [D0, typo]}]}")
	r.await(pool, verdict{readyStalled, v1alpha1.ReasonDisksUnavailable})
	assert.Empty(t, r.Changes())
}

func TestLogAndCacheComeWithoutApproval(t *testing.T) {
	r := newRig(t)
	pool := r.tank()
	const data, log = "{name: data, type: mirror, devices: [D0, D1]}", "{name: l, role: log, type: stripe, devices: [D2], partitionSize: 1Gi}"
	r.patch(pool, "spec: {vdevs: ["+data+", "+log+", {name: c, role: cache, devices: [D2], partitionSize: 2Gi}]}")
	r.awaitVdevs(pool, "data: D0 D1, l: D2, c: D2")
	r.patch(pool, "spec: {vdevs: ["+data+"]}")
	r.awaitVdevs(pool, "data: D0 D1, l: D2")
	r.awaitPlan(pool)
	assert.Equal(t, "remove log disk D2", pool.Status.Plan.Steps[0].Description)
}

func TestUnequalRedundancyIsCreatedByApproval(t *testing.T) {
	r := newRig(t)
	pool := r.zpool("tank", "vdevs: [{name: a, type: mirror, devices: [D0, D1]}, {name: b, type: stripe, devices: [D2]}]")
	assert.Contains(t, r.await(pool, verdict{stalled, v1alpha1.ReasonPlanWaiting}), "differ in redundancy")
	assert.Empty(t, r.Changes())
	command := pool.Status.Plan.Steps[0].Commands[0]
	r.approve(pool, pool.Status.Plan.ID)
	r.await(pool, available)
	assert.Equal(t, []string{command}, r.vdevChanges())
	assert.Contains(t, command, "zpool create -f ")
}

func TestACreationThatStoppedAfterSlicingResumes(t *testing.T) {
	r := newRig(t)
	r.Fail("zpool create", assert.AnError)
	pool := r.zpool("tank", "vdevs: [{name: data, type: mirror, width: 2, slack: 1Gi, selector: {model: FAKE}}]")
	testenv.Eventually(t, func(c *assert.CollectT) { assert.NotEmpty(c, r.Calls("zpool create")) })
	r.whileStopped(func() { r.Intercept(nil) })
	r.await(pool, available)
	assert.Equal(t, "data: D0 D1", serials(pool))
}
