package pool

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

// FindSnapshot returns the snapshot and its dataset, or nil for both if it is gone.
// The caller has RLock on the root until it has acted: zfs hold, release and destroy exit 0 if their snapshot moves while they run.
func (p *Pool) FindSnapshot(ctx context.Context, ref SnapshotRef) (*zfs.Dataset, *zfs.Snapshot, error) {
	last, short, _ := strings.Cut(ref.Name, "@")
	search := func(likely func(*zfs.Dataset) bool) (*zfs.Dataset, *zfs.Snapshot, error) {
		datasets, err := p.Select(ctx, likely)
		// A move within the pool leaves the snapshot twice.
		slices.SortStableFunc(datasets, func(a, b *zfs.Dataset) int {
			return strings.Compare(a.Local[zfs.MarkMovedTo], b.Local[zfs.MarkMovedTo])
		})
		for _, d := range datasets {
			snapshot, err := p.zfs.GetSnapshot(ctx, d.Name+"@"+short)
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
	if _, err := p.refresh(ctx, p.Name, true); err != nil {
		return nil, nil, err
	}
	names, err := p.zfs.SnapshotNames(ctx, p.Name)
	if err != nil {
		return nil, nil, err
	}
	return search(func(d *zfs.Dataset) bool {
		return (d.Name == last || d.Owner() != "" || IsHidden(d.Name)) && slices.Contains(names, d.Name+"@"+short)
	})
}
