//go:build e2e

package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

func TestDatasetPropertiesAsTyped(t *testing.T) {
	t.Parallel()
	const typed = `atime: off, recordsize: 1m, Compression: ZSTD, quota: 1Gi, refquota: none, reservation: 1M, copies: 2, ` +
		`xattr: sa, acltype: posixacl, casesensitivity: insensitive, "com.example:backup": yes`
	p := SharedPool(t)
	d := p.ReadyDataset(t, "typed", "properties: {"+typed+"}")
	AssertProperties(t, "zfs", d.ZFSName(), map[string]string{
		"atime": "off", "recordsize": "1048576", "compression": "zstd", "quota": "1073741824", "refquota": "0", "reservation": "1048576",
		"copies": "2", "acltype": "posix", "casesensitivity": "insensitive", "com.example:backup": "true",
	})

	t.Log("the same values, spelled otherwise, write nothing")
	history := p.History(t, d.Name)
	d.Apply(t, `properties: {atime: "Off", recordsize: 1Mi, compression: zstd, quota: 1G, refquota: none, reservation: 1048576, copies: "2", `+
		`xattr: sa, acltype: posix, casesensitivity: insensitive, "com.example:backup": "true"}`)
	d.Ready(t)
	assert.Equal(t, history, p.History(t, d.Name))

	t.Log("what is dropped is inherited or reset, and what was never named stays")
	Server.Sh(t, "zfs set logbias=throughput com.example:mine=kept %s", d.ZFSName())
	d.Apply(t, "properties: {casesensitivity: insensitive}")
	d.Ready(t)
	AssertProperties(t, "zfs", d.ZFSName(), map[string]string{
		"atime": "on", "recordsize": "131072", "quota": "0", "reservation": "0", "copies": "1", "com.example:backup": "-",
		"logbias": "throughput", "com.example:mine": "kept",
	})
	assert.Equal(t, "default", Server.Sh(t, "zfs get -H -o source compression %s", d.ZFSName()))

	t.Log("what is fixed at creation cannot be edited")
	d.Apply(t, "properties: {casesensitivity: sensitive}")
	d.StalledButReady(t, v1alpha1.ReasonInvalidProperty, "casesensitivity", "creation")
}

func TestDatasetOwnerOfTheTopDirectoryOnly(t *testing.T) {
	t.Parallel()
	d := SharedPool(t).ReadyDataset(t, "owner", `owner: {uid: 1000, gid: 2000, mode: "2770"}`)
	const stat = "stat -c '%%u %%g %%a' %s"
	assert.Equal(t, "1000 2000 2770", Server.Sh(t, stat, d.Dir()))

	Server.Sh(t, "cd %s; install -o 7 -g 7 -m 600 /dev/null file; chown 0:0 .; chmod 00777 .", d.Dir())
	d.Poke(t)
	Server.Await(t, "1000 2000 2770", stat, d.Dir())

	d.Apply(t, "owner: {uid: 1001}")
	d.Ready(t)
	assert.Equal(t, "1001 2000 2770\n7 7 600", Server.Sh(t, stat, d.Dir()+" "+d.Dir()+"/file"))
}

func TestDatasetAdoption(t *testing.T) {
	t.Parallel()
	p := SharedPool(t)
	d := p.NewDataset(t, "adopt")
	Server.Sh(t, "zfs create -o recordsize=16K %s", d.ZFSName())
	guid, sum := d.Property(t, "guid"), d.File().Write(t)

	d.Apply(t, "deletionPolicy: Delete, properties: {atime: off}")
	d.Refused(t, v1alpha1.ReasonNotOwned, "adopt")
	d.Delete(t)
	assert.Equal(t, "on", d.Property(t, "atime"))

	d.Apply(t, "adopt: true, %s", SmallVolume)
	d.Refused(t, v1alpha1.ReasonWrongType)
	d.Delete(t)

	d.Apply(t, "adopt: true, properties: {atime: off}")
	assert.Equal(t, guid, d.Ready(t).Status.GUID)
	AssertProperties(t, "zfs", d.ZFSName(), map[string]string{"atime": "off", "recordsize": "16384"})
	d.Delete(t)

	heir := p.DatasetAt(t, "heir", d.Path)
	heir.Apply(t, "")
	heir.Refused(t, v1alpha1.ReasonNotOwned, "adopt")
	heir.Apply(t, "adopt: true")
	assert.Equal(t, guid, heir.Ready(t).Status.GUID)
	assert.Equal(t, sum, d.File().Read(t))
}

