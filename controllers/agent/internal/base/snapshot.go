package base

import (
	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/node"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// SnapshotRef says where to look for a snapshot that has been taken.
func SnapshotRef(s *v1alpha1.DatasetSnapshot) node.SnapshotRef {
	return node.SnapshotRef{Name: s.Status.ZFSName, GUID: s.Status.GUID, DatasetOwner: zfs.DatasetOwner(s.Spec.Dataset)}
}
