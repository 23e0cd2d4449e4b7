//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/hack/vmlab"
)

// pool is a ZPool on the server, and the ZFS pool of the same name.
type pool struct{ object[*v1alpha1.ZPool] }

func poolNamed(name string) pool {
	return pool{object[*v1alpha1.ZPool]{name: name, base: "nodeName: " + string(server)}}
}

// newPool reserves a name. Call it after making the disks, so that the pool is destroyed before they go.
func newPool(t *testing.T, label string) pool {
	p := poolNamed(unique(label))
	t.Cleanup(func() { assert.NoError(t, p.destroy()) })
	return p
}

// readyPool makes a pool of one disk, with further fields in its spec.
func readyPool(t *testing.T, label string, d disk, fields string) pool {
	t.Helper()
	p := newPool(t, label)
	p.apply(t, "%s, %s", stripe(d), fields)
	p.ready(t)
	return p
}

func stripe(disks ...disk) string {
	return fmt.Sprintf("vdevs: [{name: data, type: stripe, devices: %s}]", devices(disks...))
}

// untilIdle retries a command, because udev and nfsd let go of a dataset a moment after its last user.
// Each try queues flushes of nfsd's cache, and the next waits until the kernel has taken them.
func untilIdle(command string) string {
	return fmt.Sprintf(`for try in $(seq 40) last; do %s && break; [ $try != last ]
		queued=$(($(cat %s || echo 0) - $(date +%%s))); sleep $((queued > 0 ? queued + 2 : 2)); [ $try != 3 ] || exportfs -f || true; done`, command, nfsFlush)
}

func (p pool) destroy() error {
	return errors.Join(p.remove(), server.destroyPool(p.name))
}

func (p pool) imported(t *testing.T) bool {
	t.Helper()
	return server.sh(t, "if [ -d /proc/spl/kstat/zfs/%s ]; then echo yes; fi", p.name) == "yes"
}

func (p pool) guid(t *testing.T) string {
	t.Helper()
	return server.sh(t, "zpool get -Hp -o value guid %s", p.name)
}

// history returns the commands that have changed the pool, or those of them that have the text.
func (p pool) history(t *testing.T, text string) (commands []string) {
	t.Helper()
	for line := range strings.Lines(server.sh(t, "zpool history %s", p.name)) {
		if !strings.HasPrefix(line, "History") && strings.Contains(line, text) {
			commands = append(commands, strings.TrimSpace(line))
		}
	}
	return commands
}

// exportByHand leaves the ZPool paused, or it would import the pool again.
func (p pool) exportByHand(t *testing.T) {
	t.Helper()
	p.pause(t)
	server.sh(t, "%s", untilIdle("zpool export "+p.name))
}

// poolCache keeps one pool for all the tests that need only datasets.
type poolCache struct {
	sync.Mutex
	disks []disk
}

var (
	shared      poolCache
	sharedDisks = []vmlab.Disk{{Serial: "E2ESHARED", Model: "E2ESHARED", Size: 8 << 30}}
)

const sharedName = "e2e-shared"

func sharedPool(t testing.TB) pool {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.disks == nil {
		// An interrupted run leaves its pool behind.
		require.NoError(t, shared.discard())
		disks, err := attach(loopDisks, sharedDisks)
		require.NoError(t, err)
		shared.disks = disks
	}
	p := poolNamed(sharedName)
	// Uninstalling takes the object away.
	if _, err := p.read(); err != nil {
		p.apply(t, "%s", stripe(shared.disks...))
	}
	p.ready(t)
	return p
}

// releaseSharedPool destroys the shared pool, which the next test that needs it makes again.
func releaseSharedPool() error { return shared.release() }

// sharedPoolDisks returns the disks of the shared pool, which must exist.
func sharedPoolDisks() []disk { return shared.disks }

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
	if err := poolNamed(sharedName).destroy(); err != nil {
		return err
	}
	return detach(loopDisks, sharedDisks)
}
