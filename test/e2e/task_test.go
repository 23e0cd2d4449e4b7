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
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

func TestTasksOfUpkeep(t *testing.T) {
	t.Parallel()
	only := NewDisks(t, 1)[0]
	p := ReadyPool(t, "upkeep", only, "properties: {compatibility: openzfs-2.0-linux}")

	t.Run("Upgrade", func(t *testing.T) {
		p.Task(t, "Upgrade").Succeeds(t, "compatibility")
		p.Apply(t, "%s", Stripe(only))
		p.Ready(t)
		task := p.Task(t, "Upgrade")
		task.AwaitPlan(t, "draid", "zpool upgrade")
		AssertProperties(t, "zpool", p.Name, map[string]string{"feature@draid": "disabled"})
		task.Approved(t).Succeeds(t, "draid")
		AssertProperties(t, "zpool", p.Name, map[string]string{"feature@draid": "enabled"})
	})

	t.Run("Trim", func(t *testing.T) {
		p.Task(t, "trim").Succeeds(t)
		assert.Contains(t, Server.Sh(t, "zpool status -t %s", p.Name), "100% trimmed")
	})

	t.Run("EmptyTrash", func(t *testing.T) {
		d := p.ReadyDataset(t, "trashed", "deletionPolicy: Delete")
		d.Delete(t)
		item := d.Trashed(t)
		p.Task(t, "EmptyTrash").Approved(t, d.Name, "zfs destroy "+item.Name).Succeeds(t, "1 dataset")
		assert.NotContains(t, Server.Sh(t, "zfs list -Hr -o name %s", p.Name), item.Name)
		d.LeftTrash(t)
	})

	t.Run("Rebalance", func(t *testing.T) {
		d := p.ReadyDataset(t, "rebalanced", "")
		sum := d.File().Write(t)
		Server.Sh(t, "cd %s; mkdir dir; head -c 4194304 /dev/urandom >'dir/-r f'; zfs snapshot %s@before", d.Dir(), d.ZFSName())
		task := StartTask(t, "action: Rebalance, dataset: %s", d.Name)
		if !strings.Contains(Server.Sh(t, "zfs --help 2>&1 || true"), "rewrite") {
			task.Ends(t, v1alpha1.TaskFailed, "2.3.4")
			return
		}
		task.Approved(t, "snapshots", "costs 4.").Succeeds(t, "2 files")
		assert.Equal(t, "kept twice", Server.Sh(t,
			`zpool sync %s; [ $(zfs get -Hp -o value usedbysnapshots %s) -lt 4194304 ] || echo kept twice`, p.Name, d.ZFSName()))
		assert.Equal(t, sum, d.File().Read(t))
	})

	t.Run("schedules", func(t *testing.T) {
		assert.Empty(t, p.History(t, "zpool scrub"), "a new pool is not scrubbed")
		trims := len(p.History(t, "zpool trim"))
		p.Apply(t, `%s, scrub: {schedule: "@yearly"}, trim: {schedule: "@every 1m"}`, Stripe(only))
		p.Ready(t)
		// As if the node had been off for years.
		Server.Sh(t, "zfs set 'zfs-operator.io:scrub=2020-01-01T00:00:00Z TZ=UTC @yearly' %s", p.Name)
		obj := p.Await(t, "scrubbed", func(p *v1alpha1.ZPool) bool {
			return p.Status.Scan.Kind == "Scrub" && p.Status.Scan.State == "Finished"
		})
		assert.True(t, obj.Status.Scrub.Next.After(time.Now()), Describe(obj))
		Server.Await(t, "trimmed", `[ $(zpool history %s | grep -c 'zpool trim') -le %d ] || echo trimmed`, p.Name, trims)
		assert.Len(t, p.History(t, "zpool scrub"), 1)

		p.Apply(t, "%s, scrub: {schedule: off}", Stripe(only))
		assert.Zero(t, p.Ready(t).Status.Scrub)
	})

	t.Run("damaged files", func(t *testing.T) {
		d := p.ReadyDataset(t, "damaged", "properties: {compression: off}, claim: {namespace: shop, name: data, volumeName: pvc-1, protocol: local}")
		Server.Sh(t, `yes %[1]s | head -c 131072 >%[2]s/ledger; zpool sync %[3]s
			at=$(dd if=%[4]s bs=1M iflag=direct status=none | grep -aboF -m1 %[1]s | head -n1 | cut -d: -f1)
			[ -n "$at" ]
			dd if=/dev/urandom of=%[4]s bs=4096 seek=$((at / 4096 + 1)) count=1 oflag=direct conv=notrunc,nocreat status=none`,
			Unique("content"), d.Dir(), p.Name, only.Path)
		p.Task(t, "Scrub").Ends(t, v1alpha1.TaskFailed, "status.damage")
		obj := p.Unhealthy(t, v1alpha1.ReasonDataErrors, "status.damage")
		assert.Equal(t, []v1alpha1.DamagedFile{{Path: d.Dir() + "/ledger", ZFSName: d.ZFSName(), Dataset: d.Name, Claim: "shop/data"}},
			obj.Status.Damage.Files)

		// ZFS keeps the errors of the last two scrubs.
		Server.Sh(t, "rm %s/ledger; zpool sync %[2]s; zpool scrub -w %[2]s; zpool scrub -w %[2]s", d.Dir(), p.Name)
		p.Task(t, "Clear").Succeeds(t)
		assert.Zero(t, p.Healthy(t).Status.Damage)
	})
}

