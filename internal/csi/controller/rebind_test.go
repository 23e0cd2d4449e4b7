package controller

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/yaml"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/testutil/testenv"
)

func onDisk(id string) v1alpha1.FoundDataset {
	return v1alpha1.FoundDataset{
		Path: "volumes/db_data_" + id, Owner: "Dataset/" + id,
		Claim: &v1alpha1.FoundClaim{Namespace: "db", Name: "data", VolumeName: id, Protocol: v1alpha1.NFS, Bytes: 2 * gi},
	}
}

func TestRebind(t *testing.T) {
	f, ctx := newFixture(t, "rebind"), t.Context()
	var volumes atomic.Pointer[[]v1alpha1.FoundDataset]
	testenv.Shared(t).Run(t, testenv.Manager{Setup: func(mgr ctrl.Manager) error {
		return ctrl.NewControllerManagedBy(mgr).For(&v1alpha1.ZTask{}).Complete(reconcile.AsReconciler(f.client,
			answerer[*v1alpha1.ZTask](func(ctx context.Context, task *v1alpha1.ZTask) error {
				task.Status.Findings = &v1alpha1.Findings{Datasets: *volumes.Load()}
				return f.client.Status().Update(ctx, task)
			})))
	}})
	const class = "pool=rebind rebind=True csi.storage.k8s.io/pvc/namespace=db csi.storage.k8s.io/pvc/name=data protocol="
	require.NoError(t, f.client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "db"}}))
	var pvc corev1.PersistentVolumeClaim
	claimAnew := func() (volume string) {
		if pvc.UID != "" {
			pvc.Finalizers = nil
			require.NoError(t, errors.Join(f.client.Update(ctx, &pvc), f.client.Delete(ctx, &pvc)))
		}
		pvc = corev1.PersistentVolumeClaim{}
		require.NoError(t, yaml.Unmarshal([]byte(`{metadata: {name: data, namespace: db}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`), &pvc))
		require.NoError(t, f.client.Create(ctx, &pvc))
		return "pvc-" + string(pvc.UID)
	}
	volumeOf := func(handle string, reserved *corev1.ObjectReference) *corev1.PersistentVolume {
		var pv corev1.PersistentVolume
		require.NoError(t, yaml.Unmarshal(fmt.Appendf(nil, `{metadata: {name: rebind-%[1]s}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 3Gi},
			csi: {driver: csi.zfs-operator.io, volumeHandle: %[1]s}}}`, handle), &pv))
		pv.Spec.ClaimRef = reserved
		require.NoError(t, f.client.Create(ctx, &pv))
		return &pv
	}
	gone, first := claimAnew(), claimAnew()
	trashed := onDisk("trashed")
	trashed.Trash = &v1alpha1.FoundTrash{From: "a"}
	trashed.Trash.Expires.Time = trashed.Trash.Expires.AddDate(2000, 0, 0)

	volumes.Store(&[]v1alpha1.FoundDataset{onDisk("old"), onDisk("older"), trashed})
	_, err := f.CreateVolume(ctx, request(first, class+"nfs", gi))
	wantError(t, err, codes.FailedPrecondition, "rebind found 2 volumes")

	chosen := volumeOf("older", &corev1.ObjectReference{Namespace: "db", Name: "data"})
	_, err = f.CreateVolume(ctx, request(first, class+"nfs", gi))
	wantError(t, err, codes.FailedPrecondition, "rebind-older is reserved for this claim")
	chosen.Spec.ClaimRef = nil
	require.NoError(t, f.client.Update(ctx, chosen))

	volumes.Store(&[]v1alpha1.FoundDataset{onDisk("old"), trashed})
	_, err = f.CreateVolume(ctx, request(gone, class+"nfs", gi))
	wantError(t, err, codes.FailedPrecondition, "is gone")
	_, err = f.CreateVolume(ctx, request(first, class+"iscsi", gi))
	wantError(t, err, codes.FailedPrecondition, "use the StorageClass and volumeMode that it had")
	assert.False(t, f.exists(first, &v1alpha1.Dataset{}), "no empty volume takes its place")

	for _, size := range []int64{gi, 3 * gi} {
		volume := f.create(request(first, class+"nfs", size))
		assert.Equal(t, "old", volume.GetVolumeId())
		assert.Equal(t, max(size, 2*gi), volume.GetCapacityBytes(), "it grows, and never shrinks")
	}
	assert.Equal(t, "volumes/db_data_old", f.dataset("old").Spec.Path)

	volumeOf("old", nil)
	second := claimAnew()
	assert.Equal(t, second, f.create(request(second, class+"nfs", gi)).GetVolumeId(), "a volume that a PersistentVolume owns is not taken")

	pool := &v1alpha1.ZPool{}
	require.True(t, f.exists("rebind", pool))
	pool.Status.Conditions[0].Status = "Unknown"
	require.NoError(t, f.client.Status().Update(ctx, pool))
	testenv.Eventually(t, func(c *assert.CollectT) {
		_, err := f.CreateVolume(ctx, request(fmt.Sprint("third", attempts.Add(1)), class+"nfs", gi))
		assert.ErrorContains(c, err, "cannot look for this claim's earlier volume")
	})
}

var attempts atomic.Int32
