package controller

import (
	"context"
	"testing"
	"time"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/csi/attach"
	"github.com/zfs-operator/zfs-operator/internal/testutil/testenv"
)

func TestLifeOfAVolume(t *testing.T) {
	f, ctx := newFixture(t, "life"), t.Context()
	req := request("Life", "pool=life protocol=iscsi csi.storage.k8s.io/pvc/namespace=db csi.storage.k8s.io/pvc/name=data", 5e9)
	volume := f.create(req)
	id := volume.GetVolumeId()
	assert.EqualValues(t, 5000003584, volume.GetCapacityBytes())
	assert.Empty(t, volume.GetAccessibleTopology())
	assert.Regexp(t, `^volumes/db_data_[0-9a-f]{8}$`, f.dataset(id).Spec.Path)
	assert.Equal(t, v1alpha1.Retain, f.dataset(id).Spec.DeletionPolicy)
	assert.True(t, f.exists(id, &v1alpha1.ZVolExport{}))

	assert.Equal(t, id, f.create(req).GetVolumeId())
	req.CapacityRange.RequiredBytes *= 2
	_, err := f.CreateVolume(ctx, req)
	wantError(t, err, codes.AlreadyExists, "another size")

	grown, err := f.ControllerExpandVolume(ctx, &spec.ControllerExpandVolumeRequest{VolumeId: id, CapacityRange: &spec.CapacityRange{RequiredBytes: 6 * gi}})
	require.NoError(t, err)
	assert.EqualValues(t, 6*gi, grown.GetCapacityBytes())
	assert.True(t, grown.GetNodeExpansionRequired())
	_, err = f.ControllerExpandVolume(ctx, &spec.ControllerExpandVolumeRequest{VolumeId: id, CapacityRange: &spec.CapacityRange{RequiredBytes: 600 * gi}})
	wantError(t, err, codes.OutOfRange, "100Gi available")

	_, err = f.ControllerModifyVolume(ctx, &spec.ControllerModifyVolumeRequest{VolumeId: id, MutableParameters: parameters("zfs/sync=Always")})
	require.NoError(t, err)
	_, err = f.ControllerModifyVolume(ctx, &spec.ControllerModifyVolumeRequest{VolumeId: id, MutableParameters: parameters("zfs/test:stall=InvalidProperty")})
	wantError(t, err, codes.InvalidArgument, "ZFS says no")
	assert.Equal(t, v1alpha1.Properties{"sync": v1alpha1.StringValue("always")}, f.dataset(id).Spec.Properties)

	f.delete(id)
	assert.False(t, f.exists(id, &v1alpha1.Dataset{}))
	assert.False(t, f.exists(id, &v1alpha1.ZVolExport{}))
	f.delete(id)
	f.delete("Not/A Name")
}

func TestRefusalsLeaveNothing(t *testing.T) {
	f, ctx := newFixture(t, "refuse"), t.Context()
	_, err := f.CreateVolume(ctx, request("refused", "pool=refsue", gi))
	wantError(t, err, codes.FailedPrecondition, "there is no ZPool refsue")
	_, err = f.CreateVolume(ctx, request("refused", "pool=refuse", 101*gi))
	wantError(t, err, codes.ResourceExhausted, "too full")
	_, err = f.CreateVolume(ctx, request("refused", "pool=refuse zfs/test:stall=OutOfSpace", gi))
	wantError(t, err, codes.ResourceExhausted, "ZFS says no")
	assert.False(t, f.exists("refused", &v1alpha1.Dataset{}))

	volume := f.create(request("refused", "pool=refuse", gi))
	assert.Equal(t, map[string]string{"pool.zfs-operator.io/refuse": "true"}, volume.GetAccessibleTopology()[0].GetSegments())
}

func TestHalfDiscardedObjectsAreRetainedAgain(t *testing.T) {
	f, ctx := newFixture(t, "half"), t.Context()
	f.create(request("half", "pool=half", gi))
	doom := client.RawPatch(types.MergePatchType, []byte(`{"spec": {"deletionPolicy": "Delete"}}`))
	require.NoError(t, f.client.Patch(ctx, f.dataset("half"), doom))
	f.create(request("half", "pool=half", gi))
	assert.Equal(t, v1alpha1.Retain, f.dataset("half").Spec.DeletionPolicy)

	req, snapshot := &spec.CreateSnapshotRequest{Name: "half", SourceVolumeId: "half"}, &v1alpha1.DatasetSnapshot{}
	_, err := f.CreateSnapshot(ctx, req)
	require.NoError(t, err)
	require.True(t, f.exists("half", snapshot))
	require.NoError(t, f.client.Patch(ctx, snapshot, doom))
	_, err = f.CreateSnapshot(ctx, req)
	require.NoError(t, err)
	require.True(t, f.exists("half", snapshot))
	assert.Equal(t, v1alpha1.Retain, snapshot.Spec.DeletionPolicy)
}

func TestDeletionSparesStaticDatasetsAndNamesBlockers(t *testing.T) {
	f := newFixture(t, "block")
	require.NoError(t, f.client.Create(t.Context(), &v1alpha1.Dataset{ObjectMeta: metav1.ObjectMeta{Name: "static"}, Spec: v1alpha1.DatasetSpec{Pool: "block"}}))
	f.delete("static")
	assert.EqualValues(t, 1, f.dataset("static").Generation)

	f.create(request("blocked", "pool=block zfs/test:keep=held-by-lvm", gi))
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
	defer cancel()
	_, err := f.DeleteVolume(ctx, &spec.DeleteVolumeRequest{VolumeId: "blocked"})
	wantError(t, err, codes.DeadlineExceeded, "held-by-lvm")
	assert.Equal(t, v1alpha1.Delete, f.dataset("blocked").Spec.DeletionPolicy)
}