func TestScrubShowsItsTimeLeftAndCanBePaused(t *testing.T) {
	p := ReadyPool(t, "scrubbed", NewDisks(t, 1)[0], "rootProperties: {recordsize: 4K}")
	Server.Sh(t, "head -c 64M /dev/urandom >/%[1]s/data; zpool sync %[1]s", p.Name)
	// With these a scrub stands still, and otherwise reads for 100 ms in each transaction. That takes it past $ORIGIN in the
	// first: ZFS ends a scrub that it has interrupted there, with no dataset read.
	release := TuneZFS(t, "zfs_scan_suspend_progress", 1)
	restore := []func(){TuneZFS(t, "zfs_scan_legacy", 1), TuneZFS(t, "zfs_scrub_min_time_ms", 100), release}
	first := p.Task(t, "Scrub")
	p.Await(t, "scrubbing", func(p *v1alpha1.ZPool) bool { return p.Status.Scan.State == "Running" })
	// It moves in short steps, and stands while its status is read, or it could end meanwhile.
	Server.Sh(t, `cd /sys/module/zfs/parameters; timeout=$(cat zfs_txg_timeout)
		trap 'echo 1 >zfs_scan_suspend_progress; echo $timeout >zfs_txg_timeout' EXIT
		echo 0 >zfs_txg_timeout
		while zpool status %s | grep -q ' 0\...%% done'; do
			echo 0 >zfs_scan_suspend_progress; sleep 0.2; echo 1 >zfs_scan_suspend_progress
		done`, p.Name)

	scan := p.Await(t, "showing a time left", func(p *v1alpha1.ZPool) bool { return p.Status.Scan.TimeLeft != "" }).Status.Scan
	assert.Equal(t, "Scrub", scan.Kind)
	assert.Positive(t, *scan.Percent)
	first.Await(t, "showing a time left", func(task *v1alpha1.ZTask) bool { return task.Status.TimeLeft != "" })

	p.Task(t, "PauseScrub").Succeeds(t, "paused")
	p.Await(t, "paused", func(p *v1alpha1.ZPool) bool { return p.Status.Scan.State == "Paused" })
	for _, undo := range restore {
		undo()
	}
	assert.Contains(t, Server.Sh(t, "zpool status %s", p.Name), "scrub paused")
	p.Task(t, "Scrub").Succeeds(t, "0 errors")
	first.Succeeds(t, "0 errors")
}

func TestTasksExportImportDestroyAndWipe(t *testing.T) {
	t.Parallel()
	only := PlugDisks(t, Series(1)...)[0]
	p := ReadyPool(t, "leaving", only, "")
	d := p.ReadyDataset(t, "shared", OpenShare)
	target := p.ReadyDataset(t, "lun", SmallVolume).ReadyExport(t, "").Get(t).Status.Target
	guid, sum := p.GUID(t), d.File().Write(t)
	served := func(want bool) {
		t.Helper()
		assert.Equal(t, want, len(d.NFSRules(t)) > 0, "the share")
		assert.Equal(t, want, slices.Contains(Targets(t), target), "the target")
	}

	stop := Server.Background(t, "cd "+d.Dir()+"; exec sleep 900")
	p.Task(t, "Export").Approved(t, "zpool export").Ends(t, v1alpha1.TaskFailed, "busy", d.Path)
	served(true)
	stop()

	p.Task(t, "Export").Approved(t, "zpool export").Succeeds(t)
	p.NotReady(t, v1alpha1.ReasonExported)
	assert.False(t, p.Imported(t))
	served(false)

	p.Task(t, "Import").Succeeds(t)
	assert.Equal(t, guid, p.Ready(t).Status.GUID)
	d.AwaitShared(t)
	assert.Equal(t, sum, d.File().Read(t))
	Server.Await(t, "served", "[ ! -d /sys/kernel/config/target/iscsi/%s ] || echo served", target)

	wipe := func() ZTask { return StartTask(t, "action: Wipe, nodeName: %s, disk: %s", Server, only.Serial) }
	wipe().Ends(t, v1alpha1.TaskFailed, p.Name)

	destroy := p.Task(t, "Destroy")
	destroy.AwaitPlan(t, "zpool destroy", d.ZFSName(), guid)
	require.True(t, p.Imported(t))
	destroy.Approved(t).Succeeds(t)
	served(false)

	wipe().Approved(t, only.Serial).Succeeds(t)
	only.AwaitState(t, v1alpha1.DiskBlank)
	// The ZPool now has the blank disk that it names.
	p.Poke(t)
	p.Task(t, "Import").Ends(t, v1alpha1.TaskFailed, "destroyed")
	assert.False(t, p.Imported(t))
}

