package trash

import (
	"context"
	"slices"

	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// Empty destroys these items before they have expired, and returns those that something blocks.
// One that has been brought back since it was listed is left alone, even if it was deleted again.
func (b *Bin) Empty(ctx context.Context, items []Item) (blocked []Item, err error) {
	for blocked = slices.Clone(items); ; {
		for i := range blocked {
			item := &blocked[i]
			if item.BlockedBy, err = b.destroy(ctx, zfs.PoolOf(item.Name), *item, item.Expires); err != nil {
				return nil, err
			}
		}
		// One item may have blocked another, as its child or clone.
		before := len(blocked)
		if blocked = slices.DeleteFunc(blocked, func(item Item) bool { return item.BlockedBy == "" }); len(blocked) == before {
			return blocked, nil
		}
	}
}