func TestCapacity(t *testing.T) {
	f := newFixture(t, "room")
	for _, c := range []struct {
		class, node        string
		available, largest int64
	}{
		{"pool=room", "room", 100 * gi, 100 * gi},
		{"pool=room", "worker", 0, 0},
		{"pool=room protocol=nfs csi.storage.k8s.io/fstype=zfs", "worker", 100 * gi, 100 * gi},
		{"pool=misspelt", "worker", 0, maxSize},
		{"pool=room unknown=1", "worker", 0, maxSize},
	} {
		got, err := f.GetCapacity(t.Context(), &spec.GetCapacityRequest{Parameters: parameters(c.class), AccessibleTopology: on(c.node)[0]})
		require.NoError(t, err)
		assert.Equal(t, c.available, got.GetAvailableCapacity(), c)
		assert.Equal(t, c.largest, got.GetMaximumVolumeSize().GetValue(), c)
	}
}

func TestSnapshotsAndClones(t *testing.T) {
	f, ctx := newFixture(t, "copy"), t.Context()
	const class = "pool=copy protocol=iscsi"
	f.create(request("source", class+" blockSize=64K", gi))
	for _, name := range []string{"snap-1", "snap-2", "snap-1"} {
		taken, err := f.CreateSnapshot(ctx, &spec.CreateSnapshotRequest{Name: name, SourceVolumeId: "source"})
		require.NoError(t, err)
		assert.True(t, taken.GetSnapshot().GetReadyToUse())
	}
	_, err := f.CreateSnapshot(ctx, &spec.CreateSnapshotRequest{Name: "snap-1", SourceVolumeId: "other"})
	wantError(t, err, codes.AlreadyExists, "is of Dataset source")

	clone := request("cloned", class, gi)
	clone.VolumeContentSource = &spec.VolumeContentSource{Type: &spec.VolumeContentSource_Volume{Volume: &spec.VolumeContentSource_VolumeSource{VolumeId: "source"}}}
	assert.NotNil(t, f.create(clone).GetContentSource())
	testenv.Eventually(t, func(c *assert.CollectT) { assert.False(c, f.exists("clone-cloned", &v1alpha1.DatasetSnapshot{})) })
	f.delete("source")
	f.create(clone)

	restore := request("restored", "pool=copy", 2*gi)
	restore.VolumeContentSource = &spec.VolumeContentSource{Type: &spec.VolumeContentSource_Snapshot{Snapshot: &spec.VolumeContentSource_SnapshotSource{SnapshotId: "snap-1"}}}
	_, err = f.CreateVolume(ctx, restore)
	wantError(t, err, codes.InvalidArgument, "the source is a zvol")
	restore.Parameters = parameters(class)
	f.create(restore)
	assert.Equal(t, &v1alpha1.Volume{Size: "2Gi", BlockSize: "64Ki"}, f.dataset("restored").Spec.Volume)
	assert.False(t, f.dataset("restored").Spec.Claim.Format)

	first, err := f.ListSnapshots(ctx, &spec.ListSnapshotsRequest{SourceVolumeId: "source", MaxEntries: 1})
	require.NoError(t, err)
	_, err = f.DeleteSnapshot(ctx, &spec.DeleteSnapshotRequest{SnapshotId: first.GetEntries()[0].GetSnapshot().GetSnapshotId()})
	require.NoError(t, err)
	assert.False(t, f.exists("snap-1", &v1alpha1.DatasetSnapshot{}))
	for _, req := range []*spec.ListSnapshotsRequest{{StartingToken: first.GetNextToken()}, {SnapshotId: "snap-2"}} {
		rest, err := f.ListSnapshots(ctx, req)
		require.NoError(t, err)
		require.Len(t, rest.GetEntries(), 1)
		assert.Equal(t, "snap-2", rest.GetEntries()[0].GetSnapshot().GetSnapshotId())
	}
}

func TestPublish(t *testing.T) {
	f, ctx := newFixture(t, "home"), t.Context()
	f.create(request("published", "pool=home protocol=iscsi", gi))
	publish := func(node string, readOnly bool) (v1alpha1.Protocol, error) {
		response, err := f.ControllerPublishVolume(ctx, &spec.ControllerPublishVolumeRequest{
			VolumeId: "published", NodeId: node, Readonly: readOnly, VolumeCapability: capability("block", oneWriter),
		})
		if err != nil {
			return "", err
		}
		access, err := attach.ParseAccess(response.GetPublishContext())
		return access.Via, err
	}
	_, err := publish("away", false)
	wantError(t, err, codes.NotFound, "no Node away")
	require.NoError(t, f.client.Create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "away"}}))
	for range 2 {
		via, err := publish("away", false)
		require.NoError(t, err)
		assert.Equal(t, v1alpha1.ISCSI, via)
	}
	_, err = publish("away", true)
	wantError(t, err, codes.AlreadyExists, "other access")
	_, err = publish("home", false)
	wantError(t, err, codes.FailedPrecondition, "attached to node away")
	_, err = f.DeleteVolume(ctx, &spec.DeleteVolumeRequest{VolumeId: "published"})
	wantError(t, err, codes.FailedPrecondition, "attached to node away")

	_, err = f.ControllerUnpublishVolume(ctx, &spec.ControllerUnpublishVolumeRequest{VolumeId: "published"})
	require.NoError(t, err)
	via, err := publish("home", false)
	require.NoError(t, err)
	assert.Equal(t, v1alpha1.Local, via)
}
