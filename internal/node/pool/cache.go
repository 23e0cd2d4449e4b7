package zfs

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// Catalog remembers each pool's datasets, so that a pass that finds nothing to do runs no command.
// Whoever is about to change a dataset, or to call it missing, uses Reread.
type Catalog struct {
	client *Client
	mu     sync.Mutex
	pools  map[string]*catalogPool
	// naming has the locks of KeepNames, which outlast Forget.
	naming map[string]*sync.RWMutex
}

type catalogPool struct {
	// refreshing is held while the whole pool is read.
	refreshing sync.Mutex
	// Guarded by Catalog.mu. A nil dataset in newer is one that is gone.
	datasets map[string]*Dataset
	newer    map[string]*Dataset
}

// NewCatalog returns an empty Catalog.
func NewCatalog(client *Client) *Catalog {
	return &Catalog{client: client, pools: map[string]*catalogPool{}, naming: map[string]*sync.RWMutex{}}
}

// Get returns a dataset as last read, or nil if it was not there. It fails if the pool is away or suspended.
func (c *Catalog) Get(ctx context.Context, name string) (*Dataset, error) {
	p, err := c.load(ctx, PoolOf(name))
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return p.datasets[name], nil
}

// List returns a pool's datasets as last read, parents first.
func (c *Catalog) List(ctx context.Context, pool string) ([]*Dataset, error) {
	return c.Select(ctx, pool, func(*Dataset) bool { return true })
}

// Select is List for only the datasets that match, which saves sorting the others.
func (c *Catalog) Select(ctx context.Context, pool string, match func(*Dataset) bool) ([]*Dataset, error) {
	p, err := c.load(ctx, pool)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	var found []*Dataset
	for _, d := range p.datasets {
		if match(d) {
			found = append(found, d)
		}
	}
	slices.SortFunc(found, func(a, b *Dataset) int { return strings.Compare(a.Name, b.Name) })
	return found, nil
}

// Find returns a dataset of any known pool that matches, or nil.
func (c *Catalog) Find(match func(*Dataset) bool) *Dataset {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.pools {
		for _, d := range p.datasets {
			if match(d) {
				return d
			}
		}
	}
	return nil
}

// FindAll returns the datasets of all known pools that match, in no order.
func (c *Catalog) FindAll(match func(*Dataset) bool) (found []*Dataset) {
	c.Find(func(d *Dataset) bool {
		if match(d) {
			found = append(found, d)
		}
		return false
	})
	return found
}

// Count is the number of datasets in all known pools.
func (c *Catalog) Count() (count int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.pools {
		count += len(p.datasets)
	}
	return count
}

// Pools lists the pools that have been asked for.
func (c *Catalog) Pools() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.pools))
}

// Reread reads one dataset afresh, and remembers it.
func (c *Catalog) Reread(ctx context.Context, name string) (*Dataset, error) {
	p, err := c.load(ctx, PoolOf(name))
	if err != nil {
		return nil, err
	}
	d, err := c.client.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	p.remember(name, d)
	return d, nil
}

func (p *catalogPool) remember(name string, d *Dataset) {
	if p.datasets != nil {
		put(p.datasets, name, d)
	}
	if p.newer != nil {
		p.newer[name] = d
	}
}

// Made reads a dataset that must exist.
func (c *Catalog) Made(ctx context.Context, name string) (*Dataset, error) {
	d, err := c.Reread(ctx, name)
	if err == nil && d == nil {
		err = fmt.Errorf("%s: %w", name, ErrChanging)
	}
	return d, err
}

// Again rereads a dataset that must still be the same one, with the same owner. With an error it returns d.
func (c *Catalog) Again(ctx context.Context, d *Dataset) (*Dataset, error) {
	now, err := c.Made(ctx, d.Name)
	if err != nil {
		return d, err
	}
	if now.GUID != d.GUID || now.Owner() != d.Owner() {
		return d, fmt.Errorf("%s: %w", d.Name, ErrChanging)
	}
	return now, nil
}

// Refresh reads the whole pool afresh, with one command.
func (c *Catalog) Refresh(ctx context.Context, pool string) error {
	p, _ := c.entry(pool)
	p.refreshing.Lock()
	defer p.refreshing.Unlock()
	return c.refresh(ctx, pool, p)
}

// Forget drops what is known of a pool, whose name may next belong to another.
func (c *Catalog) Forget(pool string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.pools, pool)
}

func (c *Catalog) entry(pool string) (p *catalogPool, loaded bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pools[pool] == nil {
		c.pools[pool] = &catalogPool{}
	}
	return c.pools[pool], c.pools[pool].datasets != nil
}

func (c *Catalog) load(ctx context.Context, pool string) (*catalogPool, error) {
	if err := c.client.Check(pool); err != nil {
		c.Forget(pool)
		return nil, err
	}
	p, loaded := c.entry(pool)
	if loaded {
		return p, nil
	}
	p.refreshing.Lock()
	defer p.refreshing.Unlock()
	// Only a refresh sets datasets, so holding its lock is enough to see whether another caller was faster.
	if p.datasets != nil {
		return p, nil
	}
	return p, c.refresh(ctx, pool, p)
}

// refresh lets what was reread while it ran win, because its own output may predate that.
func (c *Catalog) refresh(ctx context.Context, pool string, p *catalogPool) error {
	c.mu.Lock()
	p.newer = map[string]*Dataset{}
	c.mu.Unlock()

	datasets, err := c.client.GetAll(ctx, pool)

	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		for name, d := range p.newer {
			put(datasets, name, d)
		}
		p.datasets = datasets
	} else if c.client.Check(pool) != nil {
		delete(c.pools, pool)
	}
	p.newer = nil
	return err
}

func put(datasets map[string]*Dataset, name string, d *Dataset) {
	if d == nil {
		delete(datasets, name)
	} else {
		datasets[name] = d
	}
}
