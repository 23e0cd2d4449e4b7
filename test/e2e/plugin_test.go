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
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

// TestSmokePlugin takes a new user's way: from blank disks to a mounted share, and then through the loss of a disk.
func TestSmokePlugin(t *testing.T) {
	NeedClient(t)
	hardware := Series(5)
	d, plugBlank := PlugDisks(t, hardware[:4]...), plugLater(t, hardware[4])
	Server.NameBays(t, d)
	p := NewPool(t, "tank")
	share := p.NewDataset(t, "media")
	for _, each := range d {
		each.AwaitState(t, v1alpha1.DiskBlank)
	}

	ZNode(Client).Healthy(t)
	RequireWords(t, Plugin(t, "doctor"), string(Server), "OpenZFS", "can serve nfs", "No problem")
	RequireWords(t, Plugin(t, "disks", string(Server)), d[0].Serial, "e0s3", "Blank")
	manifests := Plugin(t, "new", string(Server), "--name", p.Name, "--model", d[0].Model, "--share", share.Name, "--nfs", "192.0.2.0/24")
	preview, err := TryPlugin(t, manifests, "plan", "-f", "-")
	require.NoError(t, err)
	RequireWords(t, preview, "zpool/"+p.Name+" would be created", "create the pool", "raidz2", "needs no approval")
	require.False(t, p.Imported(t))

	require.NoError(t, TryApply(manifests))
	p.Healthy(t)
	share.Ready(t)
	source := regexp.MustCompile(`nfs (\S+)`).FindStringSubmatch(Plugin(t, "list", p.Name))
	require.NotNil(t, source)
	mounted, err := TryMount(t, source[1])
	require.NoError(t, err)
	file := mounted.FileAs(1000)
	sum := file.Write(t)
	RequireWords(t, Plugin(t, "scrub", p.Name), "✓", "0 errors")

	blank := plugBlank()
	blank.AwaitState(t, v1alpha1.DiskBlank)
	preview, err = TryPlugin(t, strings.Replace(manifests, d[0].Serial, blank.Serial, 1), "plan", "-f", "-")
	require.NoError(t, err)
	RequireWords(t, preview, "would be changed", d[0].Serial+" → "+blank.Serial, "zpool replace", "waits for approval")

	d[1].Pull(t)
	p.Unhealthy(t, v1alpha1.ReasonDegraded, d[1].Serial)
	RequireWords(t, Plugin(t, "status"), p.Name, "DEGRADED")
	status := Plugin(t, "status", p.Name)
	RequireWords(t, status, d[1].Serial+" in bay e0s1")
	RequireWords(t, Plugin(t, Suggested(t, status, "locate")...), "e0s1", d[1].Serial)
	RequireWords(t, Plugin(t, "disks", string(Server), "--map"), "e0s1", "e0s3", "ONLINE", "Blank")
	RequireWords(t, Plugin(t, Suggested(t, status, "replace")...), "✓", blank.Serial)
	p.Healthy(t)
	RequireWords(t, Plugin(t, "status", p.Name), blank.Serial, "Nothing to do")
	assert.Equal(t, sum, file.Read(t))
}

func TestPluginCapacity(t *testing.T) {
	// The agent's search for pools holds the disks that zpool create needs.
	StopAgent(t)
	const fourTB = 4000787030016
	hardware := Series(6)
	for i := range hardware {
		hardware[i].Size = fourTB
	}
	paths := Mapped(PlugDisks(t, hardware...), func(d Disk) string { return d.Path })
	p := NewPool(t, "capacity")
	for _, c := range []struct {
		disks       int
		vdev, flags string
	}{
		{2, "mirror", "--type mirror"},
		{6, "raidz2", "--type raidz2"},
		{6, "draid1:3d:6c:1s", "--type draid1 --data 3 --draid-spares 1"},
	} {
		create := fmt.Sprintf("zpool create -o ashift=12 -m none %s %s %s", p.Name, c.vdev, strings.Join(paths[:c.disks], " "))
		out := Server.Sh(t, "%[1]s; zfs list -Hp -o used,available %[2]s; zpool list -Hp -o size %[2]s", UntilIdle(create), p.Name)
		var used, available, size int64
		_, err := fmt.Sscan(out, &used, &available, &size)
		require.NoError(t, err, out)
		require.NoError(t, Server.DestroyPool(p.Name))

		predicted := PluginJSON[struct{ UsableBytes, SizeBytes int64 }](t,
			append([]string{"capacity", "--disks", strconv.Itoa(c.disks), "--size", strconv.Itoa(fourTB)}, strings.Fields(c.flags)...)...)
		t.Logf("%s: ZFS has %d usable bytes, and the prediction is off by %d", c.vdev, used+available, predicted.UsableBytes-used-available)
		assert.InEpsilon(t, used+available, predicted.UsableBytes, 0.01, c.vdev)
		assert.InEpsilon(t, size, predicted.SizeBytes, 0.01, c.vdev)
	}
}