func TestTasksOnDisks(t *testing.T) {
	t.Parallel()
	d := PlugDisks(t, Series(3)...)
	p := NewPool(t, "members")
	const groups = "vdevs: [{name: data, type: mirror, devices: %s}%s]"
	p.Apply(t, groups, Devices(d[0], d[1]), "")
	p.Healthy(t)
	file := Place{On: Server, Path: "/" + p.Name + "/sample"}
	awaitMirror := func(want ...Disk) {
		t.Helper()
		p.Await(t, "a healthy mirror of "+Devices(want...), func(p *v1alpha1.ZPool) bool {
			return p.Status.Health == "ONLINE" && slices.EqualFunc(p.Status.Vdevs[0].Disks, want, func(m v1alpha1.MemberStatus, d Disk) bool {
				return m.Serial == d.Serial
			})
		})
	}

	p.Task(t, "Offline, disk: NOSUCH").Ends(t, v1alpha1.TaskFailed, "NOSUCH")
	p.Task(t, "Offline, disk: %s", strings.ToLower(d[0].Serial)).Approved(t, "zpool offline").Succeeds(t)
	p.Unhealthy(t, v1alpha1.ReasonDegraded, d[0].Serial, "OFFLINE")
	p.Task(t, "Online, disk: %s", d[0].ID()).Succeeds(t)
	p.Task(t, "Clear, disk: %q", p.Healthy(t).Status.Vdevs[0].Disks[0].GUID).Succeeds(t, d[0].Serial)

	replace := p.Task(t, "Replace, disk: %s, newDisk: %s", d[0].Serial, d[2].Serial)
	replace.AwaitPlan(t, "zpool replace", d[2].Serial)
	assert.Empty(t, p.History(t, "zpool replace"))
	replace.Approved(t).Succeeds(t)
	awaitMirror(d[2], d[1])
	// The spec still names the old disk, which is no drift.
	assert.True(t, IsSettled(p.AwaitWarning(t, d[0].ID())))

	StartTask(t, "action: Wipe, nodeName: %s, disk: %s", Server, d[0].Serial).Approved(t, d[0].Serial).Succeeds(t)
	p.Apply(t, groups, Devices(d[2], d[1]), ", {name: spares, role: spare, devices: "+Devices(d[0])+"}")
	p.Await(t, "having a spare", func(p *v1alpha1.ZPool) bool { return len(p.Status.Vdevs) == 2 })
	d[1].Pull(t)
	sum := file.Write(t)
	p.Await(t, "using its spare", func(p *v1alpha1.ZPool) bool { return len(p.Status.Vdevs[0].Disks) == 3 })
	p.Task(t, "KeepSpare, disk: %s", d[1].Serial).Succeeds(t)
	awaitMirror(d[2], d[0])
	assert.Equal(t, sum, file.Read(t))
}

func TestClearRevivesASuspendedPool(t *testing.T) {
	only := PlugDisks(t, Series(1)...)[0]
	p := ReadyPool(t, "revived", only, "")
	file := Place{On: Server, Path: "/" + p.Name + "/sample"}
	sum := file.Write(t)
	replug := Once(func() { only.Replug(t) })
	t.Cleanup(func() {
		replug()
		Server.Sh(t, "zpool clear %s", p.Name)
	})
	suspend(t, p, only)

	task := p.Task(t, "Clear")
	task.Refused(t, v1alpha1.ReasonPoolSuspended, only.Serial)
	replug()
	task.Succeeds(t)
	p.Ready(t)
	assert.Equal(t, sum, file.Read(t))
}
