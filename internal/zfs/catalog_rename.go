package zfs

import (
	"context"
	"strings"
	"sync"
)

// KeepNames holds off Rename in a pool, for a caller that looks for a snapshot and acts on what it finds. Calls must not nest.
// A search can miss a snapshot that moves, and zfs hold, release and destroy exit 0 if theirs moves while they run.
func (c *Catalog) KeepNames(pool string) (release func()) {
	lock := c.namesLock(pool)
	lock.RLock()
	return lock.RUnlock
}

func (c *Catalog) namesLock(pool string) *sync.RWMutex {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.naming[pool] == nil {
		c.naming[pool] = &sync.RWMutex{}
	}
	return c.naming[pool]
}

// Rename gives a dataset another name, and returns it as it then is.
func (c *Catalog) Rename(ctx context.Context, from, to string) (_ *Dataset, err error) {
	pool := PoolOf(from)
	lock := c.namesLock(pool)
	lock.Lock()
	defer lock.Unlock()

	// Noted beforehand, since a Refresh during the command may see them under neither name.
	moving, err := c.Select(ctx, pool, func(d *Dataset) bool { return d.Name == from || strings.HasPrefix(d.Name, from+"/") })
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			// It may be renamed all the same, and trash that the catalog misses would be replaced by an empty dataset.
			c.Forget(pool)
		}
	}()
	if err := c.client.changeDataset(ctx, to, "rename", from); err != nil {
		return nil, err
	}
	c.move(moving, from, to)
	return c.Made(ctx, to)
}

func (c *Catalog) move(datasets []*Dataset, from, to string) {
	p, _ := c.entry(PoolOf(from))
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, d := range datasets {
		moved := *d
		moved.Name = to + d.Name[len(from):]
		p.remember(d.Name, nil)
		p.remember(moved.Name, &moved)
	}
}
