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
)

// plugLater returns a function that plugs the disk in. Call it before newPool, so that the disk outlasts the pool.
func plugLater(t *testing.T, hardware vmlab.Disk) func() disk {
	t.Helper()
	needLab(t, "hot-plugs SCSI disks")
	t.Cleanup(func() { assert.NoError(t, detach(false, []vmlab.Disk{hardware})) })
	return func() disk {
		t.Helper()
		plugged, err := attach(false, []vmlab.Disk{hardware})
		require.NoError(t, err)
		return plugged[0]
	}
}

// sparesBroughtIn counts in the pool's internal history, which has the work of ZED too.
func sparesBroughtIn(t *testing.T, p pool) int {
	t.Helper()
	return strings.Count(server.sh(t, "zpool sync %[1]s; zpool history -i %[1]s", p.name), "spare in vdev=")
}

// TestSmokePoolLife grows a pool by a plan, and sees it through the loss of a disk, under a client.
func TestSmokePoolLife(t *testing.T) {
	hardware := series(6)
	hardware[0].Bay, hardware[5].Bay = "e1s0", "e1s0"
	d, plugBlank := plugDisks(t, hardware[:5]...), plugLater(t, hardware[5])
	data, spare := vdevGroup("data", "type: mirror", d[:2]...), vdevGroup("standby", "role: spare", d[2])
	p := settledPool(t, "life", vdevGroups(data, spare))
	load := p.startWorkload(t)

	p.reshape(t, vdevGroups(data, spare, vdevGroup("more", "type: mirror", d[3:]...)), d[3:], "zpool add")
	assertLayout(t, p, "data mirror 2", "data mirror 2", "spare stripe 1")

	d[0].pull(t)
	p.awaitSpares(t, "INUSE")
	p.awaitMembers(t, "data", plugBlank(), d[1])
	p.awaitSpares(t, "AVAIL")
	load.finish(t, p)
}

func TestRepairWithoutACommand(t *testing.T) {
	t.Parallel()
	hardware := series(6)
	hardware[1].Bay, hardware[5].Bay = "e2s1", "e2s1"
	d, plugBlank := plugDisks(t, hardware[:5]...), plugLater(t, hardware[5])
	require.Equal(t, "active", server.sh(t, "systemctl is-active zfs-zed"))
	p := settledPool(t, "repair", fmt.Sprintf("vdevs: [{name: data, type: raidz1, devices: %s}, %s]",
		yamlList(d[0].Serial, d[1].Serial, d[2].Serial), vdevGroup("standby", "role: spare", d[3:]...)))
	load := p.startWorkload(t)

	d[1].pull(t)
	p.unhealthy(t, v1alpha1.ReasonDegraded, d[1].Serial, d[1].Bay)
	p.awaitSpares(t, "AVAIL", "INUSE")
	load.check(t)

	p.awaitMembers(t, "data", d[0], plugBlank(), d[2])
	p.awaitSpares(t, "AVAIL", "AVAIL")
	assert.Equal(t, 1, sparesBroughtIn(t, p), "ZED and the agent each took a spare")

	// The spec still names the disk that failed.
	p.awaitWarning(t, d[1].Serial)
	obj := p.nextPass(t)
	assert.True(t, isSettled(obj), describe(obj))
	load.finish(t, p)
}

