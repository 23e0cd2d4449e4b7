//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

func TestBadInputRefusedAtApply(t *testing.T) {
	t.Parallel()
	p := NewPool(t, "invalid")
	d := p.DatasetNamed(Unique("invalid"))
	d.RemoveLater(t)
	for message, manifest := range map[string]string{
		"too narrow":                     p.Manifest("vdevs: [{name: data, type: raidz2, width: 2, selector: {model: none}}]"),
		"an empty selector":              p.Manifest("vdevs: [{name: data, type: stripe, selector: {}}]"),
		"wildcards are not taken":        d.Manifest(`nfs: {clients: [{network: "*"}]}`),
		"a zvol cannot be shared by NFS": d.Manifest(SmallVolume + ", " + OpenShare),
	} {
		assert.ErrorContains(t, TryApply(manifest), message)
	}
}

func TestBadInputPropertyOfADataset(t *testing.T) {
	t.Parallel()
	d := SharedPool(t).NewDataset(t, "typo")
	d.Apply(t, "properties: {compressin: lz4}")
	d.Refused(t, v1alpha1.ReasonInvalidProperty, "compressin", "did you mean compression")
	d.Apply(t, "properties: {sharenfs: on}")
	d.Refused(t, v1alpha1.ReasonInvalidProperty, "spec.nfs")
	assert.False(t, d.Exists(t))

	d.Apply(t, "properties: {compression: lz4}")
	d.Ready(t)
	d.Apply(t, "properties: {compression: gzip, recordsize: 3K}")
	d.StalledButReady(t, v1alpha1.ReasonInvalidProperty, "recordsize")
	assert.Equal(t, "lz4", d.Property(t, "compression"))
}

func TestBadInputLeavesDisksBlank(t *testing.T) {
	t.Parallel()
	disks := NewDisks(t, 1)
	before := Fingerprints(t, disks...)
	p := NewPool(t, "typo")
	p.Apply(t, "%s, rootProperties: {atiem: off}", Stripe(disks...))
	p.Refused(t, v1alpha1.ReasonInvalidProperty, "atiem", "did you mean")
	p.Apply(t, "%s, rootProperties: {compression: lz5}", Stripe(disks...))
	p.Refused(t, v1alpha1.ReasonInvalidProperty, "lz5")
	p.Apply(t, "%s, rootProperties: {mountpoint: /etc}", Stripe(disks...))
	p.Refused(t, v1alpha1.ReasonBadMountpoint, "/etc")
	p.Apply(t, "vdevs: [{name: data, type: mirror, devices: %s}]", YAMLList(disks[0].Path, "NOSUCHDISK"))
	p.NotReady(t, v1alpha1.ReasonDisksUnavailable, "NOSUCHDISK")

	sameName := NewPool(t, "samename")
	sameName.Apply(t, "poolName: %s, %s", SharedPool(t).Name, Stripe(disks...))
	sameName.Refused(t, v1alpha1.ReasonConflict, SharedName)
	assert.Equal(t, before, Fingerprints(t, disks...))
}

func TestBadInputDiskOfAnotherPool(t *testing.T) {
	t.Parallel()
	owner := SharedPool(t)
	guid := owner.GUID(t)
	p := NewPool(t, "taken")
	p.Apply(t, "%s", Stripe(SharedPoolDisks()...))
	p.NotReady(t, v1alpha1.ReasonDisksUnavailable, owner.Name)
	assert.False(t, p.Imported(t))
	AssertProperties(t, "zpool", owner.Name, map[string]string{"guid": guid, "health": "ONLINE"})
}

func TestBadInputNamesNothingThatExists(t *testing.T) {
	t.Parallel()
	p := PoolNamed(Unique("nowhere"))
	p.Base = "nodeName: no-such-node"
	p.RemoveLater(t)
	p.Apply(t, "vdevs: [{name: data, type: stripe, devices: [NOSUCHDISK]}]")
	p.NotReady(t, v1alpha1.ReasonNodeNotFound, "no-such-node")

	d := PoolNamed("no-such-pool").DatasetNamed(Unique("nowhere"))
	d.RemoveLater(t)
	d.Apply(t, "")
	d.NotReady(t, v1alpha1.ReasonPoolNotFound, "no-such-pool")

	e := p.DatasetNamed("no-such-dataset").NewExport(t)
	e.Apply(t, "")
	e.NotReady(t, v1alpha1.ReasonDatasetNotFound, "no-such-dataset")
}

func TestBadInputTwoObjectsOnOnePathOrMountpoint(t *testing.T) {
	t.Parallel()
	p := SharedPool(t)
	first := p.ReadyDataset(t, "first", "properties: {atime: off}")
	sum := first.File().Write(t)

	samePath := p.DatasetAt(t, "samepath", first.Path)
	samePath.Apply(t, "adopt: true, deletionPolicy: Delete, properties: {atime: on}")
	samePath.Refused(t, v1alpha1.ReasonConflict, first.Name)
	samePath.Delete(t)

	sameDir := p.NewDataset(t, "samedir")
	sameDir.Apply(t, "properties: {mountpoint: %s}", first.Dir())
	sameDir.Refused(t, v1alpha1.ReasonConflict, first.Name)
	assert.False(t, sameDir.Exists(t))

	first.Ready(t)
	assert.Equal(t, "off", first.Property(t, "atime"))
	assert.Equal(t, sum, first.File().Read(t))
}

func TestBadInputMountpoint(t *testing.T) {
	t.Parallel()
	dir := Server.TempDir(t, "/srv")
	Server.Sh(t, "cd %s; mkdir full real; echo precious >full/file; ln -s real link", dir)
	d := SharedPool(t).NewDataset(t, "mountpoint")
	for _, mountpoint := range []string{"/usr/local/" + d.Name, dir + "/link/below", dir + "/full"} {
		d.Apply(t, "properties: {mountpoint: %s}", mountpoint)
		d.Refused(t, v1alpha1.ReasonBadMountpoint, mountpoint)
	}
	assert.False(t, d.Exists(t))
	assert.Equal(t, "precious", Server.Sh(t, "cd %s; cat full/file; ls real", dir))

	Server.Sh(t, "rm %s/full/file", dir)
	d.Poke(t)
	assert.Equal(t, dir+"/full", d.Ready(t).Status.Mountpoint)
	assert.Equal(t, d.ZFSName(), Server.Sh(t, "findmnt -n -o SOURCE %s/full", dir))
}
