//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/hack/vmlab"
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

// plugLater returns a function that plugs the disk in. Call it before NewPool, so that the disk outlasts the pool.
func plugLater(t *testing.T, hardware vmlab.Disk) func() Disk {
	t.Helper()
	NeedLab(t, "hot-plugs SCSI disks")
	t.Cleanup(func() { assert.NoError(t, Detach(false, []vmlab.Disk{hardware})) })
	return func() Disk {
		t.Helper()
		plugged, err := Attach(false, []vmlab.Disk{hardware})
		require.NoError(t, err)
		return plugged[0]
	}
}

// sparesBroughtIn counts in the pool's internal history, which has the work of ZED too.
func sparesBroughtIn(t *testing.T, p Pool) int {
	t.Helper()
	return strings.Count(Server.Sh(t, "zpool sync %[1]s; zpool history -i %[1]s", p.Name), "spare in vdev=")
}

// TestSmokePoolLife grows a pool by a plan, and sees it through the loss of a disk, under a client.
func TestSmokePoolLife(t *testing.T) {
	hardware := Series(6)
	hardware[0].Bay, hardware[5].Bay = "e1s0", "e1s0"
	d, plugBlank := PlugDisks(t, hardware[:5]...), plugLater(t, hardware[5])
	data, spare := VdevGroup("data", "type: mirror", d[:2]...), VdevGroup("standby", "role: spare", d[2])
	p := SettledPool(t, "life", VdevGroups(data, spare))
	load := p.StartWorkload(t)

	p.Reshape(t, VdevGroups(data, spare, VdevGroup("more", "type: mirror", d[3:]...)), d[3:], "zpool add")
	assertLayout(t, p, "data mirror 2", "data mirror 2", "spare stripe 1")

	d[0].Pull(t)
	p.AwaitSpares(t, "INUSE")
	p.AwaitMembers(t, "data", plugBlank(), d[1])
	p.AwaitSpares(t, "AVAIL")
	load.Finish(t, p)
}

func TestRepairWithoutACommand(t *testing.T) {
	t.Parallel()
	hardware := Series(6)
	hardware[1].Bay, hardware[5].Bay = "e2s1", "e2s1"
	d, plugBlank := PlugDisks(t, hardware[:5]...), plugLater(t, hardware[5])
	require.Equal(t, "active", Server.Sh(t, "systemctl is-active zfs-zed"))
	p := SettledPool(t, "repair", fmt.Sprintf("vdevs: [{name: data, type: raidz1, devices: %s}, %s]",
		YAMLList(d[0].Serial, d[1].Serial, d[2].Serial), VdevGroup("standby", "role: spare", d[3:]...)))
	load := p.StartWorkload(t)

	d[1].Pull(t)
	p.Unhealthy(t, v1alpha1.ReasonDegraded, d[1].Serial, d[1].Bay)
	p.AwaitSpares(t, "AVAIL", "INUSE")
	load.Check(t)

	p.AwaitMembers(t, "data", d[0], plugBlank(), d[2])
	p.AwaitSpares(t, "AVAIL", "AVAIL")
	assert.Equal(t, 1, sparesBroughtIn(t, p), "ZED and the agent each took a spare")

	// The spec still names the disk that failed.
	p.AwaitWarning(t, d[1].Serial)
	obj := p.NextPass(t)
	assert.True(t, IsSettled(obj), Describe(obj))
	load.Finish(t, p)
}

