package trash

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/zfs-operator/zfs-operator/internal/host"
	"github.com/zfs-operator/zfs-operator/internal/schedule/retention"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// Expire destroys the pool's trash that expired before now, and returns what is left.
func (b *Bin) Expire(ctx context.Context, pool string, now time.Time) ([]Item, error) {
	items, err := b.List(ctx, pool)
	if err != nil {
		return nil, err
	}
	var left []Item
	for _, item := range items {
		if item.Expires.After(now) {
			left, err = append(left, item), cmp.Or(err, b.unreserveItem(ctx, item))
			continue
		}
		// One item's trouble must not keep the space of the others.
		var failure error
		if item.BlockedBy, failure = b.destroy(ctx, pool, item, now); failure != nil {
			item.BlockedBy, err = failure.Error(), cmp.Or(err, failure)
		}
		if item.BlockedBy != "" {
			left = append(left, item)
		}
	}
	return left, err
}

// destroy returns what blocks it, or "" once the item is no longer in the trash.
func (b *Bin) destroy(ctx context.Context, pool string, item Item, now time.Time) (string, error) {
	defer b.lock(pool)()

	// Its parent may have moved since it was listed.
	if known := b.catalog.Find(func(d *zfs.Dataset) bool { return d.GUID == item.GUID && zfs.PoolOf(d.Name) == pool }); known != nil {
		item.Dataset = known
	}
	d, err := b.catalog.Reread(ctx, item.Name)
	if fresh, ok := AsItem(d); err != nil || !ok || fresh.Expires.After(now) {
		return "", err
	}
	children, snapshots, err := b.zfs.Dependents(ctx, item.Name)
	if err != nil {
		return "", err
	}
	if blockers := append(children, slices.DeleteFunc(slices.Clone(snapshots), retention.IsScheduled)...); len(blockers) > 0 {
		return list(blockers), nil
	}
	if len(snapshots) > 0 {
		if blockers, err := b.destroySnapshots(ctx, item.Name); len(blockers) > 0 || err != nil {
			return list(blockers), err
		}
	}
	var refused *host.ExitError
	if err := b.zfs.Destroy(ctx, item.Name); errors.As(err, &refused) {
		return refused.Stderr, nil
	} else if err != nil {
		return "", err
	}
	_, err = b.catalog.Reread(ctx, item.Name)
	return "", err
}

// destroySnapshots destroys a dataset's scheduled snapshots. If any snapshot must stay, all do, and it returns those that must.
func (b *Bin) destroySnapshots(ctx context.Context, dataset string) (blockers []string, _ error) {
	snapshots, err := b.zfs.Snapshots(ctx, dataset)
	byOwner := map[zfs.Owner][]string{}
	for _, s := range snapshots {
		if byOwner[s.Owner()] = append(byOwner[s.Owner()], s.Name); !s.Owner().Scheduled() || s.Holds > 0 || s.Cloned {
			blockers = append(blockers, s.Name)
		}
	}
	if err != nil || len(blockers) > 0 {
		return blockers, err
	}
	for owner, names := range byOwner {
		for batch := range slices.Chunk(names, zfs.MostAtOnce) {
			err = errors.Join(err, b.zfs.Prune(ctx, owner, batch))
		}
	}
	return nil, err
}
