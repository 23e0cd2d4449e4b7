package node

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// udev and the NFS server let go of a dataset a moment after its last user.
const (
	busyPause    = time.Second
	longestPause = time.Minute
	busyTries    = 4
	busyNFSTries = 40
)

// Depart withdraws a pool's exports, and has command export or destroy it. If the pool stays, they are served again.
func (n *Node) Depart(ctx context.Context, pool string, exports Exports, command func(zfs.Departure, context.Context) error) (gone bool, err error) {
	gone, err = n.Pools.Of(pool).Depart(ctx, func(departure zfs.Departure) error {
		return n.untilIdle(ctx, exports, func() error { return command(departure, ctx) })
	}, func() error { return exports.ServeAgain(ctx) })
	if gone {
		n.Disks.Invalidate()
		n.Publish(Change{Kind: DisksChanged})
	}
	return gone, err
}

func (n *Node) untilIdle(ctx context.Context, exports Exports, command func() error) error {
	tries := busyTries
	if slices.ContainsFunc(exports, func(e Export) bool { return e.Protocol == ProtocolNFS }) {
		tries = busyNFSTries
	}
	for try := 1; ; try++ {
		// Each time, since a pass that was under way may have served something again.
		if err := exports.Withdraw(ctx); err != nil {
			return err
		}
		err := command()
		if !errors.Is(err, zfs.ErrBusy) || try == tries {
			return err
		}
		// The command flushes the NFS server's cache too, so an early try only puts off the one that can succeed.
		wait, err := n.NFS.Release(ctx)
		if err != nil {
			return err
		}
		if !sleep(ctx, min(max(wait, busyPause), longestPause)) {
			return ctx.Err()
		}
	}
}
