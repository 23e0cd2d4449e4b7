//go:build e2e

package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

func TestDatasetPropertiesAsTyped(t *testing.T) {
	t.Parallel()
	const typed = `atime: off, recordsize: 1m, Compression: ZSTD, quota: 1Gi, refquota: none, reservation: 1M, copies: 2, ` +
		`xattr: sa, acltype: posixacl, casesensitivity: insensitive, "com.example:backup": yes`
	p := sharedPool(t)
	d := p.readyDataset(t, "typed", "properties: {"+typed+"}")
	assertProperties(t, "zfs", d.zfsName(), map[string]string{
		"atime": "off", "recordsize": "1048576", "compression": "zstd", "quota": "1073741824", "refquota": "0", "reservation": "1048576",
		"copies": "2", "acltype": "posix", "casesensitivity": "insensitive", "com.example:backup": "true",
	})

	t.Log("the same values, spelled otherwise, write nothing")
	history := p.history(t, d.name)
	d.apply(t, `properties: {atime: "Off", recordsize: 1Mi, compression: zstd, quota: 1G, refquota: none, reservation: 1048576, copies: "2", `+
		`xattr: sa, acltype: posix, casesensitivity: insensitive, "com.example:backup": "true"}`)
	d.ready(t)
	assert.Equal(t, history, p.history(t, d.name))

	t.Log("what is dropped is inherited or reset, and what was never named stays")
	server.sh(t, "zfs set logbias=throughput com.example:mine=kept %s", d.zfsName())
	d.apply(t, "properties: {casesensitivity: insensitive}")
	d.ready(t)
	assertProperties(t, "zfs", d.zfsName(), map[string]string{
		"atime": "on", "recordsize": "131072", "quota": "0", "reservation": "0", "copies": "1", "com.example:backup": "-",
		"logbias": "throughput", "com.example:mine": "kept",
	})
	assert.Equal(t, "default", server.sh(t, "zfs get -H -o source compression %s", d.zfsName()))

	t.Log("what is fixed at creation cannot be edited")
	d.apply(t, "properties: {casesensitivity: sensitive}")
	d.stalledButReady(t, v1alpha1.ReasonInvalidProperty, "casesensitivity", "creation")
}

func TestDatasetOwnerOfTheTopDirectoryOnly(t *testing.T) {
	t.Parallel()
	d := sharedPool(t).readyDataset(t, "owner", `owner: {uid: 1000, gid: 2000, mode: "2770"}`)
	const stat = "stat -c '%%u %%g %%a' %s"
	assert.Equal(t, "1000 2000 2770", server.sh(t, stat, d.dir()))

	server.sh(t, "cd %s; install -o 7 -g 7 -m 600 /dev/null file; chown 0:0 .; chmod 00777 .", d.dir())
	d.poke(t)
	server.await(t, "1000 2000 2770", stat, d.dir())

	d.apply(t, "owner: {uid: 1001}")
	d.ready(t)
	assert.Equal(t, "1001 2000 2770\n7 7 600", server.sh(t, stat, d.dir()+" "+d.dir()+"/file"))
}

func TestDatasetAdoption(t *testing.T) {
	t.Parallel()
	p := sharedPool(t)
	d := p.newDataset(t, "adopt")
	server.sh(t, "zfs create -o recordsize=16K %s", d.zfsName())
	guid, sum := d.property(t, "guid"), d.file().write(t)

	d.apply(t, "deletionPolicy: Delete, properties: {atime: off}")
	d.refused(t, v1alpha1.ReasonNotOwned, "adopt")
	d.delete(t)
	assert.Equal(t, "on", d.property(t, "atime"))

	d.apply(t, "adopt: true, %s", smallVolume)
	d.refused(t, v1alpha1.ReasonWrongType)
	d.delete(t)

	d.apply(t, "adopt: true, properties: {atime: off}")
	assert.Equal(t, guid, d.ready(t).Status.GUID)
	assertProperties(t, "zfs", d.zfsName(), map[string]string{"atime": "off", "recordsize": "16384"})
	d.delete(t)

	heir := p.datasetAt(t, "heir", d.path)
	heir.apply(t, "")
	heir.refused(t, v1alpha1.ReasonNotOwned, "adopt")
	heir.apply(t, "adopt: true")
	assert.Equal(t, guid, heir.ready(t).Status.GUID)
	assert.Equal(t, sum, d.file().read(t))
}

func TestDatasetChildAppliedBeforeItsParent(t *testing.T) {
	t.Parallel()
	p := sharedPool(t)
	parent := p.newDataset(t, "parent")
	child := p.datasetAt(t, "child", parent.path+"/between/child")
	child.apply(t, "")
	child.ready(t)
	sum := child.file().write(t)

	parent.apply(t, "properties: {compression: gzip}")
	parent.ready(t)
	assert.Equal(t, "gzip", child.property(t, "compression"))
	assert.Equal(t, sum, child.file().read(t))
}

func TestDatasetThatIsMissingIsNeverRemade(t *testing.T) {
	t.Parallel()
	d := sharedPool(t).readyDataset(t, "missing", "")
	server.sh(t, "%s", untilIdle("zfs destroy "+d.zfsName()))
	d.refused(t, v1alpha1.ReasonDatasetMissing, d.zfsName())
	d.apply(t, "properties: {atime: off}")
	d.refused(t, v1alpha1.ReasonDatasetMissing)
	assert.False(t, d.exists(t))
}

