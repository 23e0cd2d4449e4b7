//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

func TestTasksOfUpkeep(t *testing.T) {
	t.Parallel()
	only := newDisks(t, 1)[0]
	p := readyPool(t, "upkeep", only, "properties: {compatibility: openzfs-2.0-linux}")

	t.Run("Upgrade", func(t *testing.T) {
		p.task(t, "Upgrade").succeeds(t, "compatibility")
		p.apply(t, "%s", stripe(only))
		p.ready(t)
		task := p.task(t, "Upgrade")
		task.awaitPlan(t, "draid", "zpool upgrade")
		assertProperties(t, "zpool", p.name, map[string]string{"feature@draid": "disabled"})
		task.approved(t).succeeds(t, "draid")
		assertProperties(t, "zpool", p.name, map[string]string{"feature@draid": "enabled"})
	})

	t.Run("Trim", func(t *testing.T) {
		p.task(t, "trim").succeeds(t)
		assert.Contains(t, server.sh(t, "zpool status -t %s", p.name), "100% trimmed")
	})

	t.Run("EmptyTrash", func(t *testing.T) {
		d := p.readyDataset(t, "trashed", "deletionPolicy: Delete")
		d.delete(t)
		item := d.trashed(t)
		p.task(t, "EmptyTrash").approved(t, d.name, "zfs destroy "+item.Name).succeeds(t, "1 dataset")
		assert.NotContains(t, server.sh(t, "zfs list -Hr -o name %s", p.name), item.Name)
		d.leftTrash(t)
	})

	t.Run("Rebalance", func(t *testing.T) {
		d := p.readyDataset(t, "rebalanced", "")
		sum := d.file().write(t)
		server.sh(t, "cd %s; mkdir dir; head -c 4194304 /dev/urandom >'dir/-r f'; zfs snapshot %s@before", d.dir(), d.zfsName())
		task := startTask(t, "action: Rebalance, dataset: %s", d.name)
		if !strings.Contains(server.sh(t, "zfs --help 2>&1 || true"), "rewrite") {
			task.ends(t, v1alpha1.TaskFailed, "2.3.4")
			return
		}
		task.approved(t, "snapshots", "costs 4.").succeeds(t, "2 files")
		assert.Equal(t, "kept twice", server.sh(t,
			`zpool sync %s; [ $(zfs get -Hp -o value usedbysnapshots %s) -lt 4194304 ] || echo kept twice`, p.name, d.zfsName()))
		assert.Equal(t, sum, d.file().read(t))
	})

	t.Run("schedules", func(t *testing.T) {
		assert.Empty(t, p.history(t, "zpool scrub"), "a new pool is not scrubbed")
		trims := len(p.history(t, "zpool trim"))
		p.apply(t, `%s, scrub: {schedule: "@yearly"}, trim: {schedule: "@every 1m"}`, stripe(only))
		p.ready(t)
		// As if the node had been off for years.
		server.sh(t, "zfs set 'zfs-operator.io:scrub=2020-01-01T00:00:00Z TZ=UTC @yearly' %s", p.name)
		obj := p.await(t, "scrubbed", func(p *v1alpha1.ZPool) bool {
			return p.Status.Scan.Kind == "Scrub" && p.Status.Scan.State == "Finished"
		})
		assert.True(t, obj.Status.Scrub.Next.After(time.Now()), describe(obj))
		server.await(t, "trimmed", `[ $(zpool history %s | grep -c 'zpool trim') -le %d ] || echo trimmed`, p.name, trims)
		assert.Len(t, p.history(t, "zpool scrub"), 1)

		p.apply(t, "%s, scrub: {schedule: off}", stripe(only))
		assert.Zero(t, p.ready(t).Status.Scrub)
	})

	t.Run("damaged files", func(t *testing.T) {
		d := p.readyDataset(t, "damaged", "properties: {compression: off}, claim: {namespace: shop, name: data, volumeName: pvc-1, protocol: local}")
		server.sh(t, `yes %[1]s | head -c 131072 >%[2]s/ledger; zpool sync %[3]s
			at=$(dd if=%[4]s bs=1M iflag=direct status=none | grep -aboF -m1 %[1]s | head -n1 | cut -d: -f1)
			[ -n "$at" ]
			dd if=/dev/urandom of=%[4]s bs=4096 seek=$((at / 4096 + 1)) count=1 oflag=direct conv=notrunc,nocreat status=none`,
			unique("content"), d.dir(), p.name, only.path)
		p.task(t, "Scrub").ends(t, v1alpha1.TaskFailed, "status.damage")
		obj := p.unhealthy(t, v1alpha1.ReasonDataErrors, "status.damage")
		assert.Equal(t, []v1alpha1.DamagedFile{{Path: d.dir() + "/ledger", ZFSName: d.zfsName(), Dataset: d.name, Claim: "shop/data"}},
			obj.Status.Damage.Files)

		// ZFS keeps the errors of the last two scrubs.
		server.sh(t, "rm %s/ledger; zpool sync %[2]s; zpool scrub -w %[2]s; zpool scrub -w %[2]s", d.dir(), p.name)
		p.task(t, "Clear").succeeds(t)
		assert.Zero(t, p.healthy(t).Status.Damage)
	})
}

