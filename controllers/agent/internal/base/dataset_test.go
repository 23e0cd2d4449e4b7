package base_test

import (
	"errors"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/node"
	"github.com/zfs-operator/zfs-operator/internal/serve/nfs"
	"github.com/zfs-operator/zfs-operator/internal/testutil/fakenode"
	"github.com/zfs-operator/zfs-operator/internal/testutil/testenv"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

const shared = "nfs: {clients: [{network: 192.0.2.0/24}]}"

func TestFilesystemIsMadeSharedAndKept(t *testing.T) {
	r := newRig(t)
	r.tank()
	media := r.readyDataset("media", "properties: {atime: off}, "+shared)
	path := "/" + poolName + "/media"
	assert.Equal(t, []string{internalIP + ":" + path}, media.Status.NFS)
	assert.Equal(t, nfs.Export{
		Owner: media.Name, Dataset: poolName + "/media", Path: path, FSID: r.onDisk("media").Local[zfs.MarkFSID],
		Clients: []nfs.Client{{Network: netip.MustParsePrefix("192.0.2.0/24"), RootSquash: true}},
	}, r.Shares()[media.Name])

	r.pause(media, true)
	r.awaitSummary(media, v1alpha1.ReasonPaused)
	r.ForgetCalls()
	r.ByHand("zfs set atime=on POOL/media", "zfs unmount POOL/media")
	r.reread()
	r.await(media, verdict{waiting, v1alpha1.ReasonPaused})
	assert.Empty(t, r.Changes())

	r.pause(media, false)
	r.await(media, available)
	assert.Equal(t, []string{"zfs set atime=off " + poolName + "/media", "zfs mount " + poolName + "/media"}, r.Changes())

	r.ForgetCalls()
	r.patch(media, "spec: {properties: {atime: on, compresion: lz4}}")
	r.await(media, verdict{readyStalled, v1alpha1.ReasonInvalidProperty})
	assert.Empty(t, r.Changes())
	assert.Len(t, r.Shares(), 1)

	r.patch(media, "spec: {properties: null, nfs: null}")
	r.await(media, available)
	assert.Empty(t, r.Shares())
	assert.NotContains(t, r.onDisk("media").Local, "atime")
}

func TestCreationCutShortByAPowerCutIsFinished(t *testing.T) {
	r := newRig(t)
	r.tank()
	records := make(chan []node.Creation, 1)
	r.Intercept(func(call string, run func() error) error {
		if !strings.HasPrefix(call, "zfs create") {
			return run()
		}
		onDisk, err := r.node.Creations.List()
		assert.NoError(t, err)
		select {
		case records <- onDisk:
		default:
		}
		return errors.New("the power is off")
	})
	d := r.dataset("media", "media", "properties: {atime: off}")
	left := <-records
	require.Len(t, left, 1)
	r.whileStopped(func() {
		r.Intercept(nil)
		r.ByHand("zfs create POOL/media")
		require.NoError(t, r.node.Creations.Put(d.Name, left[0]))
	})
	r.await(d, available)
	assert.Equal(t, "off", r.onDisk("media").Local["atime"])
	left, err := r.node.Creations.List()
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestNodeAtItsLimitMakesNoMoreDatasets(t *testing.T) {
	r := newRig(t)
	// The pool's own dataset counts.
	r.whileStopped(func() { r.maxDatasets = 2 })
	r.tank()
	first := r.readyDataset("first", "")
	second := r.dataset("second", "second", "")
	r.await(second, verdict{stalled, v1alpha1.ReasonOutOfSpace})
	assert.Len(t, r.Calls("zfs create"), 1)

	r.patch(first, "spec: {properties: {atime: off}}")
	r.await(first, available)
	r.whileStopped(func() { r.maxDatasets = 3 })
	r.await(second, available)
}

func TestZvolGrowsAndNeverShrinks(t *testing.T) {
	r := newRig(t)
	r.tank()
	r.Fail("wait for", zfs.ErrNoDevice)
	lun := r.dataset("lun", "lun", "volume: {size: 1M}")
	r.await(lun, verdict{waiting, v1alpha1.ReasonDeviceNotReady})
	r.Intercept(nil)
	r.patch(lun, "spec: {volume: {size: 2M}}")
	r.await(lun, available)
	assert.EqualValues(t, 123*16384, lun.Status.VolumeBytes)
	assert.Len(t, r.Calls("zfs create -o"), 1)

	r.Fail("zfs set refreservation", fakenode.Refusal("cannot set property: size is greater than available space"))
	r.patch(lun, "spec: {volume: {size: 3M}}")
	r.await(lun, verdict{readyStalled, v1alpha1.ReasonOutOfSpace})
	assert.EqualValues(t, 123*16384, r.onDisk("lun").VolSize, "it grew without its reservation")
	r.Intercept(nil)
	r.poke(lun)
	r.await(lun, available)
	assert.EqualValues(t, 184*16384, r.onDisk("lun").RefReservation())

	// The agent still believes in the old size.
	r.ByHand("zfs set volsize=8388608 POOL/lun")
	r.patch(lun, "spec: {volume: {size: 4M}}")
	r.await(lun, verdict{readyStalled, v1alpha1.ReasonCannotShrink})
	assert.EqualValues(t, 8388608, r.onDisk("lun").VolSize)
}

func TestDatasetIsNeverMadeAgain(t *testing.T) {
	r := newRig(t)
	r.tank()
	media := r.readyDataset("media", shared)
	r.whileStopped(func() { r.Fail("zfs get", fakenode.Refusal("internal error: Invalid argument")) })
	r.await(media, verdict{unknown, v1alpha1.ReasonFailed})
	assert.Len(t, r.Shares(), 1, "a failed read is not absence")

	r.whileStopped(func() {
		r.Intercept(nil)
		r.ByHand("zfs destroy POOL/media")
	})
	r.await(media, verdict{stalled, v1alpha1.ReasonDatasetMissing})
	assert.Empty(t, r.Shares())

	r.ByHand("zfs create -o " + zfs.MarkObject + "=Dataset/" + media.Name + " POOL/media")
	r.reread()
	r.await(media, verdict{stalled, v1alpha1.ReasonNotOwned})
	assert.Empty(t, r.Changes())
}

func TestAdoption(t *testing.T) {
	r := newRig(t)
	r.tank()
	// The agent has not read these yet.
	r.ByHand("zfs create -o sync=always POOL/old", "zfs create POOL/spared")
	old, spared := r.dataset("old", "old", "properties: {atime: off}"), r.dataset("spared", "spared", "deletionPolicy: Delete")
	r.await(old, verdict{stalled, v1alpha1.ReasonNotOwned})
	r.await(spared, verdict{stalled, v1alpha1.ReasonNotOwned})
	r.remove(spared)
	r.await(r.dataset("zvol", "spared", "adopt: true, volume: {size: 1M}"), verdict{stalled, v1alpha1.ReasonWrongType})
	assert.Empty(t, r.onDisk("spared").Local)
	assert.Equal(t, zfs.Properties{"sync": "always"}, r.onDisk("old").Local)

	r.patch(old, "spec: {adopt: true}")
	r.await(old, available)
	assert.Subset(t, r.onDisk("old").Local, zfs.Properties{"sync": "always", "atime": "off", zfs.MarkObject: "Dataset/" + old.Name})

	rival := r.dataset("rival", "old", "adopt: true")
	assert.Contains(t, r.await(rival, verdict{stalled, v1alpha1.ReasonConflict}), old.Name)
	r.remove(old)
	r.await(rival, available)
	assert.Equal(t, old.Status.GUID, rival.Status.GUID)
}

func TestParentsAndPlaces(t *testing.T) {
	r := newRig(t)
	r.tank()
	r.await(r.dataset("leaf", "made/leaf", ""), available)
	r.readyDataset("made", "")
	r.readyDataset("lun", "volume: {size: 1M}")
	r.ForgetCalls()
	for _, c := range []struct {
		path, spec string
		want       verdict
	}{
		{"twin", "properties: {mountpoint: /" + poolName + "/made}", verdict{stalled, v1alpha1.ReasonConflict}},
		{"a/system", "properties: {mountpoint: /etc}", verdict{stalled, v1alpha1.ReasonBadMountpoint}},
		{"typo", "properties: {atim: off}", verdict{stalled, v1alpha1.ReasonInvalidProperty}},
		{"typo/child", "", verdict{waiting, v1alpha1.ReasonParentNotReady}},
		{"lun/child", "", verdict{stalled, v1alpha1.ReasonWrongType}},
	} {
		r.await(r.dataset(strings.ReplaceAll(c.path, "/", "-"), c.path, c.spec), c.want)
	}
	assert.Empty(t, r.Changes())
}

func TestDriftIsFoundFromEvents(t *testing.T) {
	r := newRig(t)
	r.tank()
	r.readyDataset("media", "properties: {atime: off}")
	r.ByHand("zfs inherit atime POOL/media")
	r.Emit(poolName, "sysevent.fs.zfs.history_event")
	testenv.Eventually(t, func(c *assert.CollectT) { assert.Equal(c, "off", r.onDisk("media").Local["atime"]) })
}

func TestChildDoesNotMountAPausedParent(t *testing.T) {
	r := newRig(t)
	r.tank()
	parent, child := r.readyDataset("media", ""), r.dataset("films", "media/films", "")
	r.await(child, available)
	r.pause(parent, true)
	r.awaitSummary(parent, v1alpha1.ReasonPaused)
	r.ForgetCalls()
	r.ByHand("zfs unmount POOL/media/films", "zfs unmount POOL/media")
	r.reread()
	r.await(child, verdict{waiting, v1alpha1.ReasonParentNotReady})
	assert.Empty(t, r.Changes())

	r.pause(parent, false)
	r.await(child, available)
}
