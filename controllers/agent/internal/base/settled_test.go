package base_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/internal/testutil/testenv"
)

func TestRestartedAgentChangesNothingAndWritesNoStatus(t *testing.T) {
	r := newRig(t)
	// In the order that makes each wait for the next.
	export := r.export("export", "lun", "initiators: ["+initiator+"]")
	lun := r.dataset("lun", "vms/lun", "volume: {size: 5M, blockSize: 32K, sparse: true}")
	media := r.dataset("media", "media", "properties: {xattr: sa, recordsize: 1Mi, quota: none, atime: off}, "+shared)
	pool := r.zpool("tank", mirror+", properties: {ashift: 12, autotrim: on}, rootProperties: {compression: ZSTD}")
	r.await(export, available)
	r.await(media, available)

	// Each pass makes its call once, so the third call shows that two passes have ended.
	passes := func() {
		for call, obj := range map[string]client.Object{
			"nfs check": r.znode(), "zpool get": pool, "nfs serve": media, "iscsi serve": export, "wait for": lun,
		} {
			testenv.Eventually(t, func(c *assert.CollectT) {
				r.poke(obj)
				assert.GreaterOrEqual(c, len(r.Calls(call)), 3, call)
			})
		}
	}
	r.ForgetCalls()
	passes()
	r.whileStopped(func() { r.writes.Store(0) })
	passes()
	assert.Empty(t, r.Changes())
	assert.Zero(t, r.writes.Load())
	assert.Len(t, r.Calls("zfs get"), 1, "one read serves all datasets")
}
