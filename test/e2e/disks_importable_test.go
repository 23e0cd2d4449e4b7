//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

// It runs alone: while udev lags behind other tests' disks, zpool finds no link to a partition that it has just made.
func TestTheSearchForPoolsHoldsNoDisk(t *testing.T) {
	d := PlugDisks(t, Series(4)...)
	p, waiting := NewPool(t, "byhand"), NewPool(t, "waiting")
	// It searches for its pool whenever a disk changes, as the ZNode does.
	waiting.Apply(t, "vdevs: [{name: data, type: stripe, selector: {model: none}}]")
	waiting.NotReady(t, v1alpha1.ReasonDisksUnavailable)
	awaitState := func(guid, want string) {
		t.Helper()
		ZNode(Server).Await(t, fmt.Sprintf("listing the pool as %q", want), func(n *v1alpha1.ZNode) bool {
			i := slices.IndexFunc(n.Status.ImportablePools, func(pool v1alpha1.ImportablePool) bool { return pool.GUID == guid })
			return i < 0 && want == "" || i >= 0 && n.Status.ImportablePools[i].State == want && n.Status.ImportablePools[i].Name == p.Name
		})
	}
	create := func() (guid string) {
		t.Helper()
		// The locks keep udev from reading the new tables again, which on a slow machine fails zpool by itself.
		return Server.Sh(t, "udevadm settle; exec 3<%[2]s 4<%[3]s 5<%[4]s 6<%[5]s; for fd in 3 4 5 6; do flock --shared $fd; done\n"+
			"zpool create -f -m none %[1]s raidz1 %[2]s %[3]s %[4]s log %[5]s; zpool get -H -o value guid %[1]s; zpool export %[1]s",
			p.Name, d[0].Path, d[1].Path, d[2].Path, d[3].Path)
	}
	var guid string
	for range 3 {
		guid = create()
	}
	awaitState(guid, "ONLINE")
	// ZFS logs each time that zpool import has the kernel open a pool's disks.
	assert.Empty(t, Server.Sh(t, "grep 'spa_tryimport.*%s' /proc/spl/kstat/zfs/dbgmsg || true", p.Name))

	d[0].Pull(t)
	awaitState(guid, "DEGRADED")
	d[1].Pull(t)
	awaitState(guid, "UNAVAIL")
	d[1].Replug(t)
	Server.Sh(t, "zpool import -d /dev/disk/by-id %[1]s; zpool remove %[1]s %[2]s", p.Name, d[3].ID())
	require.Contains(t, Server.Sh(t, "cat /proc/spl/kstat/zfs/dbgmsg"), "spa_tryimport: importing "+p.Name)
	Server.Sh(t, "zpool export %s", p.Name)
	awaitState(guid, "DEGRADED")

	// The disk that comes back does not know of the pool's end.
	Server.Sh(t, "zpool import -d /dev/disk/by-id %[1]s; zpool destroy %[1]s", p.Name)
	d[0].Replug(t)
	d[0].AwaitState(t, v1alpha1.DiskInUse)
	awaitState(guid, "")
}
