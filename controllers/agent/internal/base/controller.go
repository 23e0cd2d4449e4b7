package base

import (
	"context"
	"errors"
	"time"

	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/zfs-operator/zfs-operator/internal/host/keylock"
)

// Queue is a controller's queue of passes.
type Queue = workqueue.TypedRateLimitingInterface[ctrl.Request]

// workers run several passes at once, so that one slow pool holds up no other.
const workers = 8

// Controller is one of the agent's controllers.
type Controller struct {
	// Name tells it from the others.
	Name       string
	Reconciler reconcile.Reconciler
	// Serial has it run one pass at a time.
	Serial bool
}

// Register completes a controller that has these watches. A pass that is refused a pool's lock is queued again once it can have it.
func (a *Agent) Register(c Controller, watches *builder.Builder) error {
	options := controller.Options{
		MaxConcurrentReconciles: workers,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](time.Second, time.Minute),
	}
	if c.Serial {
		options.MaxConcurrentReconciles = 1
	}
	var queue Queue
	return watches.Named(c.Name).WithOptions(options).
		WatchesRawSource(source.Func(func(_ context.Context, q Queue) error {
			queue = q
			return nil
		})).
		Complete(reconcile.Func(func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
			requeue := func() { queue.Add(req) }
			ctx, end := a.Node.Pools.BeginPass(context.WithValue(ctx, requeueKey{}, requeue), c.Name+"/"+req.Name, requeue)
			defer end()
			result, err := c.Reconciler.Reconcile(ctx, req)
			if errors.Is(err, keylock.ErrBusy) {
				return ctrl.Result{}, nil
			}
			return result, err
		}))
}

type requeueKey struct{}

// Requeuer returns what asks for another pass like the present one, for work that outlasts it.
func Requeuer(ctx context.Context) func() { return ctx.Value(requeueKey{}).(func()) }
