package pool_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/internal/host"
	"github.com/zfs-operator/zfs-operator/internal/node/pool"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// listing answers zfs get with so many mounted filesystems.
type listing struct {
	host.Runner
	count int
}

func (l listing) Run(context.Context, host.Command) ([]byte, error) {
	out := []byte("tank\tguid\t-\t1\ntank\tmountpoint\tdefault\t/tank\n")
	for i := range l.count {
		out = fmt.Appendf(out, "tank/%d\tguid\t-\t%[1]d\ntank/%[1]d\tmountpoint\tdefault\t/tank/%[1]d\ntank/%[1]d\t%s\tlocal\tDataset/%[1]d\n", i, zfs.MarkObject)
	}
	return out, nil
}

// BenchmarkLookupsOfANewDataset is what a creation asks of the cache.
func BenchmarkLookupsOfANewDataset(b *testing.B) {
	for _, count := range []int{1000, 10000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			ctx, kstats := b.Context(), b.TempDir()
			_, err := host.WriteFile(filepath.Join(kstats, "tank/state"), []byte("ONLINE"), 0o644)
			require.NoError(b, err)
			p := pool.New(zfs.New(listing{count: count}, kstats), nil).Of("tank")
			_, err = p.List(ctx)
			require.NoError(b, err)
			for b.Loop() {
				_, revertErr := p.Reverting(ctx, "tank/new")
				_, trashErr := p.FindInTrash(ctx, "Dataset/new", "tank/new")
				_, treeErr := p.Subtree(ctx, "tank/new")
				release, err := p.ReserveMountpoint(ctx, "tank/new", nil)
				require.NoError(b, errors.Join(revertErr, trashErr, treeErr, err))
				release()
			}
		})
	}
}
