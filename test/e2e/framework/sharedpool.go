//go:build e2e

package framework

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/hack/vmlab"
)

// SharedName is the name of the SharedPool.
const SharedName = "e2e-shared"

// poolCache keeps one pool for all the tests that need only datasets.
type poolCache struct {
	sync.Mutex
	disks []Disk
}

var (
	shared      poolCache
	sharedDisks = []vmlab.Disk{{Serial: "E2ESHARED", Model: "E2ESHARED", Size: 8 << 30}}
)

// SharedPool returns the one pool of all the tests that need only datasets, which it makes on first use.
func SharedPool(t testing.TB) Pool {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.disks == nil {
		// An interrupted run leaves its pool behind.
		require.NoError(t, shared.discard())
		disks, err := Attach(loopDisks, sharedDisks)
		require.NoError(t, err)
		shared.disks = disks
	}
	p := PoolNamed(SharedName)
	// Uninstalling takes the object away.
	if _, err := p.Read(); err != nil {
		p.Apply(t, "%s", Stripe(shared.disks...))
	}
	p.Ready(t)
	return p
}

// ReleaseSharedPool destroys the shared pool, which the next test that needs it makes again.
func ReleaseSharedPool() error { return shared.release() }

// SharedPoolDisks returns the disks of the shared pool, which must exist.
func SharedPoolDisks() []Disk { return shared.disks }

func (c *poolCache) release() error {
	c.Lock()
	defer c.Unlock()
	if c.disks == nil {
		return nil
	}
	c.disks = nil
	return c.discard()
}

func (c *poolCache) discard() error {
	if err := PoolNamed(SharedName).Destroy(); err != nil {
		return err
	}
	return Detach(loopDisks, sharedDisks)
}
