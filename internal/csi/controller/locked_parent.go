package controller

import (
	"strings"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

// lockedParent returns the name of the Dataset that a pool's new volumes would share a key with, if that is locked.
func lockedParent(datasets []v1alpha1.Dataset, pool, parent string) string {
	var nearest *v1alpha1.Dataset
	for i := range datasets {
		d := &datasets[i]
		if d.Spec.Pool == pool && strings.HasPrefix(parent+"/", d.PathInPool()+"/") && (nearest == nil || len(d.PathInPool()) > len(nearest.PathInPool())) {
			nearest = d
		}
	}
	if nearest == nil || nearest.Status.Encryption.Key != v1alpha1.KeyLocked {
		return ""
	}
	return nearest.Name
}
