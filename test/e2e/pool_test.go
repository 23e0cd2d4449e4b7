//go:build e2e

package e2e

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

func TestPoolProperties(t *testing.T) {
	t.Parallel()
	d := newDisks(t, 1)[0]
	p := readyPool(t, "props", d,
		"properties: {ashift: 13, AutoTrim: on, comment: rack 4, listsnapshots: true}, rootProperties: {compression: ZSTD, quota: 100Mi}")
	assertProperties(t, "zpool", p.name, map[string]string{"ashift": "13", "autotrim": "on", "comment": "rack 4", "listsnapshots": "on"})
	assertProperties(t, "zfs", p.name, map[string]string{"compression": "zstd", "quota": "104857600"})

	server.sh(t, "zpool set autoexpand=on %[1]s; zpool set autotrim=off %[1]s", p.name)
	server.await(t, "on", "zpool get -H -o value autotrim %s", p.name)

	p.apply(t, "%s, properties: {ashift: 13}", stripe(d))
	p.ready(t)
	assertProperties(t, "zpool", p.name, map[string]string{"autotrim": "off", "comment": "", "listsnapshots": "off", "autoexpand": "on"})
	assert.Equal(t, "default\n0", server.sh(t, "zfs get -H -o source compression %[1]s; zfs get -Hp -o value quota %[1]s", p.name))

	p.apply(t, "%s, properties: {ashift: 12}", stripe(d))
	p.stalledButReady(t, v1alpha1.ReasonInvalidProperty, "ashift")
	assertProperties(t, "zpool", p.name, map[string]string{"ashift": "13"})
}

func TestPoolOutlivesItsObject(t *testing.T) {
	t.Parallel()
	d := newDisks(t, 1)[0]
	p := readyPool(t, "kept", d, "")
	guid, file := p.guid(t), place{on: server, path: "/" + p.name + "/sample"}
	sum := file.write(t)

	p.delete(t)
	assert.Equal(t, sum, file.read(t))

	// The mark on the disks is all that the new object has to go by.
	server.sh(t, "%s", untilIdle("zpool export "+p.name))
	p.apply(t, "%s", stripe(d))
	assert.Equal(t, guid, p.ready(t).Status.GUID)
	assert.Equal(t, sum, file.read(t))
}

func TestPoolOfSomebodyElse(t *testing.T) {
	t.Parallel()
	d := newDisks(t, 2)
	p := newPool(t, "foreign")
	server.sh(t, "zpool create %s %s", p.name, d[0].path)
	guid, history, blank := p.guid(t), p.history(t, ""), fingerprints(t, d[1])

	p.apply(t, "%s, rootProperties: {atime: off}", stripe(d[1]))
	p.refused(t, v1alpha1.ReasonNotOwned, p.name)
	assert.Equal(t, history, p.history(t, ""))
	p.delete(t)

	server.sh(t, "%s", untilIdle("zpool export "+p.name))
	exported := fingerprints(t, d[0])
	p.apply(t, "%s", stripe(d[1]))
	p.refused(t, v1alpha1.ReasonNotOwned, p.name)
	znode(server).poke(t)
	znode(server).await(t, "listing the importable pool", func(n *v1alpha1.ZNode) bool {
		return slices.ContainsFunc(n.Status.ImportablePools, func(i v1alpha1.ImportablePool) bool { return i.GUID == guid })
	})
	assert.False(t, p.imported(t))
	assert.Equal(t, exported, fingerprints(t, d[0]))
	assert.Equal(t, blank, fingerprints(t, d[1]))
}

func TestPoolExportedHoldsUpDeletion(t *testing.T) {
	t.Parallel()
	p := readyPool(t, "away", newDisks(t, 1)[0], "")
	d := p.readyDataset(t, "away", "deletionPolicy: Delete")
	guid := d.get(t).Status.GUID

	p.exportByHand(t)
	p.poke(t)
	p.notReady(t, v1alpha1.ReasonPaused)
	d.startDeleting(t)
	d.blocked(t, v1alpha1.ReasonPoolNotReady, p.name)
	assert.False(t, p.imported(t), "a paused pool stays exported")

	p.resume(t)
	d.gone(t)
	assertProperties(t, "zfs", d.trashed(t).Name, map[string]string{"guid": guid})
}

func TestPoolInUseByAnotherHostIsForcedOnlyByPlan(t *testing.T) {
	needLab(t, "changes the kernel's host id")
	d := newDisks(t, 1)[0]
	p := readyPool(t, "hostid", d, "")
	guid, file := p.guid(t), place{on: server, path: "/" + p.name + "/sample"}
	sum := file.write(t)
	p.exportByHand(t)
	// export -F leaves the labels as a crash does, here that of a host with another id.
	server.sh(t, `id=/sys/module/spl/parameters/spl_hostid; own=$(cat $id); trap 'echo $own >$id' EXIT
		echo 305419896 >$id
		zpool import -N %[1]s; zpool export -F %[1]s`, p.name)
	before := fingerprints(t, d)

	p.resume(t)
	p.refused(t, v1alpha1.ReasonPlanWaiting)
	plan := p.awaitPlan(t, "zpool import", " -f")
	p.assertStillWaiting(t, plan)
	assert.False(t, p.imported(t))
	assert.Equal(t, before, fingerprints(t, d))

	p.approve(t, plan.ID)
	assert.Equal(t, guid, p.settled(t).Status.GUID)
	assert.Equal(t, sum, file.read(t))
}