// Not parallel: it stops ZED.
func TestRepairWithoutZED(t *testing.T) {
	d := plugDisks(t, series(4)...)
	server.later(t, "systemctl start zfs-zed")
	server.sh(t, "systemctl stop zfs-zed")
	p := settledPool(t, "nozed", vdevGroups(vdevGroup("data", "type: mirror", d[:2]...), vdevGroup("standby", "role: spare", d[2:]...))+
		", properties: {autoexpand: on}") // with which zpool online takes no GUID
	load := p.startWorkload(t)

	d[0].pull(t)
	p.awaitSpares(t, "AVAIL", "INUSE")
	server.sh(t, "zpool wait -t resilver %s", p.name)
	p.nextPass(t)
	load.check(t)

	d[0].replug(t)
	// Whether writes fail before ZFS notices that a disk is gone is a matter of timing.
	back := p.await(t, "online", func(obj *v1alpha1.ZPool) bool { return obj.Status.Health == "ONLINE" })
	if errs := v1alpha1.Members(back.Status.Vdevs)[0].Errors; errs.Read+errs.Write+errs.Checksum > 0 {
		p.unhealthy(t, v1alpha1.ReasonDiskErrors, d[0].Serial, "Clear")
		p.awaitSpares(t, "AVAIL", "INUSE")
		p.task(t, "Clear").succeeds(t)
	}
	p.awaitMembers(t, "data", d[:2]...)
	p.awaitSpares(t, "AVAIL", "AVAIL")
	assert.Equal(t, 1, sparesBroughtIn(t, p))
	load.finish(t, p)
}

func TestRepairWithAUsedDiskWaitsForItsWipe(t *testing.T) {
	t.Parallel()
	hardware := series(3)
	hardware[0].Bay, hardware[2].Bay = "e3s0", "e3s0"
	used := plugDisks(t, hardware[2])[0]
	server.sh(t, "mkfs.ext4 -q %s; udevadm settle", used.path)
	used.pull(t)
	before := fingerprints(t, used)
	d := plugDisks(t, hardware[:2]...)
	p := settledPool(t, "used", mirror(d...))
	load := p.startWorkload(t)

	d[0].pull(t)
	p.unhealthy(t, v1alpha1.ReasonDegraded, d[0].Serial)
	used.replug(t)
	plan := p.awaitPlan(t, "wipe", "ext4", "replace")
	p.assertStillWaiting(t, plan)
	assert.Equal(t, before, fingerprints(t, used))

	p.approve(t, plan.ID)
	p.awaitMembers(t, "data", used, d[1])
	load.finish(t, p)
}

func TestRepairWithAutoReplaceOff(t *testing.T) {
	t.Parallel()
	hardware := series(3)
	hardware[0].Bay, hardware[2].Bay = "e4s0", "e4s0"
	d, plugBlank := plugDisks(t, hardware[:2]...), plugLater(t, hardware[2])
	p := settledPool(t, "manual", mirror(d...)+", autoReplace: false")
	load := p.startWorkload(t)

	d[0].pull(t)
	p.unhealthy(t, v1alpha1.ReasonDegraded, d[0].Serial)
	blank := plugBlank()
	blank.awaitState(t, v1alpha1.DiskBlank)
	p.nextPass(t)
	assert.Empty(t, p.history(t, "zpool replace"))

	// Naming the successor of a failed disk needs no approval.
	p.apply(t, "%s, autoReplace: false", mirror(blank, d[1]))
	p.awaitMembers(t, "data", blank, d[1])
	load.finish(t, p)
}

func TestRepairOfDRAIDByItsDistributedSpare(t *testing.T) {
	t.Parallel()
	hardware := roomy(series(5))
	hardware[0].Bay, hardware[4].Bay = "e5s0", "e5s0"
	d, plugBlank := plugDisks(t, hardware[:4]...), plugLater(t, hardware[4])
	const spec = "vdevs: [{name: data, type: draid1, width: %d, draid: {data: 2, spares: 1}, selector: {model: %s}}]"
	p := settledPool(t, "draid", fmt.Sprintf(spec, 4, d[0].Model))
	assert.Contains(t, server.sh(t, "zpool status %s", p.name), "draid1:2d:4c:1s-0")
	assert.Contains(t, reportedLayout(p.get(t)), "data draid1 4")
	load := p.startWorkload(t)

	d[0].pull(t)
	p.awaitSpares(t, "INUSE")
	load.check(t)
	p.awaitMembers(t, "data", plugBlank(), d[1], d[2], d[3])
	p.awaitSpares(t, "AVAIL")

	p.apply(t, spec, 5, d[0].Model)
	p.stalledButReady(t, v1alpha1.ReasonLayoutChanged, "data")
	load.finish(t, p)
}
