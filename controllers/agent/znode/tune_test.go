package znode_test

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	. "github.com/zfs-operator/zfs-operator/controllers/agent/internal/agenttest"
	"github.com/zfs-operator/zfs-operator/internal/node"
)

func TestZNodeTunesTheModule(t *testing.T) {
	r := NewRig(t)
	znode := r.ZNode()
	r.Await(znode, Available)
	r.Patch(znode, "spec: {arc: {max: 1Gi}, moduleParameters: {L2ARC_write_max: 201001001, l2arc_noprefetch: off}}")
	r.Await(znode, Available)
	tuned := []string{"tune zfs_arc_max=1073741824", "tune l2arc_noprefetch=0", "tune l2arc_write_max=201001001"}
	assert.Equal(t, tuned, r.Changes())

	r.Patch(znode, "spec: {moduleParameters: {zfs_arc_min: 1}}")
	assert.Contains(t, r.Await(znode, ReadyStalled.Because(v1alpha1.ReasonInvalidParameter)), "spec.arc.min")

	r.Pause(znode, true)
	r.Patch(znode, "spec: {arc: null, moduleParameters: null}")
	r.Await(znode, Ready.Because(v1alpha1.ReasonPaused))
	assert.Equal(t, tuned, r.Changes())

	r.Pause(znode, false)
	r.Await(znode, Available)
	assert.Equal(t, [2]int64{512, 8192}, r.ARC())
	assert.Equal(t, "1", r.Parameter("l2arc_noprefetch"))
}

func TestZNodeNamesBays(t *testing.T) {
	r := NewRig(t)
	znode := r.ZNode()
	r.Await(znode, Available)
	bayOfD2 := func() string {
		inv, err := r.Node.Disks.Scan(t.Context())
		assert.NoError(t, err)
		disk, _, err := inv.Find("D2")
		assert.NoError(t, err)
		return disk.Bay
	}
	var pool *v1alpha1.ZPool
	r.WhileStopped(func() {
		r.Patch(znode, "spec: {bays: {left: port-D2, right: /dev/disk/by-path/port-D3}}")
		pool = r.ZPool("tank", "vdevs: [{name: data, type: mirror, devices: [left, right]}]")
	})
	r.Await(pool, Available)
	r.Await(znode, Available)

	r.Patch(znode, "spec: {bays: {top: port-D2}}")
	assert.Contains(t, r.Await(znode, ReadyStalled.Because(v1alpha1.ReasonInvalidBay)), "the same path")
	assert.Equal(t, "left", bayOfD2())

	r.Pause(znode, true)
	r.Patch(znode, "spec: {bays: {left: null}}")
	r.Await(znode, Ready.Because(v1alpha1.ReasonPaused))
	assert.Equal(t, "left", bayOfD2())

	var told atomic.Bool
	r.Node.Subscribe(func(c node.Change) { told.CompareAndSwap(false, c.Kind == node.DisksChanged) })
	r.Pause(znode, false)
	r.Await(znode, Available)
	assert.Equal(t, "top", znode.Status.Disks[3].Bay)
	assert.True(t, told.Load())
}