func TestDatasetPaused(t *testing.T) {
	t.Parallel()
	d := sharedPool(t).readyDataset(t, "paused", "properties: {atime: off}")
	d.pause(t)
	server.sh(t, "zfs set atime=on %s", d.zfsName())
	d.apply(t, "properties: {atime: off, copies: 2}")
	d.await(t, "paused", func(d *v1alpha1.Dataset) bool { return d.Status.Summary == v1alpha1.ReasonPaused })
	assertProperties(t, "zfs", d.zfsName(), map[string]string{"atime": "on", "copies": "1"})

	d.resume(t)
	server.await(t, "off\n2", "zfs get -H -o value atime,copies %s", d.zfsName())
}

func TestDatasetWhoseKeyIsNotLoaded(t *testing.T) {
	t.Parallel()
	needClient(t)
	key := server.tempDir(t, "/run") + "/key"
	d := sharedPool(t).newDataset(t, "locked")
	server.sh(t, "head -c 32 /dev/urandom >%[1]s; zfs create -o encryption=on -o keyformat=raw -o keylocation=prompt %[2]s <%[1]s", key, d.zfsName())
	sum := d.file().write(t)
	server.sh(t, "%s; zfs unload-key %s", untilIdle("zfs unmount "+d.zfsName()), d.zfsName())

	d.apply(t, "adopt: true, %s", openShare)
	d.notReady(t, v1alpha1.ReasonKeyNotLoaded, d.zfsName())
	assert.Empty(t, d.nfsRules(t))
	assertProperties(t, "zfs", d.zfsName(), map[string]string{"keystatus": "unavailable", "mounted": "no"})

	server.sh(t, "zfs load-key %s <%s", d.zfsName(), key)
	d.poke(t)
	assert.Equal(t, sum, d.mount(t).file().read(t))
}

func TestDatasetVolumeSizes(t *testing.T) {
	t.Parallel()
	const block = 128 << 10
	roundUp := func(size int64) int64 { return (size + block - 1) / block * block }
	p := sharedPool(t)
	d := p.readyDataset(t, "sizes", "volume: {size: 50M, blockSize: 128K}")
	status := d.get(t).Status
	assert.Equal(t, roundUp(50e6), status.VolumeBytes)
	assert.Equal(t, d.device(), status.Device)
	assert.Equal(t, "131072", d.property(t, "volblocksize"))
	assert.NotEqual(t, "0", d.property(t, "refreservation"))
	sum, history := d.blocks().write(t), p.history(t, d.name)

	d.apply(t, "volume: {size: 50000000, blockSize: 128K}")
	d.ready(t)
	assert.Equal(t, history, p.history(t, d.name))

	d.apply(t, "volume: {size: 70M, blockSize: 128K}")
	assert.Equal(t, roundUp(70e6), d.ready(t).Status.VolumeBytes)
	assert.ErrorContains(t, tryApply(d.manifest("volume: {size: 50M, blockSize: 128K}")), "cannot shrink")
	reserved := d.property(t, "refreservation")
	assert.Regexp(t, "zfs set refreservation="+reserved+" .*\n.* zfs set volsize=", strings.Join(p.history(t, d.name), "\n"), "the space comes first")
	server.sh(t, "zfs set refreservation=auto %s", d.zfsName())
	assert.Equal(t, d.property(t, "refreservation"), reserved)

	d.apply(t, "volume: {size: 1Ti, blockSize: 128K}")
	assert.Equal(t, roundUp(70e6), d.stalledButReady(t, v1alpha1.ReasonOutOfSpace).Status.VolumeBytes)

	// A new object gets past the API server's rule.
	d.delete(t)
	d.apply(t, "volume: {size: 20M, blockSize: 128K}")
	d.stalledButReady(t, v1alpha1.ReasonCannotShrink)
	assert.Equal(t, sum, d.blocks().read(t))
}

func TestDatasetVolumeWhoseDeviceIsLate(t *testing.T) {
	needLab(t, "holds up udev")
	p := sharedPool(t)
	late, withheld := p.newDataset(t, "late"), p.newDataset(t, "withheld")

	release := server.later(t, "udevadm control --start-exec-queue")
	server.sh(t, "udevadm control --stop-exec-queue")
	late.apply(t, smallVolume)
	late.awaitProperty(t, "type", "volume")
	time.Sleep(3 * time.Second)
	assert.False(t, holds(late.get(t), v1alpha1.Ready), "Ready without a device")
	release()
	late.ready(t)

	restore := maskUdevRule(t, "60-zvol.rules")
	withheld.apply(t, smallVolume)
	withheld.notReady(t, v1alpha1.ReasonDeviceNotReady, withheld.device())
	server.sh(t, "test ! -e %s", withheld.device())
	restore()
	server.sh(t, "udevadm trigger --settle --subsystem-match=block --sysname-match='zd*'")
	withheld.ready(t)

	for _, d := range []dataset{late, withheld} {
		assert.Equal(t, d.get(t).Status.GUID, d.property(t, "guid"))
		assert.Equal(t, 1, strings.Count(strings.Join(p.history(t, d.name), "\n"), "zfs create"))
		d.blocks().roundTrip(t)
	}
}
