package pool

import (
	"context"
	"slices"

	"github.com/zfs-operator/zfs-operator/internal/zfs"
	"github.com/zfs-operator/zfs-operator/internal/zfs/mounts"
)

const (
	// datasetsPerCommand is how many datasets each further command must spare reading. It leaves a small pool to one command.
	datasetsPerCommand = 100
	// maxTrees bounds what is noted during a burst of commands.
	maxTrees = 32
)

// Changed notes that a command has changed these datasets, and perhaps all below them. It runs none itself.
func (p *Pool) Changed(trees ...string) {
	p.guarded(func() {
		for _, top := range trees {
			p.changed = withTree(p.changed, top, p.Name)
		}
	})
}

// withTree adds a tree to some of which none lies in another. Too many become the root.
func withTree(trees []string, top, root string) []string {
	if mounts.Within(top, trees...) {
		return trees
	}
	if trees = slices.DeleteFunc(trees, func(other string) bool { return mounts.Inside(other, top) }); len(trees) >= maxTrees {
		return []string{root}
	}
	return append(trees, top)
}

// CatchUp is Resync for what has Changed, so that one command does not cost a read of thousands of datasets.
func (p *Pool) CatchUp(ctx context.Context) error {
	var trees []string
	p.guarded(func() { trees, p.changed = p.cache.cheapestRead(p.Name, p.changed), nil })
	if len(trees) == 0 {
		return nil
	}
	if trees[0] == p.Name || p.refreshTrees(ctx, trees) != nil {
		return p.Resync(ctx)
	}
	p.host.DatasetsChanged(p.Name)
	return nil
}

// refreshTrees reads the root too, by whose free space claims are placed.
func (p *Pool) refreshTrees(ctx context.Context, trees []string) error {
	for _, top := range trees {
		if _, err := p.refresh(ctx, top, true); err != nil {
			return err
		}
	}
	_, err := p.Read(ctx, p.Name)
	return err
}

// cheapestRead returns the trees to read after these have changed, or else the root.
func (c *cache) cheapestRead(root string, changed []string) []string {
	if len(changed) == 0 {
		return nil
	}
	if c == nil || c.datasets == nil {
		return []string{root}
	}
	trees := slices.Clone(changed)
	for _, d := range c.datasets {
		// A clone names its origin and its encryption root, which a rename changes.
		if mounts.Within(zfs.DatasetOf(d.Origin), changed...) || mounts.Within(d.EncryptionRoot, changed...) {
			trees = withTree(trees, d.Name, root)
		}
	}
	cost := len(trees) * datasetsPerCommand
	for _, top := range trees {
		cost += len(c.subtree(top))
	}
	if cost >= len(c.datasets) {
		return []string{root}
	}
	return trees
}
