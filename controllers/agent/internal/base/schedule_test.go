package base_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/testutil/fakenode"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// reportScan has ZFS report this scan, and post an event.
func (r *rig) reportScan(format string) {
	r.Tend(func(u *fakenode.Upkeep) { u.Scan = fmt.Sprintf(format, fakenode.Now()) })
	r.Emit(poolName, "sysevent.fs.zfs.scrub_finish")
}

const (
	resilvering = "resilver in progress since %s\n\t1G resilvered, 25.40%% done, 03:18:00 to go"
	resilvered  = "resilvered 1G in 00:00:00 with 0 errors on %s"
	scrubbed    = "scrub repaired 0B in 00:00:00 with 0 errors on %s"
)

// offForAYear restarts the agent with the last run of a chore that long ago.
func (r *rig) offForAYear(mark, schedule string) {
	r.whileStopped(func() {
		last := time.Now().AddDate(-1, 0, 0).UTC().Format(time.RFC3339)
		require.NoError(r.t, r.Start().ZFS.Set(r.t.Context(), poolName, zfs.Properties{mark: last + " TZ=UTC " + schedule}))
	})
}

func TestMissedScrubsAreMadeUpOnceAndDisturbNothing(t *testing.T) {
	r := newRig(t)
	pool := r.tank()
	assert.Empty(t, r.Calls("zpool scrub"), "a new pool")
	assert.Equal(t, 1, pool.Status.Scrub.Next.UTC().Day())
	assert.Zero(t, pool.Status.Trim)

	r.reportScan(resilvering)
	r.offForAYear(zfs.MarkScrub, "0 2 1 * *")
	r.until(pool, func(c *assert.CollectT) { assert.Contains(c, pool.Status.Scrub.WaitingFor, "resilver") })
	assert.Equal(t, v1alpha1.Progress{Percent: new(int32(25)), TimeLeft: "3h20m"}, pool.Status.Scan.Progress)

	r.reportScan("scrub paused since %s\n\t0B repaired, 10.00%% done")
	r.until(pool, func(c *assert.CollectT) { assert.Contains(c, pool.Status.Scrub.WaitingFor, "paused") })
	assert.Empty(t, r.Calls("zpool scrub"))

	r.reportScan(resilvered)
	r.until(pool, func(c *assert.CollectT) { assert.True(c, pool.Status.Scrub.Next.After(time.Now())) })
	r.reportScan(scrubbed)
	r.afterAPass(pool)
	assert.Equal(t, []string{"zpool scrub " + poolName}, r.Calls("zpool scrub"))

	// As after a crash between the command and its record.
	r.offForAYear(zfs.MarkScrub, "0 2 1 * *")
	r.afterAPass(pool)
	assert.Empty(t, r.Calls("zpool scrub"))
}

func TestScheduleEdits(t *testing.T) {
	r := newRig(t)
	pool := r.tank()
	r.offForAYear(zfs.MarkTrim, "@daily")
	r.patch(pool, "spec: {scrub: {schedule: off}, trim: {schedule: '@weekly'}}")
	r.await(pool, available)
	assert.Zero(t, pool.Status.Scrub)
	assert.NotContains(t, r.onDisk("").Local, zfs.MarkScrub)
	assert.Equal(t, time.Sunday, pool.Status.Trim.Next.UTC().Weekday())
	assert.Empty(t, r.Calls("zpool trim"), "a new schedule has missed nothing")

	r.offForAYear(zfs.MarkTrim, "@weekly")
	r.afterAPass(pool)
	assert.Len(t, r.Calls("zpool trim"), 1)

	r.patch(pool, "spec: {scrub: {schedule: TZ=UTC}}")
	assert.Contains(t, r.await(pool, verdict{readyStalled, v1alpha1.ReasonInvalidSchedule}), "spec.scrub.schedule")
}

func TestDamagedFilesNameTheirDatasetAndClaim(t *testing.T) {
	r := newRig(t)
	pool := r.tank()
	d := r.readyDataset("db", "claim: {namespace: shop, name: data, volumeName: pvc-1, protocol: local}")
	r.Tend(func(u *fakenode.Upkeep) {
		u.Damaged = []string{d.Status.Mountpoint + "/table\xff"}
		for i := range 150 {
			u.Damaged = append(u.Damaged, fmt.Sprintf("<metadata>:<0x%x>", i))
		}
	})
	r.Emit(poolName, "ereport.fs.zfs.data")
	r.awaitSummary(pool, v1alpha1.ReasonDataErrors)
	assert.Contains(t, outcome.Get(pool, v1alpha1.Healthy).Message, "status.damage")
	assert.EqualValues(t, 151, pool.Status.Damage.Count)
	require.Len(t, pool.Status.Damage.Files, 100)
	assert.Equal(t, v1alpha1.DamagedFile{Path: d.Status.Mountpoint + "/table?", ZFSName: d.Status.ZFSName, Dataset: d.Name, Claim: "shop/data"},
		pool.Status.Damage.Files[0])

	r.Tend(func(u *fakenode.Upkeep) { u.Damaged = nil })
	r.reportScan(scrubbed)
	r.until(pool, func(c *assert.CollectT) { assert.Zero(c, pool.Status.Damage.Count) })
}

func TestATrimWhoseMarkIsRefusedRunsOnce(t *testing.T) {
	r := newRig(t)
	pool := r.zpool("tank", mirror+", trim: {schedule: '@weekly'}")
	r.await(pool, available)
	r.Intercept(func(call string, run func() error) error {
		if strings.HasPrefix(call, "zfs set "+zfs.MarkTrim) && len(r.Calls("zpool trim")) > 0 {
			return fakenode.Refusal("out of space")
		}
		return run()
	})
	r.offForAYear(zfs.MarkTrim, "@weekly")
	for range 3 {
		r.afterAPass(pool)
	}
	assert.Len(t, r.Calls("zpool trim"), 1)
}
