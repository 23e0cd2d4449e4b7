//go:build e2e

package e2e

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

func TestPoolProperties(t *testing.T) {
	t.Parallel()
	d := NewDisks(t, 1)[0]
	p := ReadyPool(t, "props", d,
		"properties: {ashift: 13, AutoTrim: on, comment: rack 4, listsnapshots: true}, rootProperties: {compression: ZSTD, quota: 100Mi}")
	AssertProperties(t, "zpool", p.Name, map[string]string{"ashift": "13", "autotrim": "on", "comment": "rack 4", "listsnapshots": "on"})
	AssertProperties(t, "zfs", p.Name, map[string]string{"compression": "zstd", "quota": "104857600"})

	Server.Sh(t, "zpool set autoexpand=on %[1]s; zpool set autotrim=off %[1]s", p.Name)
	Server.Await(t, "on", "zpool get -H -o value autotrim %s", p.Name)

	p.Apply(t, "%s, properties: {ashift: 13}", Stripe(d))
	p.Ready(t)
	AssertProperties(t, "zpool", p.Name, map[string]string{"autotrim": "off", "comment": "", "listsnapshots": "off", "autoexpand": "on"})
	assert.Equal(t, "default\n0", Server.Sh(t, "zfs get -H -o source compression %[1]s; zfs get -Hp -o value quota %[1]s", p.Name))

	p.Apply(t, "%s, properties: {ashift: 12}", Stripe(d))
	p.StalledButReady(t, v1alpha1.ReasonInvalidProperty, "ashift")
	AssertProperties(t, "zpool", p.Name, map[string]string{"ashift": "13"})
}

func TestPoolOutlivesItsObject(t *testing.T) {
	t.Parallel()
	d := NewDisks(t, 1)[0]
	p := ReadyPool(t, "kept", d, "")
	guid, file := p.GUID(t), Place{On: Server, Path: "/" + p.Name + "/sample"}
	sum := file.Write(t)

	p.Delete(t)
	assert.Equal(t, sum, file.Read(t))

	// The mark on the disks is all that the new object has to go by.
	Server.Sh(t, "%s", UntilIdle("zpool export "+p.Name))
	p.Apply(t, "%s", Stripe(d))
	assert.Equal(t, guid, p.Ready(t).Status.GUID)
	assert.Equal(t, sum, file.Read(t))
}

func TestPoolOfSomebodyElse(t *testing.T) {
	t.Parallel()
	d := NewDisks(t, 2)
	p := NewPool(t, "foreign")
	Server.Sh(t, "zpool create %s %s", p.Name, d[0].Path)
	guid, history, blank := p.GUID(t), p.History(t, ""), Fingerprints(t, d[1])

	p.Apply(t, "%s, rootProperties: {atime: off}", Stripe(d[1]))
	p.Refused(t, v1alpha1.ReasonNotOwned, p.Name)
	assert.Equal(t, history, p.History(t, ""))
	p.Delete(t)

	Server.Sh(t, "%s", UntilIdle("zpool export "+p.Name))
	exported := Fingerprints(t, d[0])
	p.Apply(t, "%s", Stripe(d[1]))
	p.Refused(t, v1alpha1.ReasonNotOwned, p.Name)
	ZNode(Server).Poke(t)
	ZNode(Server).Await(t, "listing the importable pool", func(n *v1alpha1.ZNode) bool {
		return slices.ContainsFunc(n.Status.ImportablePools, func(i v1alpha1.ImportablePool) bool { return i.GUID == guid })
	})
	assert.False(t, p.Imported(t))
	assert.Equal(t, exported, Fingerprints(t, d[0]))
	assert.Equal(t, blank, Fingerprints(t, d[1]))
}

func TestPoolExportedHoldsUpDeletion(t *testing.T) {
	t.Parallel()
	p := ReadyPool(t, "away", NewDisks(t, 1)[0], "")
	d := p.ReadyDataset(t, "away", "deletionPolicy: Delete")
	guid := d.Get(t).Status.GUID

	p.ExportByHand(t)
	p.Poke(t)
	p.NotReady(t, v1alpha1.ReasonPaused)
	d.StartDeleting(t)
	d.Blocked(t, v1alpha1.ReasonPoolNotReady, p.Name)
	assert.False(t, p.Imported(t), "a paused pool stays exported")

	p.Resume(t)
	d.Gone(t)
	AssertProperties(t, "zfs", d.Trashed(t).Name, map[string]string{"guid": guid})
}

func TestPoolInUseByAnotherHostIsForcedOnlyByPlan(t *testing.T) {
	NeedLab(t, "changes the kernel's host id")
	d := NewDisks(t, 1)[0]
	p := ReadyPool(t, "hostid", d, "")
	guid, file := p.GUID(t), Place{On: Server, Path: "/" + p.Name + "/sample"}
	sum := file.Write(t)
	p.ExportByHand(t)
	// export -F leaves the labels as a crash does, here that of a host with another id.
	Server.Sh(t, `id=/sys/module/spl/parameters/spl_hostid; own=$(cat $id); trap 'echo $own >$id' EXIT
		echo 305419896 >$id
		zpool import -N %[1]s; zpool export -F %[1]s`, p.Name)
	before := Fingerprints(t, d)

	p.Resume(t)
	p.Refused(t, v1alpha1.ReasonPlanWaiting)
	plan := p.AwaitPlan(t, "zpool import", " -f")
	p.AssertStillWaiting(t, plan)
	assert.False(t, p.Imported(t))
	assert.Equal(t, before, Fingerprints(t, d))

	p.Approve(t, plan.ID)
	assert.Equal(t, guid, p.Settled(t).Status.GUID)
	assert.Equal(t, sum, file.Read(t))
}
