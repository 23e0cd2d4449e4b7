//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

func TestBadInputRefusedAtApply(t *testing.T) {
	t.Parallel()
	p := newPool(t, "invalid")
	d := p.datasetNamed(unique("invalid"))
	d.removeLater(t)
	for message, manifest := range map[string]string{
		"too narrow":                     p.manifest("vdevs: [{name: data, type: raidz2, width: 2, selector: {model: none}}]"),
		"an empty selector":              p.manifest("vdevs: [{name: data, type: stripe, selector: {}}]"),
		"wildcards are not taken":        d.manifest(`nfs: {clients: [{network: "*"}]}`),
		"a zvol cannot be shared by NFS": d.manifest(smallVolume + ", " + openShare),
	} {
		assert.ErrorContains(t, tryApply(manifest), message)
	}
}

func TestBadInputPropertyOfADataset(t *testing.T) {
	t.Parallel()
	d := sharedPool(t).newDataset(t, "typo")
	d.apply(t, "properties: {compressin: lz4}")
	d.refused(t, v1alpha1.ReasonInvalidProperty, "compressin", "did you mean compression")
	d.apply(t, "properties: {sharenfs: on}")
	d.refused(t, v1alpha1.ReasonInvalidProperty, "spec.nfs")
	assert.False(t, d.exists(t))

	d.apply(t, "properties: {compression: lz4}")
	d.ready(t)
	d.apply(t, "properties: {compression: gzip, recordsize: 3K}")
	d.stalledButReady(t, v1alpha1.ReasonInvalidProperty, "recordsize")
	assert.Equal(t, "lz4", d.property(t, "compression"))
}

func TestBadInputLeavesDisksBlank(t *testing.T) {
	t.Parallel()
	disks := newDisks(t, 1)
	before := fingerprints(t, disks...)
	p := newPool(t, "typo")
	p.apply(t, "%s, rootProperties: {atiem: off}", stripe(disks...))
	p.refused(t, v1alpha1.ReasonInvalidProperty, "atiem", "did you mean")
	p.apply(t, "%s, rootProperties: {compression: lz5}", stripe(disks...))
	p.refused(t, v1alpha1.ReasonInvalidProperty, "lz5")
	p.apply(t, "%s, rootProperties: {mountpoint: /etc}", stripe(disks...))
	p.refused(t, v1alpha1.ReasonBadMountpoint, "/etc")
	p.apply(t, "vdevs: [{name: data, type: mirror, devices: %s}]", yamlList(disks[0].path, "NOSUCHDISK"))
	p.notReady(t, v1alpha1.ReasonDisksUnavailable, "NOSUCHDISK")

	sameName := newPool(t, "samename")
	sameName.apply(t, "poolName: %s, %s", sharedPool(t).name, stripe(disks...))
	sameName.refused(t, v1alpha1.ReasonConflict, sharedName)
	assert.Equal(t, before, fingerprints(t, disks...))
}

func TestBadInputDiskOfAnotherPool(t *testing.T) {
	t.Parallel()
	owner := sharedPool(t)
	guid := owner.guid(t)
	p := newPool(t, "taken")
	p.apply(t, "%s", stripe(sharedPoolDisks()...))
	p.notReady(t, v1alpha1.ReasonDisksUnavailable, owner.name)
	assert.False(t, p.imported(t))
	assertProperties(t, "zpool", owner.name, map[string]string{"guid": guid, "health": "ONLINE"})
}

func TestBadInputNamesNothingThatExists(t *testing.T) {
	t.Parallel()
	p := poolNamed(unique("nowhere"))
	p.base = "nodeName: no-such-node"
	p.removeLater(t)
	p.apply(t, "vdevs: [{name: data, type: stripe, devices: [NOSUCHDISK]}]")
	p.notReady(t, v1alpha1.ReasonNodeNotFound, "no-such-node")

	d := poolNamed("no-such-pool").datasetNamed(unique("nowhere"))
	d.removeLater(t)
	d.apply(t, "")
	d.notReady(t, v1alpha1.ReasonPoolNotFound, "no-such-pool")

	e := p.datasetNamed("no-such-dataset").newExport(t)
	e.apply(t, "")
	e.notReady(t, v1alpha1.ReasonDatasetNotFound, "no-such-dataset")
}

func TestBadInputTwoObjectsOnOnePathOrMountpoint(t *testing.T) {
	t.Parallel()
	p := sharedPool(t)
	first := p.readyDataset(t, "first", "properties: {atime: off}")
	sum := first.file().write(t)

	samePath := p.datasetAt(t, "samepath", first.path)
	samePath.apply(t, "adopt: true, deletionPolicy: Delete, properties: {atime: on}")
	samePath.refused(t, v1alpha1.ReasonConflict, first.name)
	samePath.delete(t)

	sameDir := p.newDataset(t, "samedir")
	sameDir.apply(t, "properties: {mountpoint: %s}", first.dir())
	sameDir.refused(t, v1alpha1.ReasonConflict, first.name)
	assert.False(t, sameDir.exists(t))

	first.ready(t)
	assert.Equal(t, "off", first.property(t, "atime"))
	assert.Equal(t, sum, first.file().read(t))
}

func TestBadInputMountpoint(t *testing.T) {
	t.Parallel()
	dir := server.tempDir(t, "/srv")
	server.sh(t, "cd %s; mkdir full real; echo precious >full/file; ln -s real link", dir)
	d := sharedPool(t).newDataset(t, "mountpoint")
	for _, mountpoint := range []string{"/usr/local/" + d.name, dir + "/link/below", dir + "/full"} {
		d.apply(t, "properties: {mountpoint: %s}", mountpoint)
		d.refused(t, v1alpha1.ReasonBadMountpoint, mountpoint)
	}
	assert.False(t, d.exists(t))
	assert.Equal(t, "precious", server.sh(t, "cd %s; cat full/file; ls real", dir))

	server.sh(t, "rm %s/full/file", dir)
	d.poke(t)
	assert.Equal(t, dir+"/full", d.ready(t).Status.Mountpoint)
	assert.Equal(t, d.zfsName(), server.sh(t, "findmnt -n -o SOURCE %s/full", dir))
}
