package base_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/node"
	"github.com/zfs-operator/zfs-operator/internal/testutil/fakenode"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// spared returns a mirror with the disk X in a bay, and two spares.
func (r *rig) spared(more string) *v1alpha1.ZPool {
	r.PlugIn("X", "bay1", 4<<30)
	pool := r.zpool("tank", "vdevs: [{name: data, type: mirror, devices: [D0, X]}, {name: hot, role: spare, devices: [D2, D3]}], "+more)
	r.await(pool, available)
	r.ForgetCalls()
	return pool
}

func (r *rig) disksChanged() { r.node.Publish(node.Change{Kind: node.DisksChanged}) }

func TestAFailedDiskGetsOneSpareAndThenTheDiskInItsBay(t *testing.T) {
	r := newRig(t)
	pool := r.spared("")
	r.Pull("X")
	r.disksChanged()
	r.awaitVdevs(pool, "data: D0 X D2, hot: D2, hot: D3")

	r.PlugIn("USED", "bay1", 4<<30)
	r.Dirty("USED")
	r.disksChanged()
	stale := r.awaitPlan(pool)
	r.whileStopped(func() {
		r.approve(pool, stale)
		r.Dirty("USED")
	})
	r.afterAPass(pool)
	assert.Empty(t, r.vdevChanges(), "the disk was formatted anew after the approval")

	r.approve(pool, r.awaitPlan(pool))
	r.awaitVdevs(pool, "data: D0 USED, hot: D2, hot: D3")
	r.await(pool, available)
	assert.Equal(t, "AVAIL", pool.Status.Vdevs[1].Disks[0].State)
	assert.Contains(t, pool.Status.Warnings[0], "USED in bay bay1 for X")
}

func TestASpareThatZEDBringsInFirstIsNoFailure(t *testing.T) {
	r := newRig(t)
	pool := r.spared("autoReplace: false")
	r.Intercept(func(call string, run func() error) error {
		if strings.HasPrefix(call, "zpool replace") {
			r.ByHand(strings.Replace(call, "D2", "D3", 1))
		}
		return run()
	})
	r.Pull("X")
	r.PlugIn("NEW", "bay1", 4<<30)
	r.Emit(poolName, stateChange)
	r.awaitVdevs(pool, "data: D0 X D3, hot: D2, hot: D3")
	assert.Nil(t, outcome.Get(pool, v1alpha1.Stalled))
	r.afterAPass(pool)
	assert.Len(t, r.vdevChanges(), 1)
}

func TestAStepThatFailsIsNotHammered(t *testing.T) {
	r := newRig(t)
	pool := r.spared("")
	r.Fail("zpool replace", fakenode.Refusal("no"))
	r.Pull("X")
	for range 3 {
		r.afterAPass(pool)
		r.await(pool, verdict{readyStalled, v1alpha1.ReasonFailed})
	}
	assert.Len(t, r.vdevChanges(), 1)
}

func TestAPoolIsTakenOverByItsGUID(t *testing.T) {
	r := newRig(t)
	r.ByHand("zpool create POOL "+fakenode.Mirror("D0", "D1"), "zfs create POOL/old")
	made, err := r.node.ZFS.ReadPool(t.Context(), poolName)
	assert.NoError(t, err)
	r.ByHand("zpool export POOL")

	wrong := r.zpool("wrong", "import: {guid: '1'}, "+anyMirror)
	r.await(wrong, verdict{stalled, v1alpha1.ReasonPoolMissing})
	r.remove(wrong)
	assert.Empty(t, r.Changes())

	refuse := func(when string) {
		r.Intercept(func(call string, run func() error) error {
			if strings.Contains(call, " -N ") && !strings.Contains(call, " -f ") {
				return fakenode.Refusal("pool was previously in use from another system. Last accessed by other (hostid=1) at " + when)
			}
			return run()
		})
	}
	refuse("noon")
	pool := r.zpool("tank", "import: {guid: '"+made.GUID+"'}")
	assert.Contains(t, r.await(pool, verdict{stalled, v1alpha1.ReasonPlanWaiting}), "by force")
	refuse("one")
	r.approve(pool, pool.Status.Plan.ID)
	r.afterAPass(pool)
	assert.NotContains(t, strings.Join(r.Changes(), "\n"), " -f ", "the other host is still writing")

	r.approve(pool, pool.Status.Plan.ID)
	r.await(pool, available)
	assert.Equal(t, zfs.PoolOwner(pool.Name), r.onDisk("").Owner())
	for property := range r.onDisk("").Local {
		assert.Contains(t, property, zfs.MarkPrefix)
	}
	assert.Empty(t, r.onDisk("old").Local)

	rival := r.zpool("rival", "import: {guid: '"+made.GUID+"'}")
	r.await(rival, verdict{stalled, v1alpha1.ReasonConflict})
	r.remove(pool)
	r.poke(rival)
	r.await(rival, available)
}

func TestASpareComesInThoughTheRecordCannotBeWritten(t *testing.T) {
	r := newRig(t)
	pool := r.spared("")
	r.whileStopped(func() {
		// A directory that leads nowhere has no records, and takes none.
		require.NoError(t, os.RemoveAll(r.node.PoolRecords.Dir))
		require.NoError(t, os.Symlink(filepath.Join(t.TempDir(), "gone"), r.node.PoolRecords.Dir))
		r.Pull("X")
	})
	r.awaitVdevs(pool, "data: D0 X D2, hot: D2, hot: D3")
}
