//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

func TestTakeoverOfAHandMadePool(t *testing.T) {
	t.Parallel()
	for _, state := range []string{"imported", "exported"} {
		t.Run(state, func(t *testing.T) {
			t.Parallel()
			d := NewDisks(t, 2)
			p := NewPool(t, "handmade")
			photos := p.NewDataset(t, "photos")
			Server.Sh(t, `zpool create -o comment=mine -O compression=gzip %s mirror %s %s; zfs create -o recordsize=16K -o org.example:note=keep %s`,
				p.Name, d[0].Path, d[1].Path, photos.ZFSName())
			guid, sum := p.GUID(t), photos.File().Write(t)
			Server.Sh(t, "zfs snapshot %s@before", photos.ZFSName())
			contents := func() string {
				return Server.Sh(t, `zfs list -Hr -t all -o name,guid %[1]s; zpool get -H -o property,value all %[1]s | grep -E '^(feature@|comment|auto|ashift)'
					zfs get -Hr -s local -o name,property,value all %[1]s | grep -v zfs-operator.io:`, p.Name)
			}
			before := contents()
			if state == "exported" {
				Server.Sh(t, "%s", UntilIdle("zpool export "+p.Name))
			}

			p.Apply(t, "import: {guid: %q}", guid)
			assert.Equal(t, guid, assertLayout(t, p, "data mirror 2").Status.GUID)
			photos.Apply(t, "")
			photos.Refused(t, v1alpha1.ReasonNotOwned)
			photos.Apply(t, "adopt: true")
			photos.Ready(t)
			assert.Equal(t, sum, photos.File().Read(t))

			// Describing the pool as it is asks for no change.
			p.Apply(t, "import: {guid: %q}, %s", guid, Mirror(d...))
			assert.Equal(t, "data", p.Settled(t).Status.Vdevs[0].Group)
			assert.Equal(t, before, contents())
		})
	}
}

func TestTakeoverOfAnAbsentPoolCreatesNothing(t *testing.T) {
	t.Parallel()
	d := NewDisks(t, 1)
	blank := Fingerprints(t, d...)
	p := NewPool(t, "absent")
	p.Apply(t, `import: {guid: "1234567890"}, %s`, Stripe(d...))
	p.Refused(t, v1alpha1.ReasonPoolMissing, "1234567890")
	assert.Equal(t, blank, Fingerprints(t, d...))
}

func TestPoolFollowsItsDisksToAnotherNode(t *testing.T) {
	t.Parallel()
	d := PlugDisks(t, Series(2)...)
	p := PoolNamed(Unique("moved"))
	t.Cleanup(func() {
		assert.NoError(t, p.Destroy())
		assert.NoError(t, Client.DestroyPool(p.Name))
		assert.NoError(t, Client.DiscardDisks(d[0].Disk, d[1].Disk))
	})
	p.Apply(t, "%s", Mirror(d...))
	guid := p.Settled(t).Status.GUID
	share := p.ReadyDataset(t, "share", OpenShare)
	datasetGUID, sum := share.Get(t).Status.GUID, share.File().Write(t)

	p.Pause(t)
	Server.Sh(t, "exportfs -u 192.0.2.0/24:%s; %s", share.Dir(), UntilIdle("zpool export "+p.Name))
	for _, each := range d {
		require.NoError(t, Lab.MoveDisk(t.Context(), Server.VM(), Client.VM(), each.ID()))
	}
	p.Base = "nodeName: " + string(Client)
	p.Apply(t, "%s", Mirror(d...))
	p.Resume(t)

	assert.Equal(t, guid, p.Settled(t).Status.GUID)
	assert.Equal(t, guid, Client.Sh(t, "zpool get -Hp -o value guid %s", p.Name))
	moved := share.Await(t, "served by "+string(Client), func(obj *v1alpha1.Dataset) bool {
		return Holds(obj, v1alpha1.Ready) && slices.ContainsFunc(obj.Status.NFS, func(s string) bool { return strings.HasPrefix(s, Client.VM().IP()+":") })
	})
	assert.Equal(t, datasetGUID, moved.Status.GUID)

	// The machines have changed roles.
	dir := Server.TempDir(t, "/mnt")
	Server.Later(t, "umount %s", dir)
	Server.Sh(t, "mount -t nfs -o retry=0 %s %s", moved.Status.NFS[0], dir)
	assert.Equal(t, sum, Place{On: Server, Path: dir + "/sample"}.Read(t))
	Server.Await(t, "", "ls /var/lib/zfs-operator/pools | grep %s || true", p.Name)
	assert.NotContains(t, Server.Sh(t, "exportfs -s; find /etc/exports.d -type f -exec cat {} +"), p.Name, "the old node still offers the share")
}
