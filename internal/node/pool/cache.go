package pool

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// cache has a pool's datasets as last read, so that a pass that finds nothing to do runs no command.
type cache struct {
	// datasets is nil until the pool has been read.
	datasets map[string]*zfs.Dataset
	// newer has what was read during a refresh. A nil dataset is one that is gone.
	newer   map[string]*zfs.Dataset
	indexes []*index
}

func (c *cache) put(name string, d *zfs.Dataset) {
	if c.newer != nil {
		c.newer[name] = d
	}
	if c.datasets == nil {
		return
	}
	for _, ix := range c.indexes {
		ix.replace(c.datasets[name], d)
	}
	if d == nil {
		delete(c.datasets, name)
	} else {
		c.datasets[name] = d
	}
}

// putTree replaces a dataset and all below it.
func (c *cache) putTree(top string, datasets map[string]*zfs.Dataset) {
	if top == zfs.PoolOf(top) && c.newer == nil {
		c.datasets, c.indexes = datasets, nil
		return
	}
	for _, d := range c.subtree(top) {
		c.put(d.Name, nil)
	}
	for name, d := range datasets {
		c.put(name, d)
	}
}

// Check returns nil if the pool is imported and not suspended. It runs no command.
func (p *Pool) Check() error {
	err := p.zfs.Check(p.Name)
	if err != nil {
		// The name may next belong to another pool.
		p.forget()
	}
	return err
}

// Get returns a dataset as last read, or nil if it was not there. It fails if the pool is away or suspended.
func (p *Pool) Get(ctx context.Context, name string) (d *zfs.Dataset, err error) {
	c, err := p.load(ctx)
	if err == nil {
		p.guarded(func() { d = c.datasets[name] })
	}
	return d, err
}

func (p *Pool) search(ctx context.Context, find func(*cache) []*zfs.Dataset) (found []*zfs.Dataset, _ error) {
	c, err := p.load(ctx)
	if err == nil {
		p.guarded(func() { found = find(c) })
	}
	return found, err
}

// Select returns the datasets that match as last read, parents first. It looks at each, and fails as Get does.
func (p *Pool) Select(ctx context.Context, match func(*zfs.Dataset) bool) ([]*zfs.Dataset, error) {
	found, err := p.search(ctx, func(c *cache) []*zfs.Dataset { return c.matching(match) })
	slices.SortFunc(found, func(a, b *zfs.Dataset) int { return strings.Compare(a.Name, b.Name) })
	return found, err
}

// List is Select for all datasets.
func (p *Pool) List(ctx context.Context) ([]*zfs.Dataset, error) {
	return p.Select(ctx, func(*zfs.Dataset) bool { return true })
}

// FindAll returns the datasets that match in no order, or none if the pool has not been read. It never runs a command, nor waits for one.
func (p *Pool) FindAll(match func(*zfs.Dataset) bool) (found []*zfs.Dataset) {
	p.guarded(func() {
		if p.cache != nil {
			found = p.cache.matching(match)
		}
	})
	return found
}

// Find returns one of those that FindAll would, or nil.
func (p *Pool) Find(match func(*zfs.Dataset) bool) *zfs.Dataset { return first(p.FindAll(match)) }

func (c *cache) matching(match func(*zfs.Dataset) bool) (found []*zfs.Dataset) {
	for _, d := range c.datasets {
		if match(d) {
			found = append(found, d)
		}
	}
	return found
}

// Read reads a dataset afresh, for a caller that is about to change it or to call it missing. It is nil if there is none.
func (p *Pool) Read(ctx context.Context, name string) (*zfs.Dataset, error) {
	c, err := p.load(ctx)
	if err != nil {
		return nil, err
	}
	d, err := p.zfs.Get(ctx, name)
	if err == nil {
		p.guarded(func() { c.put(name, d) })
	}
	return d, err
}

// ReadExisting is Read for a dataset that was there a moment ago.
func (p *Pool) ReadExisting(ctx context.Context, name string) (*zfs.Dataset, error) {
	d, err := p.Read(ctx, name)
	if err == nil && d == nil {
		err = fmt.Errorf("%s: %w", name, zfs.ErrChanging)
	}
	return d, err
}

// Reload is Read for a dataset that must still be the same one, with the same owner. With an error it returns d.
func (p *Pool) Reload(ctx context.Context, d *zfs.Dataset) (*zfs.Dataset, error) {
	now, err := p.ReadExisting(ctx, d.Name)
	if err != nil {
		return d, err
	}
	if now.GUID != d.GUID || now.Owner() != d.Owner() {
		return d, fmt.Errorf("%s: %w", d.Name, zfs.ErrChanging)
	}
	return now, nil
}

// ReadAll is List from a fresh read during which nothing is renamed, so that what it lacks is gone.
func (p *Pool) ReadAll(ctx context.Context) ([]*zfs.Dataset, error) {
	unlock, err := p.RLock(ctx, p.Name)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if err := p.Reread(ctx); err != nil {
		return nil, err
	}
	return p.List(ctx)
}

// Reread reads all datasets afresh, and waits for no change to end.
func (p *Pool) Reread(ctx context.Context) error {
	_, err := p.refresh(ctx, p.Name, true)
	return err
}

// Resync is Reread, and tells the node. It is the answer to a change of which no event tells.
func (p *Pool) Resync(ctx context.Context) error {
	defer p.host.DatasetsChanged(p.Name)
	return p.Reread(ctx)
}

func (p *Pool) guarded(access func()) {
	p.all.mu.Lock()
	defer p.all.mu.Unlock()
	access()
}

// forget has the pool read anew when it is next asked for.
func (p *Pool) forget() { p.guarded(func() { p.cache = nil }) }

func (p *Pool) current() (c *cache, loaded bool) {
	p.guarded(func() {
		p.cache = cmp.Or(p.cache, &cache{})
		c, loaded = p.cache, p.cache.datasets != nil
	})
	return c, loaded
}

func (p *Pool) load(ctx context.Context) (*cache, error) {
	if err := p.Check(); err != nil {
		return nil, err
	}
	if c, loaded := p.current(); loaded {
		return c, nil
	}
	return p.refresh(ctx, p.Name, false)
}

// refresh reads the whole pool, or one tree of it, with one command. Unless always is set, another caller's first read will do.
// What was read of single datasets meanwhile wins, because the command's output may predate that.
func (p *Pool) refresh(ctx context.Context, top string, always bool) (*cache, error) {
	unlock, err := p.serialize(ctx, "read", p.Name)
	if err != nil {
		return nil, err
	}
	defer unlock()
	c, loaded := p.current()
	if loaded && !always {
		return c, nil
	} else if !loaded {
		top = p.Name
	}
	p.guarded(func() { c.newer = map[string]*zfs.Dataset{} })
	datasets, err := p.zfs.GetAll(ctx, top)
	p.guarded(func() {
		newer := c.newer
		if c.newer = nil; err == nil {
			c.putTree(top, datasets)
			for name, d := range newer {
				c.put(name, d)
			}
		}
	})
	if err != nil {
		_ = p.Check() // forgets a pool that has left
	}
	return c, err
}
