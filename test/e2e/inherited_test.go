//go:build e2e

package e2e

import (
	"path"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

func TestInheritedPropertiesDoNotReachClaims(t *testing.T) {
	t.Parallel()
	needCSI(t)
	p := sharedPool(t)
	_, shared := p.parentByHand(t, "-o sharenfs=ro=@"+client.vm().IP()+" -o sync=disabled")
	_, frozen := p.parentByHand(t, "-o readonly=on -o volmode=none -o sync=standard")
	classes := create(t, p.class(v1alpha1.NFS).with(shared+"/deep"), p.class(v1alpha1.NFS).with(frozen+"/deep"), p.class(v1alpha1.ISCSI).with(frozen))
	user := startPod(t, client, createClaims(t, mapped(classes, class.claim)...)...)
	assert.Equal(t, user.write(t), user.read(t))

	overNFS := user.claims[0].dataset(t)
	assertProperties(t, "zfs", overNFS.zfsName(), map[string]string{"sharenfs": "off", "sync": "standard"})
	assertProperties(t, "zfs", path.Dir(overNFS.zfsName()), map[string]string{"sharenfs": "off"})
	assert.Equal(t, "always", user.claims[2].dataset(t).property(t, "sync"))
}

func TestInheritedPropertyThatIsInTheWayIsNamed(t *testing.T) {
	t.Parallel()
	p := sharedPool(t)
	parent, _ := p.parentByHand(t, "-o volmode=none")
	share, lun, late := parent.child(t, "share"), parent.child(t, "lun"), parent.child(t, "late")
	share.apply(t, openShare)
	lun.apply(t, smallVolume)
	export := lun.newExport(t)
	export.apply(t, "%s", admitClient)
	export.notReady(t, v1alpha1.ReasonDatasetNotReady, "volmode=none", "inherited from "+parent.zfsName())

	share.ready(t)
	server.sh(t, "zfs set readonly=on %s", parent.zfsName())
	share.stalledButReady(t, v1alpha1.ReasonInvalidProperty, "readonly=on", "inherited from "+parent.zfsName())
	late.apply(t, "")
	late.refused(t, v1alpha1.ReasonBadMountpoint, parent.zfsName(), "readonly=on")
}

func TestInheritedAndReceivedValuesCountAsTheyAre(t *testing.T) {
	t.Parallel()
	needClient(t)
	p := sharedPool(t)
	origin, received := p.newDataset(t, "origin"), p.newDataset(t, "received")
	server.sh(t, "zfs create -o quota=64M %[1]s; zfs snapshot %[1]s@s; zfs send -p %[1]s@s | zfs receive %[2]s", origin.zfsName(), received.zfsName())
	received.apply(t, "adopt: true, %s", openShare)
	w := received.mount(t).file().startWriter(t)

	received.apply(t, "adopt: true, properties: {quota: none, mountpoint: %s}, %s", received.dir(), openShare)
	received.ready(t)
	assert.Equal(t, "0", received.property(t, "quota"))
	assert.Empty(t, p.history(t, "mountpoint="+received.dir()))
	w.finish(t)
}

func TestInheritedAltRootShiftsNoMountpoint(t *testing.T) {
	t.Parallel()
	d := newDisks(t, 1)[0]
	root := server.tempDir(t, "/mnt")
	p := newPool(t, "altroot")
	server.sh(t, "zpool create -R %s %s %s", root, p.name, d.path)
	top := root + "/" + p.name
	p.apply(t, `import: {guid: "%s"}, rootProperties: {mountpoint: %s}`, p.guid(t), top)
	p.ready(t)
	assert.Equal(t, top, server.sh(t, "zfs get -H -o value mountpoint %s", p.name))

	inside := p.readyDataset(t, "inside", "properties: {mountpoint: "+root+"/elsewhere}")
	assert.Equal(t, root+"/elsewhere", inside.get(t).Status.Mountpoint)
	outside := p.newDataset(t, "outside")
	outside.apply(t, "properties: {mountpoint: /srv/%s}", outside.name)
	outside.refused(t, v1alpha1.ReasonBadMountpoint, "altroot="+root)
}

func TestInheritedMarkLetsNoPolicyTakeADataset(t *testing.T) {
	t.Parallel()
	p := sharedPool(t)
	ours, lost := p.readyDataset(t, "ours", ""), p.readyDataset(t, "lost", "")
	server.sh(t, "zfs inherit zfs-operator.io:object %s", lost.zfsName())
	lost.refused(t, v1alpha1.ReasonNotOwned)
	policy := newPolicy(t)
	kubectl(t, "label", ours.String(), lost.String(), "e2e.test/policy="+policy.name)
	policy.apply(t, "datasets: {matchLabels: {e2e.test/policy: %s}}, keep: {hourly: 1}", policy.name)
	server.await(t, "1", "zfs list -H -t snapshot %s | wc -l", ours.zfsName())
	assert.Empty(t, lost.snapshots(t))
}
