//go:build e2e

package framework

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

// Pool is a ZPool on the server, and the ZFS pool of the same name.
type Pool struct{ Object[*v1alpha1.ZPool] }

func PoolNamed(name string) Pool {
	return Pool{Object[*v1alpha1.ZPool]{Name: name, Base: "nodeName: " + string(Server)}}
}

// NewPool reserves a name. Call it after making the disks, so that the pool is destroyed before they go.
func NewPool(t *testing.T, label string) Pool {
	p := PoolNamed(Unique(label))
	t.Cleanup(func() { assert.NoError(t, p.Destroy()) })
	return p
}

// ReadyPool makes a pool of one disk, with further fields in its spec.
func ReadyPool(t *testing.T, label string, d Disk, fields string) Pool {
	t.Helper()
	p := NewPool(t, label)
	p.Apply(t, "%s, %s", Stripe(d), fields)
	p.Ready(t)
	return p
}

func Stripe(disks ...Disk) string {
	return fmt.Sprintf("vdevs: [{name: data, type: stripe, devices: %s}]", Devices(disks...))
}

// UntilIdle retries a command, because udev and nfsd let go of a dataset a moment after its last user.
// Each try queues flushes of nfsd's cache, and the next waits until the kernel has taken them.
func UntilIdle(command string) string {
	return fmt.Sprintf(`for try in $(seq 40) last; do %s && break; [ $try != last ]
		queued=$(($(cat %s || echo 0) - $(date +%%s))); sleep $((queued > 0 ? queued + 2 : 2)); [ $try != 3 ] || exportfs -f || true; done`, command, NFSFlush)
}

func (p Pool) Destroy() error {
	return errors.Join(p.Remove(), Server.DestroyPool(p.Name))
}

func (p Pool) Imported(t *testing.T) bool {
	t.Helper()
	return Server.Sh(t, "if [ -d /proc/spl/kstat/zfs/%s ]; then echo yes; fi", p.Name) == "yes"
}

func (p Pool) GUID(t *testing.T) string {
	t.Helper()
	return Server.Sh(t, "zpool get -Hp -o value guid %s", p.Name)
}

// History returns the commands that have changed the pool, or those of them that have the text.
func (p Pool) History(t *testing.T, text string) (commands []string) {
	t.Helper()
	for line := range strings.Lines(Server.Sh(t, "zpool history %s", p.Name)) {
		if !strings.HasPrefix(line, "History") && strings.Contains(line, text) {
			commands = append(commands, strings.TrimSpace(line))
		}
	}
	return commands
}

// ExportByHand leaves the ZPool paused, or it would import the pool again.
func (p Pool) ExportByHand(t *testing.T) {
	t.Helper()
	p.Pause(t)
	Server.Sh(t, "%s", UntilIdle("zpool export "+p.Name))
}

// poolCache keeps one pool for all the tests that need only datasets.
type poolCache struct {
	sync.Mutex
	disks []Disk
}

var (
	shared      poolCache
	sharedDisks = []vmlab.Disk{{Serial: "E2ESHARED", Model: "E2ESHARED", Size: 8 << 30}}
)

const SharedName = "e2e-shared"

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
