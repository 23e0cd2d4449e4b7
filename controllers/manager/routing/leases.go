package routing

import (
	"context"
	"fmt"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

type liveness int

const (
	// awaited: there is no Lease, but this manager has only just started.
	awaited liveness = iota
	alive
	down
)

// leaseTracker judges the agents' Leases by when this process saw them change, because the nodes' clocks differ from ours.
// A node is known by the value of its NodeLabel.
type leaseTracker struct {
	namespace string
	grace     time.Duration

	mu       sync.Mutex
	graceEnd time.Time
	// A deleted Lease stays here and lapses in its own time: a running agent makes it again.
	seen map[string]*observedLease
	// The controller's sources start together, so a Lease may be seen before this is set.
	changed func(node string)
}

type observedLease struct {
	renewed time.Time
	expires time.Time
	timer   *time.Timer
}

func newLeaseTracker(namespace string, grace time.Duration) *leaseTracker {
	return &leaseTracker{namespace: namespace, grace: grace, seen: map[string]*observedLease{}, changed: func(string) {}}
}

// start begins the grace. Until ctx ends, changed is told of each agent that comes or goes.
func (a *leaseTracker) start(ctx context.Context, changed func(node string), graceOver func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.changed = changed
	a.graceEnd = time.Now().Add(a.grace)
	timer := time.AfterFunc(a.grace, graceOver)
	context.AfterFunc(ctx, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		timer.Stop()
		for _, seen := range a.seen {
			seen.timer.Stop()
		}
	})
}

// observe takes note of a Lease. The first sight of one counts as a renewal.
func (a *leaseTracker) observe(lease *coordinationv1.Lease) {
	node := nodeLabel(lease)
	if node == "" || lease.Namespace != a.namespace {
		return
	}
	var renewed time.Time
	if lease.Spec.RenewTime != nil {
		renewed = lease.Spec.RenewTime.Time
	}
	duration := a.grace
	if seconds := lease.Spec.LeaseDurationSeconds; seconds != nil {
		duration = time.Duration(*seconds) * time.Second
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	now := time.Now()
	last := a.seen[node]
	if last != nil {
		if last.renewed.Equal(renewed) {
			return
		}
		last.timer.Stop()
	}
	if last == nil || !now.Before(last.expires) {
		go a.notify(node)
	}
	a.seen[node] = &observedLease{
		renewed: renewed,
		expires: now.Add(duration),
		timer:   time.AfterFunc(duration, func() { a.notify(node) }),
	}
}

func (a *leaseTracker) notify(node string) {
	a.mu.Lock()
	changed := a.changed
	a.mu.Unlock()
	changed(node)
}

// refresh reads a node's Lease past the cache, so that a lagging watch is not taken for a dead agent.
func (a *leaseTracker) refresh(ctx context.Context, server client.Reader, node string) error {
	var leases coordinationv1.LeaseList
	if err := server.List(ctx, &leases, client.InNamespace(a.namespace), client.MatchingLabels{v1alpha1.NodeLabel: node}); err != nil {
		return fmt.Errorf("read the Lease of node %s: %w", node, err)
	}
	for i := range leases.Items {
		a.observe(&leases.Items[i])
	}
	return nil
}

func (a *leaseTracker) liveness(node string) liveness {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := time.Now()
	switch seen := a.seen[node]; {
	case seen != nil && now.Before(seen.expires):
		return alive
	case seen == nil && now.Before(a.graceEnd):
		return awaited
	}
	return down
}
