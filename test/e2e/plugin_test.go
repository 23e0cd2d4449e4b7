//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

// TestSmokePlugin takes a new user's way: from blank disks to a mounted share, and then through the loss of a disk.
func TestSmokePlugin(t *testing.T) {
	needClient(t)
	hardware := series(5)
	d, plugBlank := plugDisks(t, hardware[:4]...), plugLater(t, hardware[4])
	server.nameBays(t, d)
	p := newPool(t, "tank")
	share := p.newDataset(t, "media")
	for _, each := range d {
		each.awaitState(t, v1alpha1.DiskBlank)
	}

	znode(client).healthy(t)
	requireWords(t, plugin(t, "doctor"), string(server), "OpenZFS", "can serve nfs", "No problem")
	requireWords(t, plugin(t, "disks", string(server)), d[0].Serial, "e0s3", "Blank")
	manifests := plugin(t, "new", string(server), "--name", p.name, "--model", d[0].Model, "--share", share.name, "--nfs", "192.0.2.0/24")
	preview, err := tryPlugin(t, manifests, "plan", "-f", "-")
	require.NoError(t, err)
	requireWords(t, preview, "zpool/"+p.name+" would be created", "create the pool", "raidz2", "needs no approval")
	require.False(t, p.imported(t))

	require.NoError(t, tryApply(manifests))
	p.healthy(t)
	share.ready(t)
	source := regexp.MustCompile(`nfs (\S+)`).FindStringSubmatch(plugin(t, "list", p.name))
	require.NotNil(t, source)
	mounted, err := tryMount(t, source[1])
	require.NoError(t, err)
	file := mounted.fileAs(1000)
	sum := file.write(t)
	requireWords(t, plugin(t, "scrub", p.name), "✓", "0 errors")

	blank := plugBlank()
	blank.awaitState(t, v1alpha1.DiskBlank)
	preview, err = tryPlugin(t, strings.Replace(manifests, d[0].Serial, blank.Serial, 1), "plan", "-f", "-")
	require.NoError(t, err)
	requireWords(t, preview, "would be changed", d[0].Serial+" → "+blank.Serial, "zpool replace", "waits for approval")

	d[1].pull(t)
	p.unhealthy(t, v1alpha1.ReasonDegraded, d[1].Serial)
	requireWords(t, plugin(t, "status"), p.name, "DEGRADED")
	status := plugin(t, "status", p.name)
	requireWords(t, status, d[1].Serial+" in bay e0s1")
	requireWords(t, plugin(t, suggested(t, status, "locate")...), "e0s1", d[1].Serial)
	requireWords(t, plugin(t, "disks", string(server), "--map"), "e0s1", "e0s3", "ONLINE", "Blank")
	requireWords(t, plugin(t, suggested(t, status, "replace")...), "✓", blank.Serial)
	p.healthy(t)
	requireWords(t, plugin(t, "status", p.name), blank.Serial, "Nothing to do")
	assert.Equal(t, sum, file.read(t))
}

func TestPluginCapacity(t *testing.T) {
	// The agent's search for pools holds the disks that zpool create needs.
	stopAgent(t)
	const fourTB = 4000787030016
	hardware := series(6)
	for i := range hardware {
		hardware[i].Size = fourTB
	}
	paths := mapped(plugDisks(t, hardware...), func(d disk) string { return d.path })
	p := newPool(t, "capacity")
	for _, c := range []struct {
		disks       int
		vdev, flags string
	}{
		{2, "mirror", "--type mirror"},
		{6, "raidz2", "--type raidz2"},
		{6, "draid1:3d:6c:1s", "--type draid1 --data 3 --draid-spares 1"},
	} {
		create := fmt.Sprintf("zpool create -o ashift=12 -m none %s %s %s", p.name, c.vdev, strings.Join(paths[:c.disks], " "))
		out := server.sh(t, "%[1]s; zfs list -Hp -o used,available %[2]s; zpool list -Hp -o size %[2]s", untilIdle(create), p.name)
		var used, available, size int64
		_, err := fmt.Sscan(out, &used, &available, &size)
		require.NoError(t, err, out)
		require.NoError(t, server.destroyPool(p.name))

		predicted := pluginJSON[struct{ UsableBytes, SizeBytes int64 }](t,
			append([]string{"capacity", "--disks", strconv.Itoa(c.disks), "--size", strconv.Itoa(fourTB)}, strings.Fields(c.flags)...)...)
		t.Logf("%s: ZFS has %d usable bytes, and the prediction is off by %d", c.vdev, used+available, predicted.UsableBytes-used-available)
		assert.InEpsilon(t, used+available, predicted.UsableBytes, 0.01, c.vdev)
		assert.InEpsilon(t, size, predicted.SizeBytes, 0.01, c.vdev)
	}
}
