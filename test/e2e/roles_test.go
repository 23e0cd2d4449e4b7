//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

func TestLogCacheAndSparesComeAndGo(t *testing.T) {
	t.Parallel()
	d := NewDisks(t, 5)
	data, log := VdevGroup("data", "type: mirror", d[:2]...), VdevGroup("slog", "role: log, type: stripe", d[2])
	p := SettledPool(t, "aux", VdevGroups(data))

	p.Apply(t, "%s", VdevGroups(data, log, VdevGroup("l2", "role: cache", d[3]), VdevGroup("standby", "role: spare", d[4])))
	awaitLayout(t, p, "data mirror 2", "log stripe 1", "cache stripe 1", "spare stripe 1")
	file := p.ReadyDataset(t, "logged", "").File()
	sum := file.Write(t)

	p.Apply(t, "%s", VdevGroups(data, log))
	awaitLayout(t, p, "data mirror 2", "log stripe 1")
	p.Reshape(t, VdevGroups(data), nil, "zpool remove")
	awaitLayout(t, p, "data mirror 2")
	assert.Equal(t, sum, file.Read(t))
}

func TestSpecialAndDedupVdevs(t *testing.T) {
	t.Parallel()
	d := NewDisks(t, 6)
	data := VdevGroup("data", "type: mirror", d[:2]...)
	p := SettledPool(t, "classes", VdevGroups(data))
	p.Reshape(t, VdevGroups(data, VdevGroup("meta", "role: special, type: mirror", d[2:4]...), VdevGroup("ddt", "role: dedup, type: mirror", d[4:]...)),
		d[2:], "zpool add", "special", "dedup")
	assertLayout(t, p, "data mirror 2", "special mirror 2", "dedup mirror 2")
	p.ReadyDataset(t, "dedup", "properties: {dedup: on, special_small_blocks: 32K}").File().RoundTrip(t)
}

func TestUnequalRedundancyNeedsApproval(t *testing.T) {
	t.Parallel()
	d := NewDisks(t, 4)
	data, special := VdevGroup("data", "type: mirror", d[:2]...), VdevGroup("meta", "role: special, type: stripe", d[2])
	blank := Fingerprints(t, d...)
	p := NewPool(t, "uneven")
	p.Apply(t, "%s", VdevGroups(data, special))
	p.Refused(t, v1alpha1.ReasonPlanWaiting)
	plan := p.AwaitPlan(t, "zpool create", "redundancy")
	p.AssertStillWaiting(t, plan)
	assert.Equal(t, blank, Fingerprints(t, d...))

	p.Approve(t, plan.ID)
	awaitLayout(t, p, "data mirror 2", "special stripe 1")
	p.Reshape(t, VdevGroups(data, special, VdevGroup("bare", "type: stripe", d[3])), d[3:], "zpool add", "redundancy")
	assertLayout(t, p, "data mirror 2", "special stripe 1", "data stripe 1")
	p.AwaitWarning(t, "no redundancy")
}

func partitionSizes(t *testing.T, d Disk) string {
	t.Helper()
	return Server.Sh(t, `lsblk --bytes --raw --noheadings --output TYPE,SIZE %s | awk '$1 == "part" { print $2 }' | sort -n | xargs`, d.Path)
}

func TestOneSSDHoldsLogAndLaterCache(t *testing.T) {
	t.Parallel()
	hardware := Series(2)
	hardware[1].SSD, hardware[1].Size = true, RoomyDisk
	d := PlugDisks(t, hardware...)
	data, log := VdevGroup("data", "type: stripe", d[0]), VdevGroup("slog", "role: log, type: stripe, partitionSize: 128Mi", d[1])
	p := SettledPool(t, "slices", VdevGroups(data, log))
	assert.Equal(t, fmt.Sprint(128<<20), partitionSizes(t, d[1]))
	load := p.StartWorkload(t)

	p.Apply(t, "%s", VdevGroups(data, log, VdevGroup("l2", "role: cache, partitionSize: 2Gi", d[1])))
	p.StalledButReady(t, v1alpha1.ReasonDisksUnavailable)
	p.Apply(t, "%s", VdevGroups(data, log, VdevGroup("l2", "role: cache, partitionSize: 256Mi", d[1])))
	awaitLayout(t, p, "data stripe 1", "log stripe 1", "cache stripe 1")
	assert.Equal(t, fmt.Sprint(128<<20, 256<<20), partitionSizes(t, d[1]))
	load.Finish(t, p)
}

func TestSlackLetsASmallerDiskFit(t *testing.T) {
	t.Parallel()
	hardware := Series(3)
	hardware[2].Size -= 20 << 20
	d := PlugDisks(t, hardware...)
	spec := func(disks ...Disk) string {
		return VdevGroups(VdevGroup("data", "type: mirror, slack: 48Mi", disks...))
	}
	p := SettledPool(t, "slack", spec(d[0], d[1]))
	assert.InDelta(t, SmallDisk-48<<20, Server.Number(t, "blockdev --getsize64 %s-part1", d[0].Path), 4<<20)
	file := p.ReadyDataset(t, "slack", "").File()
	sum := file.Write(t)

	p.Reshape(t, spec(d[0], d[2]), d[2:], "zpool replace")
	p.AwaitMembers(t, "data", d[0], d[2])
	assert.Equal(t, sum, file.Read(t))
}

func TestWarningsOfAshiftFillAndSizes(t *testing.T) {
	t.Parallel()
	hardware := Series(4)
	hardware[0].Size, hardware[1].Size = 384<<20, RoomyDisk
	d := PlugDisks(t, hardware...)
	const settings = ", properties: {ashift: 9}, rootProperties: {compression: off}"
	p := SettledPool(t, "unwise", Mirror(d[:2]...)+settings)
	p.AwaitWarning(t, "ashift")
	p.AwaitWarning(t, "unequal sizes")

	// Writing posts no event, but the property does, which spares the wait for a resync.
	Server.Sh(t, `head -c $(($(zfs get -Hp -o value available %[1]s) / 100 * 85)) /dev/zero >/%[1]s/filler; zpool sync %[1]s
		zfs set org.example:filled=yes %[1]s`, p.Name)
	p.AwaitWarning(t, "% full")

	p.Reshape(t, VdevGroups(VdevGroup("data", "type: mirror, width: 2", d...))+settings, d[2:], "zpool add")
	p.AwaitWarning(t, "filled unevenly")
}
