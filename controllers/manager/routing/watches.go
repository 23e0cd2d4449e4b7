package routing

import (
	"context"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/watch"
)

type (
	queue    = workqueue.TypedRateLimitingInterface[request]
	handlers = handler.TypedFuncs[client.Object, request]
)

// watches turns events into requests for the objects that they bear on.
type watches struct {
	cache   client.Reader
	tracker *leaseTracker
}

// startTracker starts the Leases' grace when this manager becomes the leader.
func (w *watches) startTracker(ctx context.Context, q queue) error {
	w.tracker.start(ctx,
		func(node string) { w.addAll(ctx, q, client.MatchingFields{byNode: node}) },
		func() { w.addAll(ctx, q) })
	return nil
}

func (w *watches) leases() handlers {
	observe := func(obj client.Object) { w.tracker.observe(obj.(*coordinationv1.Lease)) }
	return handlers{
		CreateFunc: func(_ context.Context, e event.CreateEvent, _ queue) { observe(e.Object) },
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, _ queue) { observe(e.ObjectNew) },
	}
}

func (w *watches) nodes() handlers {
	add := func(ctx context.Context, q queue, node client.Object) {
		w.addAll(ctx, q, client.MatchingFields{byNode: v1alpha1.NodeLabelValue(node.GetName())})
	}
	return handlers{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q queue) { add(ctx, q, e.Object) },
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q queue) { add(ctx, q, e.Object) },
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) {
			if isStorageNode(e.ObjectOld) != isStorageNode(e.ObjectNew) {
				add(ctx, q, e.ObjectNew)
			}
		},
	}
}

func (w *watches) objects(k *kind) handlers {
	add := func(ctx context.Context, q queue, obj client.Object) {
		w.addWithChildren(ctx, q, request{k, obj.GetName()})
	}
	return handlers{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q queue) { add(ctx, q, e.Object) },
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q queue) { add(ctx, q, e.Object) },
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) {
			old, now := e.ObjectOld, e.ObjectNew
			// Deletion raises the generation too.
			if old.GetUID() != now.GetUID() || old.GetGeneration() != now.GetGeneration() || nodeLabel(old) != nodeLabel(now) {
				add(ctx, q, now)
				return
			}
			// An agent that is back may write a status before it renews its Lease. Give it time to do so.
			q.AddAfter(request{k, now.GetName()}, w.tracker.grace/4)
		},
	}
}

// addWithChildren adds an object and all that take their node from it.
func (w *watches) addWithChildren(ctx context.Context, q queue, req request) {
	q.Add(req)
	for _, k := range req.kind.children {
		for _, child := range w.find(ctx, k, client.MatchingFields{byParent: req.key()}) {
			w.addWithChildren(ctx, q, child)
		}
	}
}

func (w *watches) addAll(ctx context.Context, q queue, opts ...client.ListOption) {
	for _, k := range kinds {
		for _, req := range w.find(ctx, k, opts...) {
			q.Add(req)
		}
	}
}

func (w *watches) find(ctx context.Context, k *kind, opts ...client.ListOption) (found []request) {
	for _, req := range watch.Requests[client.Object](ctx, w.cache, k.list(), nil, opts...) {
		found = append(found, request{k, req.Name})
	}
	return found
}
