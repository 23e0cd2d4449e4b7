package controller

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/yaml"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/testenv"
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
	trashed := onDisk("trashed")
	trashed.Trash = &v1alpha1.FoundTrash{From: "a"}
	trashed.Trash.Expires.Time = trashed.Trash.Expires.AddDate(2000, 0, 0)

	volumes.Store(&[]v1alpha1.FoundDataset{onDisk("old"), onDisk("older"), trashed})
	_, err := f.CreateVolume(ctx, request("first", class+"nfs", gi))
	wantError(t, err, codes.FailedPrecondition, "rebind found 2 volumes")

	volumes.Store(&[]v1alpha1.FoundDataset{onDisk("old"), trashed})
	_, err = f.CreateVolume(ctx, request("first", class+"iscsi", gi))
	wantError(t, err, codes.FailedPrecondition, "use the StorageClass and volumeMode that it had")
	assert.False(t, f.exists("first", &v1alpha1.Dataset{}), "no empty volume takes its place")

	for _, size := range []int64{gi, 3 * gi} {
		volume := f.create(request("first", class+"nfs", size))
		assert.Equal(t, "old", volume.GetVolumeId())
		assert.Equal(t, max(size, 2*gi), volume.GetCapacityBytes(), "it grows, and never shrinks")
	}
	assert.Equal(t, "volumes/db_data_old", f.dataset("old").Spec.Path)

	var pv corev1.PersistentVolume
	require.NoError(t, yaml.Unmarshal(fmt.Appendf(nil, `{metadata: {name: first}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 3Gi},
		csi: {driver: csi.zfs-operator.io, volumeHandle: %s}}}`, "old"), &pv))
	require.NoError(t, f.client.Create(ctx, &pv))
	assert.Equal(t, "second", f.create(request("second", class+"nfs", gi)).GetVolumeId(), "a volume that a PersistentVolume owns is not taken")

	pool := &v1alpha1.ZPool{}
	require.True(t, f.exists("rebind", pool))
	pool.Status.Conditions[0].Status = "Unknown"
	require.NoError(t, f.client.Status().Update(ctx, pool))
	testenv.Eventually(t, func(c *assert.CollectT) {
		_, err := f.CreateVolume(ctx, request(fmt.Sprint("third", attempts.Add(1)), class+"nfs", gi))
		assert.ErrorContains(c, err, "rebind cannot look")
	})
}

var attempts atomic.Int32
