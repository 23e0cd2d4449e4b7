package vmlab

import (
	"context"
	"errors"
	"os"

	"github.com/zfs-operator/zfs-operator/hack/internal/cache"
	"github.com/zfs-operator/zfs-operator/hack/toolbox"
)

// UpOptions chooses what Up starts besides the two storage nodes.
type UpOptions struct {
	// Worker adds Worker1, which has no storage label and no ZFS module loaded.
	Worker bool
}

// Up starts whatever part of the lab is not running, and returns when every node is Ready.
// The first call on a machine also does the work of Prepare.
func (l *Lab) Up(ctx context.Context, opts UpOptions) error {
	unlock, err := cache.Lock(l.dir + ".lock")
	if err != nil {
		return err
	}
	defer unlock()
	for _, step := range []func(context.Context) error{l.createState, l.createSSHKeys, l.createNetwork, l.relayAPI} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	for _, n := range allNodes {
		if n.isStorage() || opts.Worker {
			if err := l.createVM(ctx, n); err != nil {
				return err
			}
		}
	}
	nodes := l.Nodes()
	l.Progress.Printf("starting the control plane and %v", nodes)
	if err := inParallel(nodes, func(n Node) error { return l.powerOn(ctx, n) }); err != nil {
		return err
	}
	if err := l.startControlPlane(ctx); err != nil {
		return err
	}
	return inParallel(nodes, func(n Node) error {
		for _, step := range []func(context.Context, Node) error{l.waitBooted, l.loadImages, l.join} {
			if err := step(ctx, n); err != nil {
				return err
			}
		}
		l.Progress.Printf("%s is Ready", n)
		return nil
	})
}

// createState pins the lab to today's tools and guest image, whatever is built later.
func (l *Lab) createState(ctx context.Context) error {
	if exists(l.Kubeconfig()) {
		return l.checkSeries()
	}
	guest, err := l.Prepare(ctx)
	if err != nil {
		return err
	}
	tools, err := toolbox.Fetch(ctx, l.Progress)
	if err != nil {
		return err
	}
	if err := errors.Join(
		os.RemoveAll(l.dir),
		os.Mkdir(l.dir, 0o700),
		os.Symlink(guest, l.path("guest")),
		os.Symlink(tools, l.path("tools")),
		os.WriteFile(l.path(seriesFile), []byte(l.wantedSeries()), 0o600),
	); err != nil {
		return err
	}
	if err := l.writeBusyboxImage(ctx); err != nil {
		return err
	}
	return l.createCredentials()
}

// Down ends the lab's processes and deletes its namespace, disks and state. Caches stay.
func (l *Lab) Down(ctx context.Context) error {
	unlock, err := cache.Lock(l.dir + ".lock")
	if err != nil {
		return err
	}
	defer unlock()
	if err := errors.Join(
		inParallel(allNodes, func(n Node) error { return l.powerOff(ctx, n) }),
		l.StopControlPlane(ctx),
		l.StopPrometheus(ctx),
		l.loopbackRelay().kill(ctx),
		l.daemon("api-relay").kill(ctx),
		l.deleteNetwork(ctx),
	); err != nil {
		return err
	}
	return os.RemoveAll(l.dir)
}
