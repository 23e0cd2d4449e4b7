// Package pool is the owner of each imported pool. Reconcilers read and change a pool's datasets only through it.
//
// It answers whose a dataset is (identity.go), keeps changes apart (lock.go), and remembers what it has read (cache.go, index.go, catch_up.go).
// Each mutation leaves that memory right, and tells the node if others than its caller are concerned.
package pool

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/zfs-operator/zfs-operator/internal/host/keylock"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// Host is what the pools need of their node.
type Host interface {
	// Unmounting runs a command that unmounts these datasets, once the servers have let go of them.
	Unmounting(ctx context.Context, command func() error, datasets ...*zfs.Dataset) error
	// DatasetsChanged is called when a pool's datasets have been read again, or could not be.
	DatasetsChanged(pool string)
	// VdevsChanged is called after a change to the pool itself, since not every command causes an event.
	VdevsChanged(pool string)
}

// Pools are the owners of one node's pools. It answers what spans them, as mountpoints do.
type Pools struct {
	zfs   *zfs.Client
	host  Host
	locks keylock.Locker
	// reserved maps a mountpoint to the dataset that is about to get it.
	reserved sync.Map

	// mu guards the map and the caches in it. It is never held during a command.
	mu    sync.Mutex
	pools map[string]*Pool
}

// New returns the owners of a node's pools, with nothing read yet.
func New(client *zfs.Client, host Host) *Pools {
	return &Pools{zfs: client, host: host, pools: map[string]*Pool{}}
}

// Pool is the owner of whichever pool is imported under one name.
type Pool struct {
	// Name is the pool's name in ZFS.
	Name string

	all  *Pools
	zfs  *zfs.Client
	host Host
	// cache is nil until the pool is asked for, and again once it has been seen to be away.
	cache *cache
	// changed has the trees that commands have changed since they were last read.
	changed []string
	// keys has a *keyChecks for each encryption root, by GUID.
	keys sync.Map
}

// Of returns the owner of the pool that a pool's, dataset's or snapshot's name is in.
func (ps *Pools) Of(name string) *Pool {
	name, _, _ = strings.Cut(zfs.PoolOf(name), "@")
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if ps.pools[name] == nil {
		ps.pools[name] = &Pool{Name: name, all: ps, zfs: ps.zfs, host: ps.host}
	}
	return ps.pools[name]
}

// Known returns the pools that have been asked for, and not been seen to leave since.
func (ps *Pools) Known() []*Pool {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(ps.pools)), func(p *Pool) bool { return p.cache == nil })
}

// FindAll returns the datasets of all pools that match, as last read and in no order. It runs no command.
func (ps *Pools) FindAll(match func(*zfs.Dataset) bool) []*zfs.Dataset {
	return ps.peek(func(c *cache) []*zfs.Dataset { return c.matching(match) })
}

func (ps *Pools) peek(find func(*cache) []*zfs.Dataset) (found []*zfs.Dataset) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for _, p := range ps.pools {
		if p.cache != nil {
			found = append(found, find(p.cache)...)
		}
	}
	return found
}

// Find returns one of those that FindAll would, or nil.
func (ps *Pools) Find(match func(*zfs.Dataset) bool) *zfs.Dataset { return first(ps.FindAll(match)) }

// Count is the number of datasets in all known pools.
func (ps *Pools) Count() (count int) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for _, p := range ps.pools {
		if p.cache != nil {
			count += len(p.cache.datasets)
		}
	}
	return count
}

func first(datasets []*zfs.Dataset) *zfs.Dataset {
	if len(datasets) == 0 {
		return nil
	}
	return datasets[0]
}
