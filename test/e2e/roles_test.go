//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

func TestLogCacheAndSparesComeAndGo(t *testing.T) {
	t.Parallel()
	d := newDisks(t, 5)
	data, log := vdevGroup("data", "type: mirror", d[:2]...), vdevGroup("slog", "role: log, type: stripe", d[2])
	p := settledPool(t, "aux", vdevGroups(data))

	p.apply(t, "%s", vdevGroups(data, log, vdevGroup("l2", "role: cache", d[3]), vdevGroup("standby", "role: spare", d[4])))
	awaitLayout(t, p, "data mirror 2", "log stripe 1", "cache stripe 1", "spare stripe 1")
	file := p.readyDataset(t, "logged", "").file()
	sum := file.write(t)

	p.apply(t, "%s", vdevGroups(data, log))
	awaitLayout(t, p, "data mirror 2", "log stripe 1")
	p.reshape(t, vdevGroups(data), nil, "zpool remove")
	awaitLayout(t, p, "data mirror 2")
	assert.Equal(t, sum, file.read(t))
}

func TestSpecialAndDedupVdevs(t *testing.T) {
	t.Parallel()
	d := newDisks(t, 6)
	data := vdevGroup("data", "type: mirror", d[:2]...)
	p := settledPool(t, "classes", vdevGroups(data))
	p.reshape(t, vdevGroups(data, vdevGroup("meta", "role: special, type: mirror", d[2:4]...), vdevGroup("ddt", "role: dedup, type: mirror", d[4:]...)),
		d[2:], "zpool add", "special", "dedup")
	assertLayout(t, p, "data mirror 2", "special mirror 2", "dedup mirror 2")
	p.readyDataset(t, "dedup", "properties: {dedup: on, special_small_blocks: 32K}").file().roundTrip(t)
}

func TestUnequalRedundancyNeedsApproval(t *testing.T) {
	t.Parallel()
	d := newDisks(t, 4)
	data, special := vdevGroup("data", "type: mirror", d[:2]...), vdevGroup("meta", "role: special, type: stripe", d[2])
	blank := fingerprints(t, d...)
	p := newPool(t, "uneven")
	p.apply(t, "%s", vdevGroups(data, special))
	p.refused(t, v1alpha1.ReasonPlanWaiting)
	plan := p.awaitPlan(t, "zpool create", "redundancy")
	p.assertStillWaiting(t, plan)
	assert.Equal(t, blank, fingerprints(t, d...))

	p.approve(t, plan.ID)
	awaitLayout(t, p, "data mirror 2", "special stripe 1")
	p.reshape(t, vdevGroups(data, special, vdevGroup("bare", "type: stripe", d[3])), d[3:], "zpool add", "redundancy")
	assertLayout(t, p, "data mirror 2", "special stripe 1", "data stripe 1")
	p.awaitWarning(t, "no redundancy")
}

func partitionSizes(t *testing.T, d disk) string {
	t.Helper()
	return server.sh(t, `lsblk --bytes --raw --noheadings --output TYPE,SIZE %s | awk '$1 == "part" { print $2 }' | sort -n | xargs`, d.path)
}

func TestOneSSDHoldsLogAndLaterCache(t *testing.T) {
	t.Parallel()
	hardware := series(2)
	hardware[1].SSD, hardware[1].Size = true, roomyDisk
	d := plugDisks(t, hardware...)
	data, log := vdevGroup("data", "type: stripe", d[0]), vdevGroup("slog", "role: log, type: stripe, partitionSize: 128Mi", d[1])
	p := settledPool(t, "slices", vdevGroups(data, log))
	assert.Equal(t, fmt.Sprint(128<<20), partitionSizes(t, d[1]))
	load := p.startWorkload(t)

	p.apply(t, "%s", vdevGroups(data, log, vdevGroup("l2", "role: cache, partitionSize: 2Gi", d[1])))
	p.stalledButReady(t, v1alpha1.ReasonDisksUnavailable)
	p.apply(t, "%s", vdevGroups(data, log, vdevGroup("l2", "role: cache, partitionSize: 256Mi", d[1])))
	awaitLayout(t, p, "data stripe 1", "log stripe 1", "cache stripe 1")
	assert.Equal(t, fmt.Sprint(128<<20, 256<<20), partitionSizes(t, d[1]))
	load.finish(t, p)
}

func TestSlackLetsASmallerDiskFit(t *testing.T) {
	t.Parallel()
	hardware := series(3)
	hardware[2].Size -= 20 << 20
	d := plugDisks(t, hardware...)
	spec := func(disks ...disk) string {
		return vdevGroups(vdevGroup("data", "type: mirror, slack: 48Mi", disks...))
	}
	p := settledPool(t, "slack", spec(d[0], d[1]))
	assert.InDelta(t, smallDisk-48<<20, server.number(t, "blockdev --getsize64 %s-part1", d[0].path), 4<<20)
	file := p.readyDataset(t, "slack", "").file()
	sum := file.write(t)

	p.reshape(t, spec(d[0], d[2]), d[2:], "zpool replace")
	p.awaitMembers(t, "data", d[0], d[2])
	assert.Equal(t, sum, file.read(t))
}

func TestWarningsOfAshiftFillAndSizes(t *testing.T) {
	t.Parallel()
	hardware := series(4)
	hardware[0].Size, hardware[1].Size = 384<<20, roomyDisk
	d := plugDisks(t, hardware...)
	const settings = ", properties: {ashift: 9}, rootProperties: {compression: off}"
	p := settledPool(t, "unwise", mirror(d[:2]...)+settings)
	p.awaitWarning(t, "ashift")
	p.awaitWarning(t, "unequal sizes")

	// Writing posts no event, but the property does, which spares the wait for a resync.
	server.sh(t, `head -c $(($(zfs get -Hp -o value available %[1]s) / 100 * 85)) /dev/zero >/%[1]s/filler; zpool sync %[1]s
		zfs set org.example:filled=yes %[1]s`, p.name)
	p.awaitWarning(t, "% full")

	p.reshape(t, vdevGroups(vdevGroup("data", "type: mirror, width: 2", d...))+settings, d[2:], "zpool add")
	p.awaitWarning(t, "filled unevenly")
}
