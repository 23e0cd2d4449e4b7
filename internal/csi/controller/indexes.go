package controller

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/csi/attach"
)

const (
	// byHandle indexes PersistentVolumes.
	byHandle = "csi.handle"
	// byPlace indexes Datasets by their ZPool's name and the path in it, and byClaim by their claim, as NAMESPACE/NAME.
	byPlace = "csi.place"
	byClaim = "csi.claim"
)

func addIndexes(ctx context.Context, indexer client.FieldIndexer) error {
	return errors.Join(
		indexer.IndexField(ctx, &corev1.PersistentVolume{}, byHandle, handleOf),
		indexer.IndexField(ctx, &v1alpha1.Dataset{}, byPlace, func(o client.Object) []string { return []string{o.(*v1alpha1.Dataset).Place()} }),
		indexer.IndexField(ctx, &v1alpha1.Dataset{}, byClaim, func(o client.Object) []string {
			if claim := o.(*v1alpha1.Dataset).Spec.Claim; claim != nil {
				return []string{claim.Namespace + "/" + claim.Name}
			}
			return nil
		}),
	)
}

func handleOf(o client.Object) []string {
	if handle, ours := attach.VolumeHandle(&o.(*corev1.PersistentVolume).Spec); ours {
		return []string{handle}
	}
	return nil
}

// datasetsBy returns the Datasets that have this value in an index. They are shared with the cache, and must not be changed.
func (s *service) datasetsBy(ctx context.Context, index, value string) ([]v1alpha1.Dataset, error) {
	var list v1alpha1.DatasetList
	err := s.client.List(ctx, &list, client.MatchingFields{index: value}, client.UnsafeDisableDeepCopy)
	return list.Items, apiError(err)
}
