package node_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/zfs-operator/zfs-operator/internal/node"
	"github.com/zfs-operator/zfs-operator/internal/testutil/fakenode"
)

func TestWatch(t *testing.T) {
	const history, resync = "sysevent.fs.zfs.history_event", time.Hour
	reread := node.Change{Kind: node.PoolReread, Pool: pool}
	commands := func(n int) func(*fakenode.Host) {
		return func(h *fakenode.Host) {
			for range n {
				h.Emit(pool, history)
				time.Sleep(900 * time.Millisecond)
			}
		}
	}
	for name, c := range map[string]struct {
		happen func(*fakenode.Host)
		want   []node.Change
	}{
		"a burst costs one read":      {commands(20), []node.Change{reread}},
		"a long burst delays no more": {commands(100), []node.Change{reread, reread}},
		"a slow read is put off longer": {
			func(h *fakenode.Host) {
				h.Intercept(func(_ string, run func() error) error {
					time.Sleep(10 * time.Second)
					return run()
				})
				commands(500)(h)
			},
			[]node.Change{reread, reread},
		},
		"another's pool is not read": {func(h *fakenode.Host) { h.Emit("other", history) }, nil},
		"a fault": {
			func(h *fakenode.Host) { h.Emit(pool, "resource.fs.zfs.statechange") },
			[]node.Change{{Kind: node.PoolChanged, Pool: pool}},
		},
		"the resync": {func(*fakenode.Host) { time.Sleep(resync) }, []node.Change{{Kind: node.DisksChanged, Resync: true}, reread}},
	} {
		// The bubble's clock is simulated.
		synctest.Test(t, func(t *testing.T) {
			h, n := withPool(t)
			changes := make(chan node.Change, 100)
			n.Subscribe(func(c node.Change) { changes <- c })
			go n.Watch(t.Context(), resync)
			c.happen(h)
			time.Sleep(time.Minute)
			var got []node.Change
			for len(changes) > 0 {
				got = append(got, <-changes)
			}
			assert.Equal(t, c.want, got, name)
		})
	}
}
