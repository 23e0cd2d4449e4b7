package pool

import (
	"slices"
)

// Forget is for the tests of the cache.
func (p *Pool) Forget() { p.forget() }

// IsKnown reports whether the pool is among Pools.Known.
func (p *Pool) IsKnown() bool { return slices.Contains(p.all.Known(), p) }