func TestDatasetChildAppliedBeforeItsParent(t *testing.T) {
	t.Parallel()
	p := SharedPool(t)
	parent := p.NewDataset(t, "parent")
	child := p.DatasetAt(t, "child", parent.Path+"/between/child")
	child.Apply(t, "")
	child.Ready(t)
	sum := child.File().Write(t)

	parent.Apply(t, "properties: {compression: gzip}")
	parent.Ready(t)
	assert.Equal(t, "gzip", child.Property(t, "compression"))
	assert.Equal(t, sum, child.File().Read(t))
}

func TestDatasetBelowAParentThatCannotBeMounted(t *testing.T) {
	t.Parallel()
	dir := Server.TempDir(t, "/srv")
	Server.Sh(t, "cd %s; mkdir full; echo precious >full/file", dir)
	parent, _ := SharedPool(t).ParentByHand(t, "-u -o mountpoint="+dir+"/full")
	child := parent.Child(t, "child")
	child.Apply(t, "properties: {mountpoint: %s/child}", dir)
	assert.Equal(t, dir+"/child", child.Ready(t).Status.Mountpoint)
	assert.Equal(t, "precious", Server.Sh(t, "cat %s/full/file", dir))
}

func TestDatasetThatIsMissingIsNeverRemade(t *testing.T) {
	t.Parallel()
	d := SharedPool(t).ReadyDataset(t, "missing", "")
	Server.Sh(t, "%s", UntilIdle("zfs destroy "+d.ZFSName()))
	d.Refused(t, v1alpha1.ReasonDatasetMissing, d.ZFSName())
	d.Apply(t, "properties: {atime: off}")
	d.Refused(t, v1alpha1.ReasonDatasetMissing)
	assert.False(t, d.Exists(t))
}

// In such a pool the agent reads only what a command has changed.
func TestDatasetChangedByHandInALargePool(t *testing.T) {
	p := PoolOn(t, Server, "8G", "")
	d := p.ReadyDataset(t, "among-many", "properties: {atime: off}")
	Server.Sh(t, "seq 250 | xargs -P 4 -I N zfs create -u %s/N", p.Name)
	awaitIdle(t)

	Server.Sh(t, "zfs set atime=on %s", d.ZFSName())
	d.AwaitProperty(t, "atime", "off")
	Server.Sh(t, "zfs rename %[1]s %[1]s-away", d.ZFSName())
	d.Refused(t, v1alpha1.ReasonDatasetMissing, d.ZFSName())
	Server.Sh(t, "zfs rename %[1]s-away %[1]s", d.ZFSName())
	d.Ready(t)

	Server.Sh(t, "zfs set reservation=6G %s/1", p.Name)
	p.Await(t, "the space to be taken", func(p *v1alpha1.ZPool) bool {
		available := resource.MustParse(string(p.Status.Capacity.Available))
		return available.Value() < 2<<30
	})
}

func TestDatasetPaused(t *testing.T) {
	t.Parallel()
	d := SharedPool(t).ReadyDataset(t, "paused", "properties: {atime: off}")
	d.Pause(t)
	Server.Sh(t, "zfs set atime=on %s", d.ZFSName())
	d.Apply(t, "properties: {atime: off, copies: 2}")
	d.Await(t, "paused", func(d *v1alpha1.Dataset) bool { return d.Status.Summary == v1alpha1.ReasonPaused })
	AssertProperties(t, "zfs", d.ZFSName(), map[string]string{"atime": "on", "copies": "1"})

	d.Resume(t)
	Server.Await(t, "off\n2", "zfs get -H -o value atime,copies %s", d.ZFSName())
}

