package pool_test

import (
	"testing"

	"github.com/zfs-operator/zfs-operator/internal/node/pool"
	"github.com/zfs-operator/zfs-operator/internal/testutil/fakenode"
)

const poolName = fakenode.Pool

// withPool returns a host with a pool on which these commands have run.
func withPool(t *testing.T, commands ...string) *fakenode.Host {
	h := fakenode.New(t)
	h.ByHand("zpool create POOL " + fakenode.Mirror("D0", "D1"))
	h.ByHand(commands...)
	return h
}

// start returns the pool's owner in a new process.
func start(h *fakenode.Host) *pool.Pool { return h.Start().Pools.Of(poolName) }
