package node

import (
	"context"
	"slices"
	"strings"

	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// SnapshotRef is how a snapshot was last seen. Its dataset may since have moved to the trash, or back.
type SnapshotRef struct {
	Name, GUID string
	// DatasetOwner is the mark that its dataset has, in the trash too.
	DatasetOwner zfs.Owner
}

// Pool is the snapshot's pool.
func (ref SnapshotRef) Pool() string { return zfs.PoolOf(ref.Name) }

// FindSnapshot returns the snapshot and its dataset, or nil for both if it is gone. The caller holds Catalog.KeepNames.
func (n *Node) FindSnapshot(ctx context.Context, ref SnapshotRef) (*zfs.Dataset, *zfs.Snapshot, error) {
	last, short, _ := strings.Cut(ref.Name, "@")
	search := func(likely func(*zfs.Dataset) bool) (*zfs.Dataset, *zfs.Snapshot, error) {
		datasets, err := n.Catalog.Select(ctx, ref.Pool(), likely)
		for _, d := range datasets {
			snapshot, err := n.ZFS.GetSnapshot(ctx, d.Name+"@"+short)
			if err != nil || (snapshot != nil && snapshot.GUID == ref.GUID) {
				return d, snapshot, err
			}
		}
		return nil, nil, err
	}
	if d, snapshot, err := search(func(d *zfs.Dataset) bool { return d.Name == last || d.Owner() == ref.DatasetOwner }); snapshot != nil || err != nil {
		return d, snapshot, err
	}
	// A rename by hand may just have happened, or an undelete under another name: only a fresh read of the pool shows that it is gone.
	if err := n.Catalog.Refresh(ctx, ref.Pool()); err != nil {
		return nil, nil, err
	}
	names, err := n.ZFS.SnapshotNames(ctx, ref.Pool())
	if err != nil {
		return nil, nil, err
	}
	return search(func(d *zfs.Dataset) bool {
		return (d.Name == last || d.Owner() != "") && slices.Contains(names, d.Name+"@"+short)
	})
}