func TestDatasetWhoseKeyIsNotLoaded(t *testing.T) {
	t.Parallel()
	NeedClient(t)
	key := Server.TempDir(t, "/run") + "/key"
	d := SharedPool(t).NewDataset(t, "locked")
	Server.Sh(t, "head -c 32 /dev/urandom >%[1]s; zfs create -o encryption=on -o keyformat=raw -o keylocation=prompt %[2]s <%[1]s", key, d.ZFSName())
	sum := d.File().Write(t)
	Server.Sh(t, "%s; zfs unload-key %s", UntilIdle("zfs unmount "+d.ZFSName()), d.ZFSName())

	d.Apply(t, "adopt: true, %s", OpenShare)
	d.NotReady(t, v1alpha1.ReasonKeyNotLoaded, d.ZFSName())
	assert.Empty(t, d.NFSRules(t))
	AssertProperties(t, "zfs", d.ZFSName(), map[string]string{"keystatus": "unavailable", "mounted": "no"})

	Server.Sh(t, "zfs load-key %s <%s", d.ZFSName(), key)
	d.Poke(t)
	assert.Equal(t, sum, d.Mount(t).File().Read(t))
}

func TestDatasetVolumeSizes(t *testing.T) {
	t.Parallel()
	const block = 128 << 10
	roundUp := func(size int64) int64 { return (size + block - 1) / block * block }
	p := SharedPool(t)
	d := p.ReadyDataset(t, "sizes", "volume: {size: 50M, blockSize: 128K}")
	status := d.Get(t).Status
	assert.Equal(t, roundUp(50e6), status.VolumeBytes)
	assert.Equal(t, d.Device(), status.Device)
	assert.Equal(t, "131072", d.Property(t, "volblocksize"))
	assert.NotEqual(t, "0", d.Property(t, "refreservation"))
	sum, history := d.Blocks().Write(t), p.History(t, d.Name)

	d.Apply(t, "volume: {size: 50000000, blockSize: 128K}")
	d.Ready(t)
	assert.Equal(t, history, p.History(t, d.Name))

	d.Apply(t, "volume: {size: 70M, blockSize: 128K}")
	assert.Equal(t, roundUp(70e6), d.Ready(t).Status.VolumeBytes)
	assert.ErrorContains(t, TryApply(d.Manifest("volume: {size: 50M, blockSize: 128K}")), "cannot shrink")
	reserved := d.Property(t, "refreservation")
	assert.Regexp(t, "zfs set refreservation="+reserved+" .*\n.* zfs set volsize=", strings.Join(p.History(t, d.Name), "\n"), "the space comes first")
	Server.Sh(t, "zfs set refreservation=auto %s", d.ZFSName())
	assert.Equal(t, d.Property(t, "refreservation"), reserved)

	d.Apply(t, "volume: {size: 1Ti, blockSize: 128K}")
	assert.Equal(t, roundUp(70e6), d.StalledButReady(t, v1alpha1.ReasonOutOfSpace).Status.VolumeBytes)

	// A new object gets past the API server's rule.
	d.Delete(t)
	d.Apply(t, "volume: {size: 20M, blockSize: 128K}")
	d.StalledButReady(t, v1alpha1.ReasonCannotShrink)
	assert.Equal(t, sum, d.Blocks().Read(t))
}

func TestDatasetVolumeWhoseDeviceIsLate(t *testing.T) {
	NeedLab(t, "holds up udev")
	p := SharedPool(t)
	late, withheld := p.NewDataset(t, "late"), p.NewDataset(t, "withheld")

	release := Server.Later(t, "udevadm control --start-exec-queue")
	Server.Sh(t, "udevadm control --stop-exec-queue")
	late.Apply(t, SmallVolume)
	late.AwaitProperty(t, "type", "volume")
	time.Sleep(3 * time.Second)
	assert.False(t, Holds(late.Get(t), v1alpha1.Ready), "Ready without a device")
	release()
	late.Ready(t)

	restore := maskUdevRule(t, "60-zvol.rules")
	withheld.Apply(t, SmallVolume)
	withheld.NotReady(t, v1alpha1.ReasonDeviceNotReady, withheld.Device())
	Server.Sh(t, "test ! -e %s", withheld.Device())
	restore()
	Server.Sh(t, "udevadm trigger --settle --subsystem-match=block --sysname-match='zd*'")
	withheld.Ready(t)

	for _, d := range []Dataset{late, withheld} {
		assert.Equal(t, d.Get(t).Status.GUID, d.Property(t, "guid"))
		assert.Equal(t, 1, strings.Count(strings.Join(p.History(t, d.Name), "\n"), "zfs create"))
		d.Blocks().RoundTrip(t)
	}
}
