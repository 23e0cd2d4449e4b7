//go:build e2e

package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

// requireNotServedTwice looks at the target first. A move is never undone, so a source that is mounted afterwards is one too many.
func requireNotServedTwice(t *testing.T, source Dataset, to Pool) {
	t.Helper()
	isMounted := func(d Dataset) bool { return d.Pool.On.Sh(t, "grep '^%s ' /proc/mounts || true", d.ZFSName()) != "" }
	require.False(t, isMounted(source.In(to)) && isMounted(source), "%s is mounted in both pools", source)
}

// Traps are set on the server. Its agent is killed as a target, as a source, and as a target that has a base in its trash.
func TestAgentKilledAroundMoves(t *testing.T) {
	NeedCSI(t)
	Server.RestartAtOnce(t)
	trapped, other := poolOnEachNode(t)
	defer ExplainFailure(t, trapped, other)
	d := other.MovableDataset(t, "crash", OpenShare)
	Client.Sh(t, "zfs create -o recordsize=16K %s/byhand", d.ZFSName())
	bulk, snapshot := d.Fill(t, 1), takeSnapshot(t, d)
	set := StartStatefulSets(t, StatefulSetOn(t, Client, d.StaticClaim(t, corev1.ReadWriteOnce)))[0]

	for _, leg := range []struct {
		role    string
		to      Pool
		command string
	}{
		{"the target", trapped, "zfs receive"},
		{"the source", other, "zfs send"},
		{"the target of the way back", trapped, "zfs receive"},
	} {
		t.Log("the agent of", leg.role)
		sum, facts := d.Below("byhand").File().Write(t), d.Facts(t)
		moveInTraps(t, d, leg.to, trapped, set, leg.command)
		d.AssertLeftFor(t, leg.to)
		d = d.In(leg.to)
		set.AssertWritesOn(t)
		d.AssertFacts(t, facts)
		d.Below("byhand").AwaitProperty(t, "mounted", "yes")
		assert.Equal(t, []string{bulk, sum}, []string{filling(t, d), d.Below("byhand").File().Read(t)})
		awaitSnapshotOf(t, d, snapshot)
	}
	assert.Empty(t, set.Journal.Errors(t))
}

// moveInTraps kills the agent around each command of a move, among which must be this one. A trap springs once for commands
// that differ only in their snapshots. So a budget holds the move while a second is set, for the last transfer and the commit.
func moveInTraps(t *testing.T, d Dataset, to, trapped Pool, set StatefulSet, command string) {
	t.Helper()
	budget, move := set.Protect(t), ExpectMove(t, to, d)
	move.MayBlock = true
	d.SetPool(t, to)
	plan := d.AwaitPlan(t, to.Name)
	killUntil := func(what string, start func(), done func(arrived bool) bool) {
		trap := SetTrap(t, AroundCommand, trapped.MoveCommands()...)
		start()
		RequireKilledAround(t, trap.KillUntil(t, d.String()+" to "+what, func() bool {
			requireNotServedTwice(t, d, to)
			err := move.Check()
			require.NotErrorIs(t, err, ErrHopeless)
			return done(err == nil)
		}), command)
	}
	killUntil("wait for its pod", func() { d.Approve(t, plan.ID) }, func(bool) bool {
		obj := d.Get(t)
		return InPhase(v1alpha1.MoveWaiting)(obj) && BlockedBy()(obj)
	})
	set.AssertWritesOn(t)
	killUntil("move", func() { DeleteAll(t, budget) }, func(arrived bool) bool {
		_, trashed := d.InTrash(d.Pool.Get(t))
		return arrived && trashed && !d.Exists(t)
	})
	move.Await(t)
}

// The volume is held before the kubelet has mounted it again, so no node reports the pod, which Kubernetes still calls Running.
func TestLocalClaimMovesRightAfterItsNodesReboot(t *testing.T) {
	NeedCSI(t)
	NeedClient(t)
	from, to := PoolOnDisk(t, Client, "far"), PoolOnDisk(t, Server, "near")
	defer ExplainFailure(t, from, to)
	claim := from.NewClaims(t, v1alpha1.Local)[0]
	set := StartStatefulSets(t, StatefulSetOn(t, "", claim))[0]
	d, budget := claim.Dataset(t).In(from), set.Protect(t)
	move := ExpectMove(t, to, d)
	move.MayBlock = true
	d.SetPool(t, to)
	d.Approve(t, d.AwaitPlan(t, to.Name).ID)
	move.Until(t, "blocked", BlockedBy())

	from.On.Reboot(t)
	DeleteAll(t, budget)
	move.Await(t)
	set.AssertWritesOn(t)
}

// The claim is a local one, whose PersistentVolume the manager has to replace.
func TestManagerKilledAndLinkCutDuringAMove(t *testing.T) {
	NeedCSI(t)
	Server.RestartAtOnce(t)
	Client.RestartAtOnce(t)
	from, to := poolOnEachNode(t)
	defer ExplainFailure(t, from, to)
	claim := CreateClaims(t, Create(t, from.Class(v1alpha1.Local))[0].Claim().Sized("256Mi"))[0]
	// A slow pod and much data make each phase last long enough to be met.
	const mebibytes = 48
	set := StatefulSetOn(t, "", claim)
	set.Grace = 25
	StartStatefulSets(t, set)
	d, budget, before := claim.Dataset(t), set.Protect(t), describeClaim(t, claim)
	d.Fill(t, mebibytes)
	move := ExpectMove(t, to, d)
	move.MayBlock = true
	cutLink := func() func() { return Server.Blackhole(t, int(ZNode(Client).Get(t).Status.Replication.Port)) }
	reach := func(phase v1alpha1.MovePhase) {
		move.Until(t, "in the phase "+string(phase), InPhase(phase))
		t.Log("in the phase", phase)
	}
	awaitRestart := func() {}
	kill := func() {
		awaitRestart()
		awaitRestart = KillManager(t)
		t.Log("killed the manager")
		requireNotServedTwice(t, d, to)
	}

	d.SetPool(t, to)
	plan := d.AwaitPlan(t, to.Name)
	reach(v1alpha1.MovePlanned)
	kill()
	d.Approve(t, plan.ID)
	Client.Await(t, "1", "zpool sync %[1]s; echo $(($(zfs get -Hp -o value used %[1]s) > 2 << 20))", to.Name)
	restore := cutLink()
	reach(v1alpha1.MoveCopying)
	kill()
	// Both ends give up a transfer that is silent for 45 s.
	time.Sleep(time.Minute)
	set.AssertWritesOn(t)
	restore()

	reach(v1alpha1.MoveWaiting)
	kill()
	awaitRestart()
	DeleteAll(t, budget)
	reach(v1alpha1.MoveStopping)
	kill()
	bulk := d.Fill(t, mebibytes)
	reach(v1alpha1.MoveSwitching)
	restore = cutLink()
	kill()

	t.Log("without the link the source serves again")
	move.Until(t, "copying again", InPhase(v1alpha1.MoveCopying))
	set.Journal.On(Server).Advance(t)
	requireNotServedTwice(t, d, to)
	restore()

	move.Until(t, "committed", func(obj *v1alpha1.Dataset) bool { return obj.Status.Pool == to.Name })
	kill()
	move.Await(t)
	set.Journal.On(Client).Advance(t)
	set.AssertWritesOn(t)
	assert.Empty(t, set.Journal.Errors(t))
	assert.Equal(t, bulk, filling(t, d.In(to)))
	assert.Equal(t, before, describeClaim(t, claim))
	d.AssertLeftFor(t, to)
	awaitRestart()
}
