package zpool_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	. "github.com/zfs-operator/zfs-operator/controllers/agent/internal/agenttest"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/testutil/fakenode"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

func TestAFailedDiskGetsOneSpareAndThenTheDiskInItsBay(t *testing.T) {
	r := NewRig(t)
	pool := r.Spared("")
	r.Pull("X")
	r.DisksChanged()
	r.AwaitVdevs(pool, "data: D0 X D2, hot: D2, hot: D3")

	r.PlugIn("USED", "bay1", 4<<30)
	r.Dirty("USED")
	r.DisksChanged()
	stale := r.AwaitPlan(pool)
	r.WhileStopped(func() {
		r.Approve(pool, stale)
		r.Dirty("USED")
	})
	r.AfterAPass(pool)
	assert.Empty(t, r.VdevChanges(), "the disk was formatted anew after the approval")

	r.Approve(pool, r.AwaitPlan(pool))
	r.AwaitVdevs(pool, "data: D0 USED, hot: D2, hot: D3")
	r.Await(pool, Available)
	assert.Equal(t, "AVAIL", pool.Status.Vdevs[1].Disks[0].State)
	assert.Contains(t, pool.Status.Warnings[0], "USED in bay bay1 for X")
}

func TestASpareThatZEDBringsInFirstIsNoFailure(t *testing.T) {
	r := NewRig(t)
	pool := r.Spared("autoReplace: false")
	r.Intercept(func(call string, run func() error) error {
		if strings.HasPrefix(call, "zpool replace") {
			r.ByHand(strings.Replace(call, "D2", "D3", 1))
		}
		return run()
	})
	r.Pull("X")
	r.PlugIn("NEW", "bay1", 4<<30)
	r.Emit(PoolName, stateChange)
	r.AwaitVdevs(pool, "data: D0 X D3, hot: D2, hot: D3")
	assert.Nil(t, outcome.Get(pool, v1alpha1.Stalled))
	r.AfterAPass(pool)
	assert.Len(t, r.VdevChanges(), 1)
}

func TestAStepThatFailsIsNotHammered(t *testing.T) {
	r := NewRig(t)
	pool := r.Spared("")
	r.Fail("zpool replace", fakenode.Refusal("no"))
	r.Pull("X")
	for range 3 {
		r.AfterAPass(pool)
		r.Await(pool, ReadyStalled.Because(v1alpha1.ReasonFailed))
	}
	assert.Len(t, r.VdevChanges(), 1)
}

func TestAPoolIsTakenOverByItsGUID(t *testing.T) {
	r := NewRig(t)
	r.ByHand("zpool create POOL "+fakenode.Mirror("D0", "D1"), "zfs create POOL/old")
	made, err := r.Node.ZFS.ReadPool(t.Context(), PoolName)
	assert.NoError(t, err)
	r.ByHand("zpool export POOL")

	wrong := r.ZPool("wrong", "import: {guid: '1'}, "+anyMirror)
	r.Await(wrong, Stalled.Because(v1alpha1.ReasonPoolMissing))
	r.Remove(wrong)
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
	pool := r.ZPool("tank", "import: {guid: '"+made.GUID+"'}")
	assert.Contains(t, r.Await(pool, Stalled.Because(v1alpha1.ReasonPlanWaiting)), "by force")
	refuse("one")
	r.Approve(pool, pool.Status.Plan.ID)
	r.AfterAPass(pool)
	assert.NotContains(t, strings.Join(r.Changes(), "\n"), " -f ", "the other host is still writing")

	r.Approve(pool, pool.Status.Plan.ID)
	r.Await(pool, Available)
	assert.Equal(t, zfs.PoolOwner(pool.Name), r.OnDisk("").Owner())
	for property := range r.OnDisk("").Local {
		assert.Contains(t, property, zfs.MarkPrefix)
	}
	assert.Empty(t, r.OnDisk("old").Local)

	rival := r.ZPool("rival", "import: {guid: '"+made.GUID+"'}")
	r.Await(rival, Stalled.Because(v1alpha1.ReasonConflict))
	r.Remove(pool)
	r.Poke(rival)
	r.Await(rival, Available)
}

func TestASpareComesInThoughTheRecordCannotBeWritten(t *testing.T) {
	r := NewRig(t)
	pool := r.Spared("")
	r.WhileStopped(func() {
		// A directory that leads nowhere has no records, and takes none.
		require.NoError(t, os.RemoveAll(r.Node.PoolRecords.Dir))
		require.NoError(t, os.Symlink(filepath.Join(t.TempDir(), "gone"), r.Node.PoolRecords.Dir))
		r.Pull("X")
	})
	r.AwaitVdevs(pool, "data: D0 X D2, hot: D2, hot: D3")
}
