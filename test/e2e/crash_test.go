//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// killUntilSettled kills the agent before and after each command that start leads to, which must include these.
func killUntilSettled(t *testing.T, p pool, start func(), commands ...string) {
	t.Helper()
	tr := setTrap(t, aroundCommand, p.changes()...)
	start()
	kills := tr.killUntil(t, p.String()+" to settle", func() bool {
		obj, err := p.read()
		return err == nil && isSettled(obj)
	})
	requireKilledAround(t, kills, commands...)
	obj := p.nextPass(t)
	assert.True(t, isSettled(obj), describe(obj))
	assert.Equal(t, p.guid(t), obj.Status.GUID)
}

func assertRanOnce(t *testing.T, p pool, commands ...string) {
	t.Helper()
	for _, command := range commands {
		assert.Len(t, p.history(t, command), 1, command)
	}
}

func TestAgentKilledAroundCreateAddAndReplace(t *testing.T) {
	hardware := series(3)
	roomy(hardware[2:])
	d := plugDisks(t, hardware...)
	p := newPool(t, "crash")
	killUntilSettled(t, p, func() { p.apply(t, "%s", stripe(d[0])) }, "zpool create")
	guid, load := p.guid(t), p.startWorkload(t)

	add := p.propose(t, stripe(d[0], d[1]), d[1:], "zpool add")
	killUntilSettled(t, p, func() { p.approve(t, add.ID) }, "zpool add")
	p.awaitMembers(t, "data", d[0], d[1])

	size := p.rawSize(t)
	replace := p.propose(t, stripe(d[2], d[1]), d[2:], "zpool replace")
	killUntilSettled(t, p, func() { p.approve(t, replace.ID) }, "zpool replace")
	p.awaitMembers(t, "data", d[2], d[1])
	assert.Greater(t, p.rawSize(t), 2*size)

	assert.Equal(t, guid, p.guid(t))
	assertRanOnce(t, p, "zpool create", "zpool add", "zpool replace")
	load.finish(t, p)
}

// The agent partitions the disks itself first, so a kill before zpool leaves them no longer blank.
func TestAgentKilledAroundCreateAndReplaceWithSlack(t *testing.T) {
	d := plugDisks(t, series(3)...)
	spec := func(disks ...disk) string {
		return vdevGroups(vdevGroup("data", "type: mirror, slack: 16Mi", disks...))
	}
	p := newPool(t, "crash")
	killUntilSettled(t, p, func() { p.apply(t, "%s", spec(d[0], d[1])) }, "zpool create")
	p.awaitMembers(t, "data", d[0], d[1])
	load := p.startWorkload(t)

	replace := p.propose(t, spec(d[0], d[2]), d[2:], "zpool replace")
	killUntilSettled(t, p, func() { p.approve(t, replace.ID) }, "zpool replace")
	p.awaitMembers(t, "data", d[0], d[2])
	assert.Equal(t, partitionSizes(t, d[0]), partitionSizes(t, d[2]))
	assertRanOnce(t, p, "zpool create", "zpool replace")
	load.finish(t, p)
}
