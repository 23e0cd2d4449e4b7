//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

func TestBootWithOnePoolMissing(t *testing.T) {
	needPowerCut(t)
	d := plugDisks(t, series(2)...)
	present := readyPool(t, "present", d[1], "")
	served := present.readyDataset(t, "served", openShare)

	// The blank disk would satisfy the selector, if the pool were ever made again.
	hardware := series(1)
	hardware[0].Model = d[0].Model
	absent := newPool(t, "absent")
	absent.apply(t, "vdevs: [{name: data, type: stripe, selector: {model: %s}}]", d[0].Model)
	guid := absent.ready(t).Status.GUID
	blank := plugDisks(t, hardware...)
	share := absent.readyDataset(t, "share", openShare)
	lun := absent.readyDataset(t, "lun", smallVolume).readyExport(t, admitClient)
	id, fsid, sum, untouched := lun.identity(t), share.fsid(t), share.file().write(t), fingerprints(t, blank...)
	source := share.get(t).Status.NFS[0]

	// A client that has a file of the missing pool open must not stall on its other mounts.
	both := served.mount(t).file().startWriter(t)
	away := share.mount(t)
	letGo := client.background(t, "exec sleep 900 <"+away.file().path)
	server.sh(t, "zpool sync %s", absent.name)
	d[0].pull(t)
	powerCut(t)

	served.awaitShared(t)
	absent.notReady(t, v1alpha1.ReasonPoolMissing)
	share.notReady(t, v1alpha1.ReasonPoolNotReady)
	served.mount(t).file().roundTrip(t)
	both.finish(t)
	letGo()
	away.unmount()
	_, err := tryMount(t, source)
	require.Error(t, err, "the empty mountpoint is served")
	assert.NotContains(t, targets(t), id.target)
	assert.Equal(t, untouched, fingerprints(t, blank...))

	d[0].replug(t)
	assert.Equal(t, guid, absent.ready(t).Status.GUID)
	assert.Equal(t, sum, share.mount(t).file().read(t))
	assert.Equal(t, fsid, share.fsid(t))
	assert.Equal(t, id.serial, lun.login(t).serial(t))
}

// An agent that starts on a host which serves nothing, as after a boot without systemd.
func TestBootStateIsRebuiltByAStartingAgent(t *testing.T) {
	needClient(t)
	p := sharedPool(t)
	share := p.readyDataset(t, "share", openShare)
	volume := p.readyDataset(t, "lun", smallVolume)
	lun := volume.readyExport(t, admitClient)
	id, fsid := lun.identity(t), share.fsid(t)
	onShare, onLUN := share.file().write(t), volume.blocks().write(t)

	start := stopAgent(t)
	server.sh(t, "%s\nexportfs -u 192.0.2.0/24:%s; %s", clearTarget(id.target), share.dir(), untilIdle("zfs unmount "+share.zfsName()))
	// The NFS server reads the exports at its own start, whether the dataset is mounted or not.
	server.sh(t, "exportfs -ra || true")
	_, err := tryMount(t, server.vm().IP()+":"+share.dir())
	require.Error(t, err, "the empty mountpoint is served")

	later := p.newDataset(t, "later")
	later.apply(t, smallVolume)
	laterLUN := later.newExport(t)
	laterLUN.apply(t, "%s", admitClient)
	start()

	assert.NotEqual(t, id.serial, laterLUN.identity(t).serial)
	share.awaitProperty(t, "mounted", "yes")
	share.awaitShared(t)
	server.await(t, "1", "cat %s/%s/tpgt_*/enable", targetsDir, id.target)
	assert.Equal(t, fsid, share.fsid(t))
	assert.Equal(t, onShare, share.mount(t).file().read(t))
	s := lun.login(t)
	assert.Equal(t, id.serial, s.serial(t))
	assert.Equal(t, onLUN, s.read(t))
}
