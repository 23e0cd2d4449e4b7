package node

import (
	"context"
	"sync"
	"time"

	"github.com/go-logr/logr"

	"github.com/zfs-operator/zfs-operator/internal/host"
	"github.com/zfs-operator/zfs-operator/internal/node/pool"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// ChangeKind says what may have changed.
type ChangeKind int

// The kinds of change.
const (
	// DisksChanged: a disk came, went or was written to, or it is time for a resync.
	DisksChanged ChangeKind = iota
	// PoolChanged: something happened to a pool's vdevs, or it was imported or exported.
	PoolChanged
	// PoolReread: those of a pool's datasets that may have changed have just been read, or could not be.
	PoolReread
	// HealthChanged: a disk has said something new of itself.
	HealthChanged
)

// Change is a reason to look again.
type Change struct {
	Kind ChangeKind
	Pool string
	// Resync means that nothing is known to have changed.
	Resync bool
}

const (
	// A burst of commands, such as our own, costs one read of the pool: after a quiet spell, or at the latest after maxDelay.
	quietSpell = 4 * time.Second
	maxDelay   = time.Minute
	// A pool that is slow to read is put off for so many times as long, up to a resync, or reading it would slow the burst.
	delayPerRead = 50
	// restartDelay is the pause before a source of events that has failed is opened again.
	restartDelay = 10 * time.Second
)

type subscribers struct {
	mu  sync.Mutex
	all []func(Change)
}

// Subscribe has notify called for each change. It must not block.
func (n *Node) Subscribe(notify func(Change)) {
	n.subscribers.mu.Lock()
	defer n.subscribers.mu.Unlock()
	n.subscribers.all = append(n.subscribers.all, notify)
}

// Publish tells the subscribers of a change.
func (n *Node) Publish(c Change) {
	n.subscribers.mu.Lock()
	all := n.subscribers.all
	n.subscribers.mu.Unlock()
	for _, notify := range all {
		notify(c)
	}
}

// DatasetsChanged implements pool.Host.
func (n *Node) DatasetsChanged(pool string) { n.Publish(Change{Kind: PoolReread, Pool: pool}) }

// VdevsChanged implements pool.Host.
func (n *Node) VdevsChanged(pool string) { n.Publish(Change{Kind: PoolChanged, Pool: pool}) }

// Watch publishes what the kernel reports, and rereads everything once per resync, until ctx ends.
func (n *Node) Watch(ctx context.Context, resync time.Duration) {
	var running sync.WaitGroup
	defer running.Wait()

	var kicks sync.Map
	reread := func(p *pool.Pool, trees ...string) {
		p.Changed(trees...)
		kick, known := kicks.LoadOrStore(p, make(chan struct{}, 1))
		if !known {
			running.Go(func() { resyncOnEvents(ctx, p, kick.(chan struct{}), resync) })
		}
		select {
		case kick.(chan struct{}) <- struct{}{}:
		default:
		}
	}
	running.Go(func() {
		followForever(ctx, "disk events", func() error {
			return n.Disks.Watch(ctx, func() { n.Publish(Change{Kind: DisksChanged}) })
		})
	})
	running.Go(func() {
		followForever(ctx, "ZFS events", func() error {
			return n.ZFS.FollowEvents(ctx, func(e zfs.Event) {
				if !e.History {
					n.VdevsChanged(e.Pool)
					return
				}
				for _, p := range n.Pools.Known() {
					if p.Name == e.Pool {
						reread(p, e.Trees...)
					}
				}
			})
		})
	})
	for host.Sleep(ctx, resync) {
		n.Disks.Invalidate()
		n.Publish(Change{Kind: DisksChanged, Resync: true})
		for _, p := range n.Pools.Known() {
			reread(p, p.Name)
		}
	}
}

func resyncOnEvents(ctx context.Context, p *pool.Pool, kick <-chan struct{}, resync time.Duration) {
	for delay := maxDelay; ; {
		select {
		case <-ctx.Done():
			return
		case <-kick:
		}
		for latest := time.Now().Add(delay); host.Sleep(ctx, quietSpell) && len(kick) > 0 && time.Now().Before(latest); {
			<-kick
		}
		started := time.Now()
		if err := p.CatchUp(ctx); err != nil && ctx.Err() == nil {
			logr.FromContextOrDiscard(ctx).Info("cannot read the pool's datasets", "pool", p.Name, "cause", err.Error())
		}
		delay = max(maxDelay, min(delayPerRead*time.Since(started), resync))
	}
}

// followForever runs follow again whenever it ends, as it does for as long as ZFS is not installed.
func followForever(ctx context.Context, what string, follow func() error) {
	var last string
	for {
		if err := follow(); err != nil && ctx.Err() == nil && err.Error() != last {
			last = err.Error()
			logr.FromContextOrDiscard(ctx).Error(err, "cannot follow "+what)
		}
		if !host.Sleep(ctx, restartDelay) {
			return
		}
	}
}
