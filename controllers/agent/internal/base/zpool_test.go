package base_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	eventsv1 "k8s.io/api/events/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/disks"
	"github.com/zfs-operator/zfs-operator/internal/testutil/fakenode"
	"github.com/zfs-operator/zfs-operator/internal/testutil/testenv"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

const (
	anyMirror   = "vdevs: [{name: data, type: mirror, width: 2, selector: {model: FAKE}}]"
	stateChange = "resource.fs.zfs.statechange"
)

func TestPoolIsCreatedKeptAndLeftAsItIs(t *testing.T) {
	r := newRig(t)
	pool := r.zpool("tank", mirror+", properties: {autotrim: on}")
	r.await(pool, available)
	assert.Regexp(t, "^zpool create -o ashift=12 -o autotrim=on .*"+zfs.MarkObject+"=ZPool/"+pool.Name+" .* "+fakenode.Mirror("D0", "D1")+"$", r.Changes()[0])
	assert.Equal(t, v1alpha1.PoolCapacity{Size: "4Gi", Used: "1Gi", Available: "3Gi", Percent: 25}, pool.Status.Capacity)
	assert.Equal(t, "data", pool.Status.Vdevs[0].Group)
	records, err := r.node.PoolRecords.List()
	require.NoError(t, err)
	assert.Equal(t, pool.Status.GUID, records[0].GUID)

	r.patch(pool, "spec: {properties: null, rootProperties: {atime: off}}")
	r.await(pool, available)
	assert.Contains(t, r.Changes(), "zpool set autotrim=off "+poolName)
	assert.Equal(t, "off", r.onDisk("").Local["atime"])

	r.ForgetCalls()
	r.patch(pool, "spec: {vdevs: [{name: data, type: mirror, devices: [D0, D1, D2]}]}")
	r.awaitPlan(pool)
	r.remove(pool)
	assert.Empty(t, r.Changes())
	records, err = r.node.PoolRecords.List()
	require.NoError(t, err)
	assert.Empty(t, records)

	// As in a new cluster, only the disks know the pool.
	r.ByHand("zpool export POOL")
	assert.Equal(t, pool.Status.GUID, r.tank().Status.GUID)
	assert.True(t, r.onDisk("").Mounted)
}

func TestPoolHealth(t *testing.T) {
	r := newRig(t)
	pool := r.tank()
	media := r.readyDataset("media", "")
	r.Pull("D1")
	r.Emit(poolName, stateChange)
	r.awaitSummary(pool, v1alpha1.ReasonDegraded)
	assert.True(t, outcome.IsReady(pool))
	assert.Contains(t, outcome.Get(pool, v1alpha1.Healthy).Message, "disk D1 is REMOVED")
	testenv.Eventually(t, func(c *assert.CollectT) {
		var events eventsv1.EventList
		require.NoError(c, r.env.Client.List(t.Context(), &events, client.MatchingFields{"regarding.name": pool.Name, "reason": "Degraded", "type": "Warning"}))
		assert.Len(c, events.Items, 1)
	})

	r.whileStopped(func() {
		r.Pull("D0")
		r.SetState(poolName, "SUSPENDED")
	})
	assert.Contains(t, r.await(pool, verdict{stalled, v1alpha1.ReasonPoolSuspended}), "disk D0 is gone")
	r.await(media, verdict{waiting, v1alpha1.ReasonPoolNotReady})
	assert.NotContains(t, strings.Join(r.Calls("z"), "\n"), poolName)
}

func TestPoolIsNeverCreatedAgain(t *testing.T) {
	r := newRig(t)
	pool := r.zpool("tank", anyMirror)
	r.await(pool, available)
	r.whileStopped(func() {
		r.ByHand("zpool export POOL")
		r.Pull("D0", "D1")
		require.NoError(t, r.node.PoolRecords.Delete(pool.Name))
	})
	r.await(pool, verdict{stalled, v1alpha1.ReasonPoolMissing})

	r.pause(pool, true)
	r.await(pool, verdict{waiting, v1alpha1.ReasonPaused})
	r.Plug("D0")
	r.Plug("D1")
	r.Intercept(func(call string, run func() error) error {
		if strings.Contains(call, " -N ") {
			return fakenode.Refusal("pool is imported on other (hostid: 0x1)")
		}
		return run()
	})
	assert.Empty(t, r.Changes())
	r.pause(pool, false)
	assert.Contains(t, r.await(pool, verdict{stalled, v1alpha1.ReasonCannotImport}), "imported on other")

	r.Intercept(nil)
	r.poke(pool)
	r.await(pool, available)
	for _, change := range r.Changes() {
		assert.Regexp(t, `^zfs mount |^zpool import (-d \S+ )+-N `+pool.Status.GUID+"$", change)
	}
}

func TestCreationThatSeemedToFailIsNotRepeated(t *testing.T) {
	r := newRig(t)
	r.Intercept(func(call string, run func() error) error {
		if err := run(); !strings.HasPrefix(call, "zpool create") {
			return err
		}
		r.ByHand("zpool export POOL")
		return assert.AnError
	})
	r.await(r.zpool("tank", anyMirror), available)
	assert.Len(t, r.Calls("zpool create"), 1)
}