// Not parallel: it stops ZED.
func TestRepairWithoutZED(t *testing.T) {
	d := PlugDisks(t, Series(4)...)
	Server.Later(t, "systemctl start zfs-zed")
	Server.Sh(t, "systemctl stop zfs-zed")
	p := SettledPool(t, "nozed", VdevGroups(VdevGroup("data", "type: mirror", d[:2]...), VdevGroup("standby", "role: spare", d[2:]...))+
		", properties: {autoexpand: on}") // with which zpool online takes no GUID
	load := p.StartWorkload(t)

	d[0].Pull(t)
	p.AwaitSpares(t, "AVAIL", "INUSE")
	Server.Sh(t, "zpool wait -t resilver %s", p.Name)
	p.NextPass(t)
	load.Check(t)

	d[0].Replug(t)
	// Whether writes fail before ZFS notices that a disk is gone is a matter of timing.
	back := p.Await(t, "online", func(obj *v1alpha1.ZPool) bool { return obj.Status.Health == "ONLINE" })
	if errs := v1alpha1.Members(back.Status.Vdevs)[0].Errors; errs.Read+errs.Write+errs.Checksum > 0 {
		p.Unhealthy(t, v1alpha1.ReasonDiskErrors, d[0].Serial, "Clear")
		p.AwaitSpares(t, "AVAIL", "INUSE")
		p.Task(t, "Clear").Succeeds(t)
	}
	p.AwaitMembers(t, "data", d[:2]...)
	p.AwaitSpares(t, "AVAIL", "AVAIL")
	assert.Equal(t, 1, sparesBroughtIn(t, p))
	load.Finish(t, p)
}

func TestRepairWithAUsedDiskWaitsForItsWipe(t *testing.T) {
	t.Parallel()
	hardware := Series(3)
	hardware[0].Bay, hardware[2].Bay = "e3s0", "e3s0"
	used := PlugDisks(t, hardware[2])[0]
	Server.Sh(t, "mkfs.ext4 -q %s; udevadm settle", used.Path)
	used.Pull(t)
	before := Fingerprints(t, used)
	d := PlugDisks(t, hardware[:2]...)
	p := SettledPool(t, "used", Mirror(d...))
	load := p.StartWorkload(t)

	d[0].Pull(t)
	p.Unhealthy(t, v1alpha1.ReasonDegraded, d[0].Serial)
	used.Replug(t)
	plan := p.AwaitPlan(t, "wipe", "ext4", "replace")
	p.AssertStillWaiting(t, plan)
	assert.Equal(t, before, Fingerprints(t, used))

	p.Approve(t, plan.ID)
	p.AwaitMembers(t, "data", used, d[1])
	load.Finish(t, p)
}

func TestRepairWithAutoReplaceOff(t *testing.T) {
	t.Parallel()
	hardware := Series(3)
	hardware[0].Bay, hardware[2].Bay = "e4s0", "e4s0"
	d, plugBlank := PlugDisks(t, hardware[:2]...), plugLater(t, hardware[2])
	p := SettledPool(t, "manual", Mirror(d...)+", autoReplace: false")
	load := p.StartWorkload(t)

	d[0].Pull(t)
	p.Unhealthy(t, v1alpha1.ReasonDegraded, d[0].Serial)
	blank := plugBlank()
	blank.AwaitState(t, v1alpha1.DiskBlank)
	p.NextPass(t)
	assert.Empty(t, p.History(t, "zpool replace"))

	// Naming the successor of a failed disk needs no approval.
	p.Apply(t, "%s, autoReplace: false", Mirror(blank, d[1]))
	p.AwaitMembers(t, "data", blank, d[1])
	load.Finish(t, p)
}

func TestRepairOfDRAIDByItsDistributedSpare(t *testing.T) {
	t.Parallel()
	hardware := Roomy(Series(5))
	hardware[0].Bay, hardware[4].Bay = "e5s0", "e5s0"
	d, plugBlank := PlugDisks(t, hardware[:4]...), plugLater(t, hardware[4])
	const spec = "vdevs: [{name: data, type: draid1, width: %d, draid: {data: 2, spares: 1}, selector: {model: %s}}]"
	p := SettledPool(t, "draid", fmt.Sprintf(spec, 4, d[0].Model))
	assert.Contains(t, Server.Sh(t, "zpool status %s", p.Name), "draid1:2d:4c:1s-0")
	assert.Contains(t, reportedLayout(p.Get(t)), "data draid1 4")
	load := p.StartWorkload(t)

	d[0].Pull(t)
	p.AwaitSpares(t, "INUSE")
	load.Check(t)
	p.AwaitMembers(t, "data", plugBlank(), d[1], d[2], d[3])
	p.AwaitSpares(t, "AVAIL")

	p.Apply(t, spec, 5, d[0].Model)
	p.StalledButReady(t, v1alpha1.ReasonLayoutChanged, "data")
	load.Finish(t, p)
}