func TestScrubShowsItsTimeLeftAndCanBePaused(t *testing.T) {
	p := readyPool(t, "scrubbed", newDisks(t, 1)[0], "rootProperties: {recordsize: 4K}")
	server.sh(t, "head -c 64M /dev/urandom >/%[1]s/data; zpool sync %[1]s", p.name)
	// With these a scrub stands still, and otherwise reads for 100 ms in each transaction. That takes it past $ORIGIN in the
	// first: ZFS ends a scrub that it has interrupted there, with no dataset read.
	release := tuneZFS(t, "zfs_scan_suspend_progress", 1)
	restore := []func(){tuneZFS(t, "zfs_scan_legacy", 1), tuneZFS(t, "zfs_scrub_min_time_ms", 100), release}
	first := p.task(t, "Scrub")
	p.await(t, "scrubbing", func(p *v1alpha1.ZPool) bool { return p.Status.Scan.State == "Running" })
	// It moves in short steps, and stands while its status is read, or it could end meanwhile.
	server.sh(t, `cd /sys/module/zfs/parameters; timeout=$(cat zfs_txg_timeout)
		trap 'echo 1 >zfs_scan_suspend_progress; echo $timeout >zfs_txg_timeout' EXIT
		echo 0 >zfs_txg_timeout
		while zpool status %s | grep -q ' 0\...%% done'; do
			echo 0 >zfs_scan_suspend_progress; sleep 0.2; echo 1 >zfs_scan_suspend_progress
		done`, p.name)

	scan := p.await(t, "showing a time left", func(p *v1alpha1.ZPool) bool { return p.Status.Scan.TimeLeft != "" }).Status.Scan
	assert.Equal(t, "Scrub", scan.Kind)
	assert.Positive(t, *scan.Percent)
	first.await(t, "showing a time left", func(task *v1alpha1.ZTask) bool { return task.Status.TimeLeft != "" })

	p.task(t, "PauseScrub").succeeds(t, "paused")
	p.await(t, "paused", func(p *v1alpha1.ZPool) bool { return p.Status.Scan.State == "Paused" })
	for _, undo := range restore {
		undo()
	}
	assert.Contains(t, server.sh(t, "zpool status %s", p.name), "scrub paused")
	p.task(t, "Scrub").succeeds(t, "0 errors")
	first.succeeds(t, "0 errors")
}

func TestTasksExportImportDestroyAndWipe(t *testing.T) {
	t.Parallel()
	only := plugDisks(t, series(1)...)[0]
	p := readyPool(t, "leaving", only, "")
	d := p.readyDataset(t, "shared", openShare)
	target := p.readyDataset(t, "lun", smallVolume).readyExport(t, "").get(t).Status.Target
	guid, sum := p.guid(t), d.file().write(t)
	served := func(want bool) {
		t.Helper()
		assert.Equal(t, want, len(d.nfsRules(t)) > 0, "the share")
		assert.Equal(t, want, slices.Contains(targets(t), target), "the target")
	}

	stop := server.background(t, "cd "+d.dir()+"; exec sleep 900")
	p.task(t, "Export").approved(t, "zpool export").ends(t, v1alpha1.TaskFailed, "busy", d.path)
	served(true)
	stop()

	p.task(t, "Export").approved(t, "zpool export").succeeds(t)
	p.notReady(t, v1alpha1.ReasonExported)
	assert.False(t, p.imported(t))
	served(false)

	p.task(t, "Import").succeeds(t)
	assert.Equal(t, guid, p.ready(t).Status.GUID)
	d.awaitShared(t)
	assert.Equal(t, sum, d.file().read(t))
	server.await(t, "served", "[ ! -d /sys/kernel/config/target/iscsi/%s ] || echo served", target)

	wipe := func() ztask { return startTask(t, "action: Wipe, nodeName: %s, disk: %s", server, only.Serial) }
	wipe().ends(t, v1alpha1.TaskFailed, p.name)

	destroy := p.task(t, "Destroy")
	destroy.awaitPlan(t, "zpool destroy", d.zfsName(), guid)
	require.True(t, p.imported(t))
	destroy.approved(t).succeeds(t)
	served(false)

	wipe().approved(t, only.Serial).succeeds(t)
	only.awaitState(t, v1alpha1.DiskBlank)
	// The ZPool now has the blank disk that it names.
	p.poke(t)
	p.task(t, "Import").ends(t, v1alpha1.TaskFailed, "destroyed")
	assert.False(t, p.imported(t))
}

