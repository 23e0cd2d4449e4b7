//go:build e2e

package framework

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/hack/vmlab"
)

// RoomyDisk is a size for what needs more than the 128 MiB that ZFS holds back of any pool: removing a vdev, and dRAID.
const RoomyDisk = 1 << 30

// Roomy enlarges these disks of a series.
func Roomy(hardware []vmlab.Disk) []vmlab.Disk {
	for i := range hardware {
		hardware[i].Size = RoomyDisk
	}
	return hardware
}

// VdevGroup spells a group of named disks.
func VdevGroup(name, fields string, disks ...Disk) string {
	return fmt.Sprintf("{name: %s, %s, devices: %s}", name, fields, Devices(disks...))
}

// VdevGroups spells the field vdevs with these groups.
func VdevGroups(groups ...string) string { return "vdevs: [" + strings.Join(groups, ", ") + "]" }

// Mirror spells the field vdevs with one mirror of the disks.
func Mirror(disks ...Disk) string { return VdevGroups(VdevGroup("data", "type: mirror", disks...)) }

// SettledPool makes a NewPool with the spec, and waits until it IsSettled.
func SettledPool(t *testing.T, label, spec string) Pool {
	t.Helper()
	p := NewPool(t, label)
	p.Apply(t, "%s", spec)
	p.Settled(t)
	return p
}

// IsSettled holds for a pool that is as its spec says, with nothing at fault and nothing to do.
func IsSettled(p *v1alpha1.ZPool) bool {
	return p.Status.ObservedGeneration == p.Generation && p.Status.Plan == nil &&
		Holds(p, v1alpha1.Ready) && Holds(p, v1alpha1.Healthy) && !Holds(p, v1alpha1.Stalled)
}

// Settled waits until the pool IsSettled.
func (p Pool) Settled(t testing.TB) *v1alpha1.ZPool {
	t.Helper()
	return p.Await(t, "healthy and without a plan", IsSettled)
}

// NextPass returns the status of a pass that began after the call. Its edit changes nothing on the disks.
func (p Pool) NextPass(t *testing.T) *v1alpha1.ZPool {
	t.Helper()
	p.Patch(t, fmt.Sprintf(`{"spec": {"trashRetention": "%ds"}}`, 1_000_000+rand.N(1_000_000)))
	return p.Await(t, "looked at again", func(*v1alpha1.ZPool) bool { return true })
}

// AssertStillWaiting shows that no approval so far counts for the plan.
func (p Pool) AssertStillWaiting(t *testing.T, plan *v1alpha1.Plan) {
	t.Helper()
	now := p.NextPass(t).Status.Plan
	require.NotNil(t, now, "the plan has run")
	assert.Equal(t, plan.ID, now.ID)
	assert.False(t, slices.ContainsFunc(now.Steps, func(s v1alpha1.PlanStep) bool { return s.Approved }), "a step is approved: %+v", now.Steps)
}

// Propose applies a spec to a working pool, and checks that its plan waits without a write to the pool or the new disks.
func (p Pool) Propose(t *testing.T, spec string, fresh []Disk, words ...string) *v1alpha1.Plan {
	t.Helper()
	history, blank := p.History(t, "zpool "), Fingerprints(t, fresh...)
	p.Apply(t, "%s", spec)
	plan := p.AwaitPlan(t, words...)
	p.AssertStillWaiting(t, plan)
	obj := p.Get(t)
	assert.True(t, Says(obj, v1alpha1.Ready, "True", v1alpha1.ReasonPlanWaiting, plan.ID) && !Holds(obj, v1alpha1.Stalled), Describe(obj))
	assert.Equal(t, v1alpha1.ReasonPlanWaiting, obj.Status.Summary)
	assert.Equal(t, history, p.History(t, "zpool "), "the pool changed before approval")
	assert.Equal(t, blank, Fingerprints(t, fresh...), "a disk changed before approval")
	return plan
}

// Reshape is Propose, then the approval and the wait for the plan's end.
func (p Pool) Reshape(t *testing.T, spec string, fresh []Disk, words ...string) *v1alpha1.Plan {
	t.Helper()
	plan := p.Propose(t, spec, fresh, words...)
	p.Approve(t, plan.ID)
	p.Settled(t)
	return plan
}

// AwaitWarning waits for a warning in the pool's status that has all the words.
func (p Pool) AwaitWarning(t *testing.T, words ...string) *v1alpha1.ZPool {
	t.Helper()
	return p.Await(t, fmt.Sprintf("warning of %q", words), func(obj *v1alpha1.ZPool) bool {
		return slices.ContainsFunc(obj.Status.Warnings, func(warning string) bool { return HasAll(warning, words...) })
	})
}

// AwaitMembers waits until the group has exactly these disks, and the pool is settled.
func (p Pool) AwaitMembers(t *testing.T, group string, disks ...Disk) {
	t.Helper()
	want := slices.Sorted(slices.Values(Mapped(disks, func(d Disk) string { return d.Serial })))
	p.Await(t, fmt.Sprintf("healthy with %q in group %s", want, group), func(obj *v1alpha1.ZPool) bool {
		return IsSettled(obj) && slices.Equal(want, slices.Sorted(slices.Values(SerialsByGroup(obj)[group])))
	})
}

// AwaitSpares waits until the spares have these states in zpool status, given in sorted order.
func (p Pool) AwaitSpares(t *testing.T, states ...string) {
	t.Helper()
	Server.Await(t, strings.Join(states, "\n"), `zpool status %s | awk '$2 == "AVAIL" || $2 == "INUSE" { print $2 }' | sort`, p.Name)
}

// RawSize returns the size in bytes that zpool reports.
func (p Pool) RawSize(t *testing.T) int64 {
	t.Helper()
	return Server.Number(t, "zpool get -Hp -o value size %s", p.Name)
}

// SerialsByGroup returns the serials of the disks in a pool's status, by the name of their group.
func SerialsByGroup(p *v1alpha1.ZPool) map[string][]string {
	serials := map[string][]string{}
	for _, v := range p.Status.Vdevs {
		for _, member := range v.Disks {
			serials[v.Group] = append(serials[v.Group], member.Serial)
		}
	}
	return serials
}