func TestPoolIsNotCreated(t *testing.T) {
	r := newRig(t)
	for i, c := range []struct {
		spec, fail string
		err        error
		want       verdict
	}{
		{spec: mirror + ", properties: {autotrin: on}", want: verdict{stalled, v1alpha1.ReasonInvalidProperty}},
		{spec: mirror + ", rootProperties: {mountpoint: /etc}", want: verdict{stalled, v1alpha1.ReasonBadMountpoint}},
		{spec: strings.Replace(anyMirror, "2", "5", 1), want: verdict{stalled, v1alpha1.ReasonDisksUnavailable}},
		{mirror, "disks claim", &disks.RefusedError{}, verdict{waiting, v1alpha1.ReasonDisksUnavailable}},
		{mirror, "disks scan", assert.AnError, verdict{unknown, v1alpha1.ReasonFailed}},
		{mirror, "zpool import", fakenode.Refusal("out of memory"), verdict{unknown, v1alpha1.ReasonFailed}},
	} {
		if c.fail == "zpool import" {
			r.ByHand("zpool create away "+fakenode.Mirror("D2", "D3"), "zpool export away")
		}
		if c.fail != "" {
			r.Fail(c.fail, c.err)
		}
		pool := r.zpool(fmt.Sprint("try", i), c.spec)
		r.await(pool, c.want)
		r.remove(pool)
		require.Empty(t, r.Changes(), c)
	}
}

func TestPoolsOfOthersAreLeftAlone(t *testing.T) {
	r := newRig(t)
	r.ByHand("zpool create POOL " + fakenode.Mirror("D2", "D3"))
	pool := r.zpool("tank", mirror)
	r.await(pool, verdict{stalled, v1alpha1.ReasonNotOwned})
	r.await(r.dataset("media", "media", ""), verdict{waiting, v1alpha1.ReasonPoolNotReady})
	assert.Empty(t, r.Changes())

	r.whileStopped(func() { r.ByHand("zfs set "+zfs.MarkObject+"=ZPool/other POOL", "zpool export POOL") })
	assert.Contains(t, r.await(pool, verdict{stalled, v1alpha1.ReasonConflict}), "ZPool/other")
	changes := r.Changes()
	require.Len(t, changes, 2)
	assert.Contains(t, changes[0], "-N -o readonly=on")
	assert.Contains(t, changes[1], "zpool export")
}

func TestOnePoolNameHasOneZPool(t *testing.T) {
	r := newRig(t)
	var first, second, elsewhere *v1alpha1.ZPool
	r.whileStopped(func() {
		elsewhere = create(r, &v1alpha1.ZPool{}, "mislabelled", "nodeName: other, "+anyMirror)
		first, second = r.zpool("a", anyMirror), r.zpool("b", anyMirror)
	})
	r.await(first, available)
	r.await(second, verdict{stalled, v1alpha1.ReasonConflict})
	assert.Len(t, r.Calls("zpool create"), 1)
	r.until(elsewhere, func(c *assert.CollectT) { assert.Empty(c, elsewhere.Finalizers) })
}

// twin is another node with this one's host id.
func (r *rig) twin() *v1alpha1.ZNode {
	twin := &v1alpha1.ZNode{}
	twin.Name = r.nodeName + "-twin"
	require.NoError(r.t, r.env.Client.Create(r.t.Context(), twin))
	var err error
	twin.Status.HostID, err = r.Start().HostID()
	require.NoError(r.t, err)
	require.NoError(r.t, r.env.Client.Status().Update(r.t.Context(), twin))
	return twin
}

func TestPoolNewToAHostNeedsAHostIDOfItsOwn(t *testing.T) {
	r := newRig(t)
	tank := r.tank()
	r.await(r.znode(), available)
	twin := r.twin()

	r.whileStopped(func() {
		r.ByHand("zpool export POOL")
		require.NoError(t, r.Start().PoolRecords.Delete(tank.Name))
	})
	assert.Contains(t, r.await(tank, verdict{stalled, v1alpha1.ReasonCannotImport}), twin.Name)

	r.delete(twin)
	r.poke(tank)
	r.await(tank, available)

	r.remove(tank)
	twin = r.twin()
	r.ByHand("zpool export POOL")
	assert.Contains(t, r.await(r.zpool("tank", mirror), verdict{stalled, v1alpha1.ReasonCannotImport}), twin.Name, "a new object is new to the host")
}

func TestPoolThatHasMovedIsNotImportedAtBoot(t *testing.T) {
	for name, move := range map[string]func(*rig, *v1alpha1.ZPool){
		"in sight": func(r *rig, tank *v1alpha1.ZPool) { r.patch(tank, "spec: {nodeName: elsewhere}") },
		"while the agent is down": func(r *rig, tank *v1alpha1.ZPool) {
			r.whileStopped(func() {
				r.patch(tank, "{metadata: {labels: {"+v1alpha1.NodeLabel+": elsewhere}}, spec: {nodeName: elsewhere}}")
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			move(r, r.tank())
			testenv.Eventually(t, func(c *assert.CollectT) {
				records, err := r.Start().PoolRecords.List()
				assert.NoError(c, err)
				assert.Empty(c, records)
			})
		})
	}
}

func TestPoolThatHasLeftIsNoLongerServed(t *testing.T) {
	r := newRig(t)
	tank := r.servingPool()
	r.whileStopped(func() {
		leaving := r.node.ZFS.Depart(tank.ZFSName())
		require.NoError(t, leaving.Export(t.Context()))
		leaving.End()
		r.patch(tank, "spec: {nodeName: elsewhere}")
	})
	r.awaitServed(0)
}
