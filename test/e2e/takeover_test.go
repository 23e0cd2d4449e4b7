//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

func TestTakeoverOfAHandMadePool(t *testing.T) {
	t.Parallel()
	for _, state := range []string{"imported", "exported"} {
		t.Run(state, func(t *testing.T) {
			t.Parallel()
			d := newDisks(t, 2)
			p := newPool(t, "handmade")
			photos := p.newDataset(t, "photos")
			server.sh(t, `zpool create -o comment=mine -O compression=gzip %s mirror %s %s; zfs create -o recordsize=16K -o org.example:note=keep %s`,
				p.name, d[0].path, d[1].path, photos.zfsName())
			guid, sum := p.guid(t), photos.file().write(t)
			server.sh(t, "zfs snapshot %s@before", photos.zfsName())
			contents := func() string {
				return server.sh(t, `zfs list -Hr -t all -o name,guid %[1]s; zpool get -H -o property,value all %[1]s | grep -E '^(feature@|comment|auto|ashift)'
					zfs get -Hr -s local -o name,property,value all %[1]s | grep -v zfs-operator.io:`, p.name)
			}
			before := contents()
			if state == "exported" {
				server.sh(t, "%s", untilIdle("zpool export "+p.name))
			}

			p.apply(t, "import: {guid: %q}", guid)
			assert.Equal(t, guid, assertLayout(t, p, "data mirror 2").Status.GUID)
			photos.apply(t, "")
			photos.refused(t, v1alpha1.ReasonNotOwned)
			photos.apply(t, "adopt: true")
			photos.ready(t)
			assert.Equal(t, sum, photos.file().read(t))

			// Describing the pool as it is asks for no change.
			p.apply(t, "import: {guid: %q}, %s", guid, mirror(d...))
			assert.Equal(t, "data", p.settled(t).Status.Vdevs[0].Group)
			assert.Equal(t, before, contents())
		})
	}
}

func TestTakeoverOfAnAbsentPoolCreatesNothing(t *testing.T) {
	t.Parallel()
	d := newDisks(t, 1)
	blank := fingerprints(t, d...)
	p := newPool(t, "absent")
	p.apply(t, `import: {guid: "1234567890"}, %s`, stripe(d...))
	p.refused(t, v1alpha1.ReasonPoolMissing, "1234567890")
	assert.Equal(t, blank, fingerprints(t, d...))
}

func TestPoolFollowsItsDisksToAnotherNode(t *testing.T) {
	t.Parallel()
	d := plugDisks(t, series(2)...)
	p := poolNamed(unique("moved"))
	t.Cleanup(func() {
		assert.NoError(t, p.destroy())
		assert.NoError(t, client.destroyPool(p.name))
		assert.NoError(t, client.discardDisks(d[0].Disk, d[1].Disk))
	})
	p.apply(t, "%s", mirror(d...))
	guid := p.settled(t).Status.GUID
	share := p.readyDataset(t, "share", openShare)
	datasetGUID, sum := share.get(t).Status.GUID, share.file().write(t)

	p.pause(t)
	server.sh(t, "exportfs -u 192.0.2.0/24:%s; %s", share.dir(), untilIdle("zpool export "+p.name))
	for _, each := range d {
		require.NoError(t, lab.MoveDisk(t.Context(), server.vm(), client.vm(), each.ID()))
	}
	p.base = "nodeName: " + string(client)
	p.apply(t, "%s", mirror(d...))
	p.resume(t)

	assert.Equal(t, guid, p.settled(t).Status.GUID)
	assert.Equal(t, guid, client.sh(t, "zpool get -Hp -o value guid %s", p.name))
	moved := share.await(t, "served by "+string(client), func(obj *v1alpha1.Dataset) bool {
		return holds(obj, v1alpha1.Ready) && slices.ContainsFunc(obj.Status.NFS, func(s string) bool { return strings.HasPrefix(s, client.vm().IP()+":") })
	})
	assert.Equal(t, datasetGUID, moved.Status.GUID)

	// The machines have changed roles.
	dir := server.tempDir(t, "/mnt")
	server.later(t, "umount %s", dir)
	server.sh(t, "mount -t nfs -o retry=0 %s %s", moved.Status.NFS[0], dir)
	assert.Equal(t, sum, place{on: server, path: dir + "/sample"}.read(t))
	server.await(t, "", "ls /var/lib/zfs-operator/pools | grep %s || true", p.name)
	assert.NotContains(t, server.sh(t, "exportfs -s; find /etc/exports.d -type f -exec cat {} +"), p.name, "the old node still offers the share")
}
