package zfs

import (
	"context"
	"errors"
)

// Departure is a pool on its way out. To everybody else it is not imported, so that nothing mounts or serves it anew.
type Departure struct {
	client *Client
	pool   string
}

// Depart begins a Departure, which the caller must End.
func (c *Client) Depart(pool string) Departure {
	c.departing.Store(pool, true)
	return Departure{c, pool}
}

// End lets everybody see the pool again, if it is still there.
func (d Departure) End() { d.client.departing.Delete(d.pool) }

// Export unmounts and exports the pool, unless it is busy.
func (d Departure) Export(ctx context.Context) error { return d.run(ctx, "export") }

// Destroy unmounts and destroys the pool, unless it is busy.
func (d Departure) Destroy(ctx context.Context) error { return d.run(ctx, "destroy") }

// Gone reports whether the pool has left the kernel.
func (d Departure) Gone() bool { return errors.Is(d.client.checkKernel(d.pool), ErrNotImported) }

func (d Departure) run(ctx context.Context, verb string) error {
	if err := d.client.checkKernel(d.pool); err != nil {
		return err
	}
	cmd := slow(change("zpool", verb, d.pool))
	cmd.Scope = "pool " + d.pool
	_, err := d.client.exec(ctx, cmd)
	return err
}
