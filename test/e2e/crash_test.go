//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

// killUntilSettled kills the agent before and after each command that start leads to, which must include these.
func killUntilSettled(t *testing.T, p Pool, start func(), commands ...string) {
	t.Helper()
	tr := SetTrap(t, AroundCommand, p.Changes()...)
	start()
	kills := tr.KillUntil(t, p.String()+" to settle", func() bool {
		obj, err := p.Read()
		return err == nil && IsSettled(obj)
	})
	RequireKilledAround(t, kills, commands...)
	obj := p.NextPass(t)
	assert.True(t, IsSettled(obj), Describe(obj))
	assert.Equal(t, p.GUID(t), obj.Status.GUID)
}

func assertRanOnce(t *testing.T, p Pool, commands ...string) {
	t.Helper()
	for _, command := range commands {
		assert.Len(t, p.History(t, command), 1, command)
	}
}

func TestAgentKilledAroundCreateAddAndReplace(t *testing.T) {
	hardware := Series(3)
	Roomy(hardware[2:])
	d := PlugDisks(t, hardware...)
	p := NewPool(t, "crash")
	killUntilSettled(t, p, func() { p.Apply(t, "%s", Stripe(d[0])) }, "zpool create")
	guid, load := p.GUID(t), p.StartWorkload(t)

	add := p.Propose(t, Stripe(d[0], d[1]), d[1:], "zpool add")
	killUntilSettled(t, p, func() { p.Approve(t, add.ID) }, "zpool add")
	p.AwaitMembers(t, "data", d[0], d[1])

	size := p.RawSize(t)
	replace := p.Propose(t, Stripe(d[2], d[1]), d[2:], "zpool replace")
	killUntilSettled(t, p, func() { p.Approve(t, replace.ID) }, "zpool replace")
	p.AwaitMembers(t, "data", d[2], d[1])
	assert.Greater(t, p.RawSize(t), 2*size)

	assert.Equal(t, guid, p.GUID(t))
	assertRanOnce(t, p, "zpool create", "zpool add", "zpool replace")
	load.Finish(t, p)
}

// The agent partitions the disks itself first, so a kill before zpool leaves them no longer blank.
func TestAgentKilledAroundCreateAndReplaceWithSlack(t *testing.T) {
	d := PlugDisks(t, Series(3)...)
	spec := func(disks ...Disk) string {
		return VdevGroups(VdevGroup("data", "type: mirror, slack: 16Mi", disks...))
	}
	p := NewPool(t, "crash")
	killUntilSettled(t, p, func() { p.Apply(t, "%s", spec(d[0], d[1])) }, "zpool create")
	p.AwaitMembers(t, "data", d[0], d[1])
	load := p.StartWorkload(t)

	replace := p.Propose(t, spec(d[0], d[2]), d[2:], "zpool replace")
	killUntilSettled(t, p, func() { p.Approve(t, replace.ID) }, "zpool replace")
	p.AwaitMembers(t, "data", d[0], d[2])
	assert.Equal(t, partitionSizes(t, d[0]), partitionSizes(t, d[2]))
	assertRanOnce(t, p, "zpool create", "zpool replace")
	load.Finish(t, p)
}
