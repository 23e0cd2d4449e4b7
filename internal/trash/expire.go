package trash

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/zfs-operator/zfs-operator/internal/host"
)

// Expire destroys the pool's trash that expired before now, and returns what is left.
func (b *Bin) Expire(ctx context.Context, pool string, now time.Time) ([]Item, error) {
	items, err := b.List(ctx, pool)
	if err != nil {
		return nil, err
	}
	var left []Item
	for i, item := range items {
		if item.Expires.After(now) {
			left = append(left, item)
			continue
		}
		if item.BlockedBy, err = b.destroy(ctx, pool, item, now); err != nil {
			return slices.Concat(left, items[i:]), err
		}
		if item.BlockedBy != "" {
			left = append(left, item)
		}
	}
	return left, nil
}

// destroy returns what blocks it, or "" once the item is no longer in the trash.
func (b *Bin) destroy(ctx context.Context, pool string, item Item, now time.Time) (string, error) {
	defer b.lock(pool)()

	d, err := b.catalog.Reread(ctx, item.Name)
	if fresh, ok := asItem(d); err != nil || !ok || fresh.Expires.After(now) {
		return "", err
	}
	children, snapshots, err := b.zfs.Dependents(ctx, item.Name)
	if err != nil {
		return "", err
	}
	if blockers := append(children, snapshots...); len(blockers) > 0 {
		return list(blockers), nil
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
