package agent_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	. "github.com/zfs-operator/zfs-operator/controllers/agent/internal/agenttest"
	"github.com/zfs-operator/zfs-operator/internal/testutil/testenv"
)

func TestRestartedAgentChangesNothingAndWritesNoStatus(t *testing.T) {
	r := NewRig(t)
	// In the order that makes each wait for the next.
	export := r.Export("export", "lun", "initiators: ["+Initiator+"]")
	lun := r.Dataset("lun", "vms/lun", "volume: {size: 5M, blockSize: 32K, sparse: true}")
	media := r.Dataset("media", "media", "properties: {xattr: sa, recordsize: 1Mi, quota: none, atime: off}, "+Shared)
	pool := r.ZPool("tank", Mirror+", properties: {ashift: 12, autotrim: on}, rootProperties: {compression: ZSTD}")
	r.Await(export, Available)
	r.Await(media, Available)

	// Each pass makes its call once, so the third call shows that two passes have ended.
	passes := func() {
		for call, obj := range map[string]client.Object{
			"nfs check": r.ZNode(), "zpool get": pool, "nfs serve": media, "iscsi serve": export, "wait for": lun,
		} {
			testenv.Eventually(t, func(c *assert.CollectT) {
				r.Poke(obj)
				assert.GreaterOrEqual(c, len(r.Calls(call)), 3, call)
			})
		}
	}
	r.ForgetCalls()
	passes()
	r.WhileStopped(func() { r.Writes.Store(0) })
	passes()
	assert.Empty(t, r.Changes())
	assert.Zero(t, r.Writes.Load())
	assert.Len(t, r.Calls("zfs get"), 1, "one read serves all datasets")
}
