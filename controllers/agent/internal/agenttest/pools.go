package agenttest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/node"
	"github.com/zfs-operator/zfs-operator/internal/testutil/fakenode"
	"github.com/zfs-operator/zfs-operator/internal/testutil/testenv"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

func (r *Rig) Approve(obj v1alpha1.Object, ids ...string) {
	r.Patch(obj, fmt.Sprintf("metadata: {annotations: {%s: '%s'}}", v1alpha1.ApproveAnnotation, strings.Join(ids, ", ")))
}

// AwaitPlan returns the id of the plan that waits after the last edit.
func (r *Rig) AwaitPlan(pool *v1alpha1.ZPool) string {
	r.T.Helper()
	message := r.Await(pool, planWaiting)
	require.Contains(r.T, message, pool.Status.Plan.ID)
	return pool.Status.Plan.ID
}

// VdevChanges leaves out the marks.
func (r *Rig) VdevChanges() []string {
	return slices.DeleteFunc(r.Changes(), func(change string) bool { return strings.HasPrefix(change, "zfs ") })
}

// AfterAPass returns once a pass has begun and ended.
func (r *Rig) AfterAPass(pool *v1alpha1.ZPool) {
	r.Patch(pool, fmt.Sprintf("spec: {trashRetention: %dh}", counter.Add(1)))
	r.Until(pool, func(c *assert.CollectT) { assert.Equal(c, pool.Generation, pool.Status.ObservedGeneration) })
}

func (r *Rig) AwaitVdevs(pool *v1alpha1.ZPool, want string) {
	r.T.Helper()
	r.Until(pool, func(c *assert.CollectT) { assert.Equal(c, want, Serials(pool)) })
}

// Spared returns a mirror with the disk X in a bay, and two spares.
func (r *Rig) Spared(more string) *v1alpha1.ZPool {
	r.PlugIn("X", "bay1", 4<<30)
	pool := r.ZPool("tank", "vdevs: [{name: data, type: mirror, devices: [D0, X]}, {name: hot, role: spare, devices: [D2, D3]}], "+more)
	r.Await(pool, Available)
	r.ForgetCalls()
	return pool
}

func (r *Rig) DisksChanged() { r.Node.Publish(node.Change{Kind: node.DisksChanged}) }

// ReportScan has ZFS report this scan, and post an event.
func (r *Rig) ReportScan(format string) {
	r.Tend(func(u *fakenode.Upkeep) { u.Scan = fmt.Sprintf(format, fakenode.Now()) })
	r.Emit(PoolName, "sysevent.fs.zfs.scrub_finish")
}

// OffForAYear restarts the agent with the last run of a chore that long ago.
func (r *Rig) OffForAYear(mark, schedule string) {
	r.WhileStopped(func() {
		last := time.Now().AddDate(-1, 0, 0).UTC().Format(time.RFC3339)
		require.NoError(r.T, r.Start().ZFS.Set(r.T.Context(), PoolName, zfs.Properties{mark: last + " TZ=UTC " + schedule}))
	})
}

// Twin is another node with this one's host id.
func (r *Rig) Twin() *v1alpha1.ZNode {
	twin := &v1alpha1.ZNode{}
	twin.Name = r.NodeName + "-twin"
	require.NoError(r.T, r.Env.Client.Create(r.T.Context(), twin))
	var err error
	twin.Status.HostID, err = r.Start().HostID()
	require.NoError(r.T, err)
	require.NoError(r.T, r.Env.Client.Status().Update(r.T.Context(), twin))
	return twin
}

func (r *Rig) AwaitLED(slot, light, want string) {
	r.T.Helper()
	testenv.Eventually(r.T, func(c *assert.CollectT) {
		have, _ := os.ReadFile(filepath.Join(slot, light))
		assert.Equal(c, want, string(have), light)
	})
}

var (
	planWaiting = Ready.Because(v1alpha1.ReasonPlanWaiting)
	PlanRunning = Ready.Because(v1alpha1.ReasonPlanRunning)
)

func Serials(pool *v1alpha1.ZPool) string {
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

const (
	Resilvering = "resilver in progress since %s\n\t1G resilvered, 25.40%% done, 03:18:00 to go"
	Resilvered  = "resilvered 1G in 00:00:00 with 0 errors on %s"
	Scrubbed    = "scrub repaired 0B in 00:00:00 with 0 errors on %s"
)
