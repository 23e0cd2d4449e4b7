//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

// maskUdevRule switches one of the distribution's rule files off until restore is called or the test ends.
func maskUdevRule(t *testing.T, file string) (restore func()) {
	t.Helper()
	restore = Server.Later(t, "rm -f /run/udev/rules.d/%s; udevadm control --reload", file)
	Server.Sh(t, "mkdir -p /run/udev/rules.d; ln -sf /dev/null /run/udev/rules.d/%s; udevadm control --reload", file)
	return restore
}

func TestDisksThatAreNotBlankAreLeftAlone(t *testing.T) {
	NeedLab(t, "hot-plugs SCSI disks")
	cases := []struct {
		name, prepare string
		state         v1alpha1.DiskState
		reason        string
	}{
		{"ext4", "mkfs.ext4 -q $disk", v1alpha1.DiskInUse, "ext4"},
		{"LVM", "pvcreate -q $disk", v1alpha1.DiskInUse, "lvm"},
		{"mdraid", "mdadm --create /dev/md/$name --run --metadata=1.0 --bitmap=none --level=1 --raid-devices=2 $disk missing; udevadm settle; mdadm --stop /dev/md/$name",
			v1alpha1.DiskInUse, "raid"},
		{"swap", "mkswap -q $disk", v1alpha1.DiskInUse, "swap"},
		{"partition table", "sgdisk --new=1:0:0 $disk", v1alpha1.DiskInUse, "partition|gpt"},
		{"foreign ZFS label", "zpool create -m none $name $disk; zpool export $name", v1alpha1.DiskInUse, "zfs|pool"},
		{"ext4 with its first block zeroed", "mkfs.ext4 -q $disk; dd if=/dev/zero of=$disk bs=4096 count=1 conv=fsync status=none",
			v1alpha1.DiskInUse, "data|zero|blank|ext4"},
		{"failing reads", ":", v1alpha1.DiskUnreadable, "read|input/output"},
	}
	// Or the host itself would assemble the array, and write to it.
	maskUdevRule(t, "64-md-raid-assembly.rules")
	hardware := Series(len(cases))
	hardware[len(cases)-1].FailReads = true
	disks := PlugDisks(t, hardware...)
	script := "name=" + Unique("foreign")
	for i, c := range cases {
		script += fmt.Sprintf("\ndisk=%s; %s", disks[i].Path, c.prepare)
	}
	Server.Sh(t, "%s\nudevadm settle", script)
	before := Fingerprints(t, disks...)

	bySelector := NewPool(t, "used")
	bySelector.Apply(t, "vdevs: [{name: data, type: stripe, selector: {model: %s}}]", disks[0].Model)
	var byName []Pool
	for _, d := range disks {
		p := NewPool(t, "used")
		p.Apply(t, "vdevs: [{name: data, type: stripe, devices: [%s]}]", d.Serial)
		byName = append(byName, p)
	}
	bySelector.NotReady(t, v1alpha1.ReasonDisksUnavailable)
	for i, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			byName[i].NotReady(t, v1alpha1.ReasonDisksUnavailable, disks[i].Serial)
			assert.Regexp(t, "(?i)"+c.reason, disks[i].AwaitState(t, c.state).Reason)
		})
	}
	assert.Equal(t, before, Fingerprints(t, disks...))
}

func TestDisksInventoryFollowsHotPlug(t *testing.T) {
	t.Parallel()
	hardware := Series(1)
	hardware[0].Bay = "e6s1"
	d := PlugDisks(t, hardware...)[0]
	entry := d.AwaitState(t, v1alpha1.DiskBlank)
	assert.Equal(t, d.Model, entry.Model)
	assert.Equal(t, d.Size, entry.Size)
	assert.Equal(t, d.Bay, entry.Bay)
	assert.EqualValues(t, 512, entry.LogicalSectorSize)
	assert.EqualValues(t, 4096, entry.PhysicalSectorSize)
	assert.True(t, entry.Rotational)
	assert.NotEmpty(t, entry.Controller)
	assert.Equal(t, Server.Sh(t, "readlink -f %s", d.Path), Server.Sh(t, "readlink -f /dev/disk/by-id/%s", Quote(entry.ID)))

	d.Pull(t)
	ZNode(Server).Await(t, "rid of "+d.Serial, func(n *v1alpha1.ZNode) bool { return d.Listed(n).ID == "" })
}

func TestDisksWithOneSerialAreRefused(t *testing.T) {
	t.Parallel()
	hardware := Series(2)
	hardware[1].Serial, hardware[1].WWN = hardware[0].Serial, 0x5000e2e000000001
	twins := PlugDisks(t, hardware...)
	before := Fingerprints(t, twins...)
	p := NewPool(t, "twins")
	p.Apply(t, "vdevs: [{name: data, type: stripe, devices: [%s]}]", twins[0].Serial)
	p.NotReady(t, v1alpha1.ReasonDisksUnavailable, twins[0].Serial)
	assert.Equal(t, before, Fingerprints(t, twins...))
}

// Not parallel: another test's disk would take one of the freed kernel names.
func TestDisksChangeTheirKernelNames(t *testing.T) {
	d := PlugDisks(t, Series(2)...)
	p := NewPool(t, "renamed")
	p.Apply(t, "vdevs: [{name: data, type: mirror, devices: %s}]", YAMLList(d[0].Serial, d[1].Serial))
	before := p.Healthy(t)
	name := Server.Sh(t, "readlink -f %s", d[1].Path)

	p.ExportByHand(t)
	p.NotReady(t, v1alpha1.ReasonPaused)
	d[0].Pull(t)
	d[1].Pull(t)
	d[1].Replug(t)
	d[0].Replug(t)
	require.NotEqual(t, name, Server.Sh(t, "readlink -f %s", d[1].Path))
	p.Resume(t)

	after := p.Healthy(t)
	assert.Equal(t, before.Status.GUID, p.GUID(t))
	require.Len(t, after.Status.Vdevs, 1)
	assert.Equal(t, before.Status.Vdevs[0].Disks, after.Status.Vdevs[0].Disks)
	history := p.History(t, "")
	require.GreaterOrEqual(t, len(history), 2)
	assert.Contains(t, history[len(history)-2], "zpool export", "only the import follows the export")
}
