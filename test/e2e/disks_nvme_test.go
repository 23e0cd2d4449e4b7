//go:build e2e

package e2e

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/hack/vmlab"
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

func TestNVMeNamespacesAreDisksOfTheirOwn(t *testing.T) {
	NeedPowerCut(t)
	hardware := OnBus(Series(3), vmlab.NVMe)
	for i := range hardware {
		hardware[i].Namespaces = 2
	}
	hardware[2].Size *= 2
	drives := PlugDisks(t, hardware...)
	node := ZNode(Server).Await(t, "listing each namespace as blank", func(n *v1alpha1.ZNode) bool {
		return !slices.ContainsFunc(drives, func(d Disk) bool {
			entries := d.Entries(n)
			return len(entries) != 2 || !IsBlank(entries[0]) || !IsBlank(entries[1])
		})
	})
	named := drives[2].Entries(node)
	for _, entry := range named {
		assert.Equal(t, "nvme", entry.Transport)
		assert.Equal(t, entry.Namespace, Server.Number(t, "cat /sys/block/$(basename $(readlink -f /dev/disk/by-id/%s))/nsid", entry.ID))
	}

	t.Run("a selector keeps those of one drive apart", func(t *testing.T) {
		const selector = "selector: {transport: nvme, maxSize: 256Mi}"
		p := NewPool(t, "namespaces")
		p.Apply(t, "vdevs: [{name: data, type: raidz1, width: 3, %s}]", selector)
		p.NotReady(t, v1alpha1.ReasonDisksUnavailable, "namespace", drives[0].Serial)
		p.Apply(t, "vdevs: [{name: data, type: mirror, width: 2, count: 2, %s}]", selector)
		obj := p.Settled(t)
		require.Len(t, obj.Status.Vdevs, 2)
		for _, vdev := range obj.Status.Vdevs {
			assert.NotEqual(t, vdev.Disks[0].Serial, vdev.Disks[1].Serial)
		}
		assert.Empty(t, obj.Status.Warnings)

		file := Place{On: Server, Path: "/" + p.Name + "/sample"}
		sum := file.Write(t)
		drives[0].Pull(t)
		p.Unhealthy(t, v1alpha1.ReasonDegraded, drives[0].Serial)
		assert.Equal(t, sum, file.Read(t))
	})

	t.Run("they can be named", func(t *testing.T) {
		p := NewPool(t, "namespaces")
		p.Apply(t, "vdevs: [{name: data, type: stripe, devices: [%s]}]", drives[2].Serial)
		p.NotReady(t, v1alpha1.ReasonDisksUnavailable, "more than one", named[0].ID)
		p.Apply(t, "vdevs: [{name: data, type: mirror, devices: %s}]", YAMLList(named[0].ID, named[1].ID))
		p.AwaitWarning(t, drives[2].Serial, "fail together")
	})
}

func TestDisksWithSectorsOf4096Bytes(t *testing.T) {
	t.Parallel()
	hardware := Sectors(Series(3), 4096, 4096)
	OnBus(hardware[:2], vmlab.NVMe)
	d := PlugDisks(t, hardware...)
	assert.EqualValues(t, 4096, d[0].AwaitEntry(t, "as blank", IsBlank).LogicalSectorSize)

	spec := VdevGroups(VdevGroup("data", "type: mirror, slack: 16Mi", d[0], d[2]), VdevGroup("hot", "role: spare", d[1]))
	p := NewPool(t, "4kn")
	p.Apply(t, "%s, properties: {ashift: 9}", spec)
	p.NotReady(t, v1alpha1.ReasonDisksUnavailable, "4096 bytes", "ashift 9")
	p.Apply(t, "%s", spec)
	p.Settled(t)
	assert.EqualValues(t, 12, d[0].Ashift(t))
	file := Place{On: Server, Path: "/" + p.Name + "/sample"}
	sum := file.Write(t)

	p.ExportByHand(t)
	p.Resume(t)
	Server.Await(t, "yes", "zfs get -H -o value mounted %s", p.Name)
	p.Settled(t)
	assert.Equal(t, sum, file.Read(t))

	require.NoError(t, p.Destroy())
	StartTask(t, "action: Wipe, nodeName: %s, disk: %s", Server, d[0].Serial).Approved(t, d[0].Serial).Succeeds(t)
	d[0].AwaitEntry(t, "as blank again", IsBlank)
}
