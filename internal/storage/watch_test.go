package storage_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/zfs-operator/zfs-operator/internal/fakenode"
	"github.com/zfs-operator/zfs-operator/internal/storage"
)

func TestWatch(t *testing.T) {
	const history, resync = "sysevent.fs.zfs.history_event", time.Hour
	reread := storage.Change{Kind: storage.PoolReread, Pool: pool}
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
		want   []storage.Change
	}{
		"a burst costs one read":      {commands(20), []storage.Change{reread}},
		"a long burst delays no more": {commands(100), []storage.Change{reread, reread}},
		"a slow read is put off longer": {
			func(h *fakenode.Host) {
				h.Intercept(func(_ string, run func() error) error {
					time.Sleep(10 * time.Second)
					return run()
				})
				commands(500)(h)
			},
			[]storage.Change{reread, reread},
		},
		"another's pool is not read": {func(h *fakenode.Host) { h.Emit("other", history) }, nil},
		"a fault": {
			func(h *fakenode.Host) { h.Emit(pool, "resource.fs.zfs.statechange") },
			[]storage.Change{{Kind: storage.PoolChanged, Pool: pool}},
		},
		"the resync": {func(*fakenode.Host) { time.Sleep(resync) }, []storage.Change{{Kind: storage.DisksChanged, Resync: true}, reread}},
	} {
		// The bubble's clock is simulated.
		synctest.Test(t, func(t *testing.T) {
			h, node := withPool(t)
			changes := make(chan storage.Change, 100)
			node.Subscribe(func(c storage.Change) { changes <- c })
			go node.Watch(t.Context(), resync)
			c.happen(h)
			time.Sleep(time.Minute)
			var got []storage.Change
			for len(changes) > 0 {
				got = append(got, <-changes)
			}
			assert.Equal(t, c.want, got, name)
		})
	}
}