func TestTasksOnDisks(t *testing.T) {
	t.Parallel()
	d := plugDisks(t, series(3)...)
	p := newPool(t, "members")
	const groups = "vdevs: [{name: data, type: mirror, devices: %s}%s]"
	p.apply(t, groups, devices(d[0], d[1]), "")
	p.healthy(t)
	file := place{on: server, path: "/" + p.name + "/sample"}
	awaitMirror := func(want ...disk) {
		t.Helper()
		p.await(t, "a healthy mirror of "+devices(want...), func(p *v1alpha1.ZPool) bool {
			return p.Status.Health == "ONLINE" && slices.EqualFunc(p.Status.Vdevs[0].Disks, want, func(m v1alpha1.MemberStatus, d disk) bool {
				return m.Serial == d.Serial
			})
		})
	}

	p.task(t, "Offline, disk: NOSUCH").ends(t, v1alpha1.TaskFailed, "NOSUCH")
	p.task(t, "Offline, disk: %s", strings.ToLower(d[0].Serial)).approved(t, "zpool offline").succeeds(t)
	p.unhealthy(t, v1alpha1.ReasonDegraded, d[0].Serial, "OFFLINE")
	p.task(t, "Online, disk: %s", d[0].ID()).succeeds(t)
	p.task(t, "Clear, disk: %q", p.healthy(t).Status.Vdevs[0].Disks[0].GUID).succeeds(t, d[0].Serial)

	replace := p.task(t, "Replace, disk: %s, newDisk: %s", d[0].Serial, d[2].Serial)
	replace.awaitPlan(t, "zpool replace", d[2].Serial)
	assert.Empty(t, p.history(t, "zpool replace"))
	replace.approved(t).succeeds(t)
	awaitMirror(d[2], d[1])
	// The spec still names the old disk, which is no drift.
	assert.True(t, isSettled(p.awaitWarning(t, d[0].ID())))

	startTask(t, "action: Wipe, nodeName: %s, disk: %s", server, d[0].Serial).approved(t, d[0].Serial).succeeds(t)
	p.apply(t, groups, devices(d[2], d[1]), ", {name: spares, role: spare, devices: "+devices(d[0])+"}")
	p.await(t, "having a spare", func(p *v1alpha1.ZPool) bool { return len(p.Status.Vdevs) == 2 })
	d[1].pull(t)
	sum := file.write(t)
	p.await(t, "using its spare", func(p *v1alpha1.ZPool) bool { return len(p.Status.Vdevs[0].Disks) == 3 })
	p.task(t, "KeepSpare, disk: %s", d[1].Serial).succeeds(t)
	awaitMirror(d[2], d[0])
	assert.Equal(t, sum, file.read(t))
}

func TestClearRevivesASuspendedPool(t *testing.T) {
	only := plugDisks(t, series(1)...)[0]
	p := readyPool(t, "revived", only, "")
	file := place{on: server, path: "/" + p.name + "/sample"}
	sum := file.write(t)
	replug := once(func() { only.replug(t) })
	t.Cleanup(func() {
		replug()
		server.sh(t, "zpool clear %s", p.name)
	})
	suspend(t, p, only)

	task := p.task(t, "Clear")
	task.refused(t, v1alpha1.ReasonPoolSuspended, only.Serial)
	replug()
	task.succeeds(t)
	p.ready(t)
	assert.Equal(t, sum, file.read(t))
}
