package dataset_test

import (
	"errors"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	. "github.com/zfs-operator/zfs-operator/controllers/agent/internal/agenttest"
	"github.com/zfs-operator/zfs-operator/internal/node"
	"github.com/zfs-operator/zfs-operator/internal/serve/nfs"
	"github.com/zfs-operator/zfs-operator/internal/testutil/fakenode"
	"github.com/zfs-operator/zfs-operator/internal/testutil/testenv"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

func TestFilesystemIsMadeSharedAndKept(t *testing.T) {
	r := NewRig(t)
	r.Tank()
	media := r.ReadyDataset("media", "properties: {atime: off}, "+Shared)
	path := "/" + PoolName + "/media"
	assert.Equal(t, []string{InternalIP + ":" + path}, media.Status.NFS)
	assert.Equal(t, nfs.Export{
		Owner: media.Name, Dataset: PoolName + "/media", Path: path, FSID: r.OnDisk("media").Local[zfs.MarkFSID],
		Clients: []nfs.Client{{Network: netip.MustParsePrefix("192.0.2.0/24"), RootSquash: true}},
	}, r.Shares()[media.Name])

	r.Pause(media, true)
	r.AwaitSummary(media, v1alpha1.ReasonPaused)
	r.ForgetCalls()
	r.ByHand("zfs set atime=on POOL/media", "zfs unmount POOL/media")
	r.Reread()
	r.Await(media, Waiting.Because(v1alpha1.ReasonPaused))
	assert.Empty(t, r.Changes())

	r.Pause(media, false)
	r.Await(media, Available)
	assert.Equal(t, []string{"zfs set atime=off " + PoolName + "/media", "zfs mount " + PoolName + "/media"}, r.Changes())

	r.ForgetCalls()
	r.Patch(media, "spec: {properties: {atime: on, compresion: lz4}}")
	r.Await(media, ReadyStalled.Because(v1alpha1.ReasonInvalidProperty))
	assert.Empty(t, r.Changes())
	assert.Len(t, r.Shares(), 1)

	r.Patch(media, "spec: {properties: null, nfs: null}")
	r.Await(media, Available)
	assert.Empty(t, r.Shares())
	assert.NotContains(t, r.OnDisk("media").Local, "atime")
}

func TestCreationCutShortByAPowerCutIsFinished(t *testing.T) {
	r := NewRig(t)
	r.Tank()
	records := make(chan []node.Creation, 1)
	r.Intercept(func(call string, run func() error) error {
		if !strings.HasPrefix(call, "zfs create") {
			return run()
		}
		onDisk, err := r.Node.Creations.List()
		assert.NoError(t, err)
		select {
		case records <- onDisk:
		default:
		}
		return errors.New("the power is off")
	})
	d := r.Dataset("media", "media", "properties: {atime: off}")
	left := <-records
	require.Len(t, left, 1)
	r.WhileStopped(func() {
		r.Intercept(nil)
		r.ByHand("zfs create POOL/media")
		require.NoError(t, r.Node.Creations.Put(d.Name, left[0]))
	})
	r.Await(d, Available)
	assert.Equal(t, "off", r.OnDisk("media").Local["atime"])
	left, err := r.Node.Creations.List()
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestNodeAtItsLimitMakesNoMoreDatasets(t *testing.T) {
	r := NewRig(t)
	// The pool's own dataset counts.
	r.WhileStopped(func() { r.MaxDatasets = 2 })
	r.Tank()
	first := r.ReadyDataset("first", "")
	second := r.Dataset("second", "second", "")
	r.Await(second, Stalled.Because(v1alpha1.ReasonOutOfSpace))
	assert.Len(t, r.Calls("zfs create"), 1)

	r.Patch(first, "spec: {properties: {atime: off}}")
	r.Await(first, Available)
	r.WhileStopped(func() { r.MaxDatasets = 3 })
	r.Await(second, Available)
}

func TestZvolGrowsAndNeverShrinks(t *testing.T) {
	r := NewRig(t)
	r.Tank()
	r.Fail("wait for", zfs.ErrNoDevice)
	lun := r.Dataset("lun", "lun", "volume: {size: 1M}")
	r.Await(lun, Waiting.Because(v1alpha1.ReasonDeviceNotReady))
	r.Intercept(nil)
	r.Patch(lun, "spec: {volume: {size: 2M}}")
	r.Await(lun, Available)
	assert.EqualValues(t, 123*16384, lun.Status.VolumeBytes)
	assert.Len(t, r.Calls("zfs create -o"), 1)

	r.Fail("zfs set refreservation", fakenode.Refusal("cannot set property: size is greater than available space"))
	r.Patch(lun, "spec: {volume: {size: 3M}}")
	r.Await(lun, ReadyStalled.Because(v1alpha1.ReasonOutOfSpace))
	assert.EqualValues(t, 123*16384, r.OnDisk("lun").VolSize, "it grew without its reservation")
	r.Intercept(nil)
	r.Poke(lun)
	r.Await(lun, Available)
	assert.EqualValues(t, 184*16384, r.OnDisk("lun").RefReservation())

	// The agent still believes in the old size.
	r.ByHand("zfs set volsize=8388608 POOL/lun")
	r.Patch(lun, "spec: {volume: {size: 4M}}")
	r.Await(lun, ReadyStalled.Because(v1alpha1.ReasonCannotShrink))
	assert.EqualValues(t, 8388608, r.OnDisk("lun").VolSize)
}

func TestDatasetIsNeverMadeAgain(t *testing.T) {
	r := NewRig(t)
	r.Tank()
	media := r.ReadyDataset("media", Shared)
	r.WhileStopped(func() { r.Fail("zfs get", fakenode.Refusal("internal error: Invalid argument")) })
	r.Await(media, Unknown.Because(v1alpha1.ReasonFailed))
	assert.Len(t, r.Shares(), 1, "a failed read is not absence")

	r.WhileStopped(func() {
		r.Intercept(nil)
		r.ByHand("zfs destroy POOL/media")
	})
	r.Await(media, Stalled.Because(v1alpha1.ReasonDatasetMissing))
	assert.Empty(t, r.Shares())

	r.ByHand("zfs create -o " + zfs.MarkObject + "=Dataset/" + media.Name + " POOL/media")
	r.Reread()
	r.Await(media, Stalled.Because(v1alpha1.ReasonNotOwned))
	assert.Empty(t, r.Changes())
}

func TestAdoption(t *testing.T) {
	r := NewRig(t)
	r.Tank()
	// The agent has not read these yet.
	r.ByHand("zfs create -o sync=always POOL/old", "zfs create POOL/spared")
	old, spared := r.Dataset("old", "old", "properties: {atime: off}"), r.Dataset("spared", "spared", "deletionPolicy: Delete")
	r.Await(old, Stalled.Because(v1alpha1.ReasonNotOwned))
	r.Await(spared, Stalled.Because(v1alpha1.ReasonNotOwned))
	r.Remove(spared)
	r.Await(r.Dataset("zvol", "spared", "adopt: true, volume: {size: 1M}"), Stalled.Because(v1alpha1.ReasonWrongType))
	assert.Empty(t, r.OnDisk("spared").Local)
	assert.Equal(t, zfs.Properties{"sync": "always"}, r.OnDisk("old").Local)

	r.Patch(old, "spec: {adopt: true}")
	r.Await(old, Available)
	assert.Subset(t, r.OnDisk("old").Local, zfs.Properties{"sync": "always", "atime": "off", zfs.MarkObject: "Dataset/" + old.Name})

	rival := r.Dataset("rival", "old", "adopt: true")
	assert.Contains(t, r.Await(rival, Stalled.Because(v1alpha1.ReasonConflict)), old.Name)
	r.Remove(old)
	r.Await(rival, Available)
	assert.Equal(t, old.Status.GUID, rival.Status.GUID)
}

func TestParentsAndPlaces(t *testing.T) {
	r := NewRig(t)
	r.Tank()
	r.Await(r.Dataset("leaf", "made/leaf", ""), Available)
	r.ReadyDataset("made", "")
	r.ReadyDataset("lun", "volume: {size: 1M}")
	r.ForgetCalls()
	for _, c := range []struct {
		path, spec string
		want       Verdict
	}{
		{"twin", "properties: {mountpoint: /" + PoolName + "/made}", Stalled.Because(v1alpha1.ReasonConflict)},
		{"a/system", "properties: {mountpoint: /etc}", Stalled.Because(v1alpha1.ReasonBadMountpoint)},
		{"typo", "properties: {atim: off}", Stalled.Because(v1alpha1.ReasonInvalidProperty)},
		{"typo/child", "", Waiting.Because(v1alpha1.ReasonParentNotReady)},
		{"lun/child", "", Stalled.Because(v1alpha1.ReasonWrongType)},
	} {
		r.Await(r.Dataset(strings.ReplaceAll(c.path, "/", "-"), c.path, c.spec), c.want)
	}
	assert.Empty(t, r.Changes())
}

func TestDriftIsFoundFromEvents(t *testing.T) {
	r := NewRig(t)
	r.Tank()
	r.ReadyDataset("media", "properties: {atime: off}")
	r.ByHand("zfs inherit atime POOL/media")
	r.Emit(PoolName, "sysevent.fs.zfs.history_event")
	testenv.Eventually(t, func(c *assert.CollectT) { assert.Equal(c, "off", r.OnDisk("media").Local["atime"]) })
}

func TestChildDoesNotMountAPausedParent(t *testing.T) {
	r := NewRig(t)
	r.Tank()
	parent, child := r.ReadyDataset("media", ""), r.Dataset("films", "media/films", "")
	r.Await(child, Available)
	r.Pause(parent, true)
	r.AwaitSummary(parent, v1alpha1.ReasonPaused)
	r.ForgetCalls()
	r.ByHand("zfs unmount POOL/media/films", "zfs unmount POOL/media")
	r.Reread()
	r.Await(child, Waiting.Because(v1alpha1.ReasonParentNotReady))
	assert.Empty(t, r.Changes())

	r.Pause(parent, false)
	r.Await(child, Available)
}
