package zfs

import (
	"maps"
	"slices"
)

// Known returns a pool's datasets as last read, in no order, or none if they have not been read.
// Unlike List it never runs a command, nor waits for one.
func (c *Catalog) Known(pool string) []*Dataset {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.pools[pool]; p != nil {
		return slices.Collect(maps.Values(p.datasets))
	}
	return nil
}
