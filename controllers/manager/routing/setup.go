// Package routing is the manager's controller. It labels each object for its node's agent,
// writes the status of objects that no agent can report on, and labels each Node with its pools.
package routing

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	coordinationv1 "k8s.io/api/coordination/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// leaseDuration is how long an agent's Lease lasts, and so how long a new manager waits for one to appear.
const leaseDuration = 40 * time.Second

// CacheOptions are the cache settings of a manager that runs Setup. Nodes need none: only their metadata is read.
func CacheOptions(namespace string) cache.Options {
	return cache.Options{
		DefaultTransform: cache.TransformStripManagedFields(),
		ByObject: map[client.Object]cache.ByObject{
			&coordinationv1.Lease{}: {Namespaces: map[string]cache.Config{namespace: {}}},
		},
	}
}

// Setup adds the controller to mgr. The agents' Leases are in namespace.
func Setup(mgr ctrl.Manager, namespace string) error {
	return setup(mgr, namespace, leaseDuration)
}

func setup(mgr ctrl.Manager, namespace string, grace time.Duration) error {
	r := &reconciler{
		client:    mgr.GetClient(),
		apiReader: mgr.GetAPIReader(),
		leases:    newLeaseTracker(namespace, grace),
	}
	log := mgr.GetLogger().WithName("route")

	// One queue for all kinds, so that one clock judges each Lease.
	b := builder.TypedControllerManagedBy[request](mgr).
		Named("route").
		WithOptions(controller.TypedOptions[request]{MaxConcurrentReconciles: 4}).
		WithLogConstructor(func(req *request) logr.Logger {
			if req == nil {
				return log
			}
			return log.WithValues("kind", req.kind.name, "name", req.name)
		}).
		WatchesRawSource(source.TypedFunc[request](r.startTracker)).
		Watches(&coordinationv1.Lease{}, r.leaseEvents()).
		Watches(nodeMetadata(), r.nodeEvents())
	for _, k := range kinds {
		if err := k.addIndexes(context.Background(), mgr.GetFieldIndexer()); err != nil {
			return fmt.Errorf("index objects for routing: %w", err)
		}
		b = b.Watches(k.object(), r.objectEvents(k))
	}
	return errors.Join(b.Complete(r), setupTopology(mgr))
}
