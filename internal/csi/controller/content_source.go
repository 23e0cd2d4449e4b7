package controller

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

const (
	// cloneOfAnnotation, on a Dataset, names the volume that it is a clone of.
	cloneOfAnnotation = "zfs-operator.io/clone-of"
	// forCloneAnnotation, on a temporary DatasetSnapshot, names the clone that it is taken for.
	forCloneAnnotation = "zfs-operator.io/for-clone"
)

func cloneSnapshotName(volume string) string { return objectName("clone-" + volume) }

func originOf(snapshot *v1alpha1.DatasetSnapshot) origin {
	seen := snapshot.Status
	return origin{pool: seen.Pool, zvol: seen.Volume, bytes: seen.RestoreBytes, blockBytes: seen.BlockBytes}
}

func (s *service) snapshotOrigin(ctx context.Context, id string) (origin, error) {
	snapshot, err := getExisting[v1alpha1.DatasetSnapshot](ctx, s, id)
	if err == nil {
		snapshot, err = waitFor(ctx, s, snapshot, isReconciledOrStalled)
	}
	if err != nil {
		return origin{}, err
	}
	if trueCondition(snapshot, v1alpha1.Ready) == nil {
		return origin{}, stallError(trueCondition(snapshot, v1alpha1.Stalled))
	}
	return originOf(snapshot), nil
}

// cloneOrigin takes the temporary snapshot that a clone starts from.
func (s *service) cloneOrigin(ctx context.Context, r volumeRequest) (origin, error) {
	source, err := getExisting[v1alpha1.Dataset](ctx, s, r.cloneOf)
	if err != nil {
		return origin{}, err
	}
	// A trial, so that a claim which cannot be met does not cost a snapshot at every retry.
	if _, err := s.placeDataset(ctx, r, origin{pool: source.Spec.Pool, zvol: source.Spec.Volume != nil, bytes: actualSize(source)}); err != nil {
		return origin{}, err
	}
	snapshot := newSnapshot(r.snapshot, source, v1alpha1.Delete)
	metav1.SetMetaDataAnnotation(&snapshot.ObjectMeta, forCloneAnnotation, r.id)
	r.markUnbound(&snapshot.ObjectMeta)
	if snapshot, err = s.ensureSnapshot(ctx, snapshot); err != nil {
		return origin{}, err
	}
	return originOf(snapshot), nil
}

// deleteCloneSnapshot deletes a volume's temporary snapshot, if it has one. ZFS keeps what the clone needs.
func (s *service) deleteCloneSnapshot(ctx context.Context, volume string) error {
	snapshot, err := getOrNil[v1alpha1.DatasetSnapshot](ctx, s.apiReader, cloneSnapshotName(volume))
	if snapshot == nil || snapshot.Annotations[forCloneAnnotation] != volume {
		return err
	}
	return s.deleteObject(ctx, snapshot)
}
