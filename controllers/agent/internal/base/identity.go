package base

import (
	"context"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/node/pool"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// PoolIdentity is what a ZPool knows its pool by.
func PoolIdentity(obj *v1alpha1.ZPool) pool.Identity {
	return pool.Identity{Owner: zfs.PoolOwner(obj.Name), GUID: obj.Status.GUID}
}

// DatasetIdentity is what a Dataset knows its dataset by.
func DatasetIdentity(obj *v1alpha1.Dataset) pool.Identity {
	return pool.Identity{Owner: zfs.DatasetOwner(obj.Name), GUID: obj.Status.GUID}
}

// DatasetOf returns the dataset that a Dataset's status names, as last read. It is nil if there is none yet, or no longer.
func (a *Agent) DatasetOf(ctx context.Context, obj *v1alpha1.Dataset) (*zfs.Dataset, error) {
	if obj == nil || obj.Status.GUID == "" {
		return nil, nil
	}
	return a.Node.Pools.Of(obj.Status.ZFSName).Owned(ctx, obj.Status.ZFSName, DatasetIdentity(obj))
}

// SnapshotRef says where to look for a snapshot that has been taken.
func SnapshotRef(s *v1alpha1.DatasetSnapshot) pool.SnapshotRef {
	return pool.SnapshotRef{Name: s.Status.ZFSName, GUID: s.Status.GUID, DatasetOwner: zfs.DatasetOwner(s.Spec.Dataset)}
}

// PoolNotReady is the problem of an object that waits for the named ZPool.
func PoolNotReady(name string) *outcome.Problem {
	return outcome.Wait(v1alpha1.ReasonPoolNotReady, "ZPool "+name+" is not ready: see its status")
}

// DatasetNotReady is the problem of an object that waits for the named Dataset.
func DatasetNotReady(name string) *outcome.Problem {
	return outcome.Wait(v1alpha1.ReasonDatasetNotReady, "Dataset "+name+" is not ready: see its status")
}
