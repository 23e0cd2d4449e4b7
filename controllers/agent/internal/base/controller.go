package base

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/watch"
	"github.com/zfs-operator/zfs-operator/internal/host/keylock"
	"github.com/zfs-operator/zfs-operator/internal/node"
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

// OnChange is a source of passes for changes on the node. Those within the delay share one pass.
func (a *Agent) OnChange(delay time.Duration, affected func(context.Context, node.Change) []ctrl.Request) source.Source {
	return a.onChange(priorityqueue.AddOpts{After: delay}, affected)
}

func (a *Agent) onChange(options priorityqueue.AddOpts, affected func(context.Context, node.Change) []ctrl.Request) source.Source {
	return source.Func(func(ctx context.Context, queue Queue) error {
		a.Node.Subscribe(func(c node.Change) {
			if requests := affected(ctx, c); len(requests) > 0 {
				queue.(priorityqueue.PriorityQueue[ctrl.Request]).AddWithOpts(options, requests...)
			}
		})
		return nil
	})
}

// OnReread is OnChange for when a pool's datasets have been read again.
// Its passes come last, so that an edit or a claim does not wait for thousands that will find nothing to do.
func (a *Agent) OnReread(affected func(ctx context.Context, pool string) []ctrl.Request) source.Source {
	return a.onChange(priorityqueue.AddOpts{Priority: new(handler.LowPriority)}, func(ctx context.Context, c node.Change) []ctrl.Request {
		if c.Kind != node.PoolReread {
			return nil
		}
		return affected(ctx, c.Pool)
	})
}

// PoolRequest is for OnReread, and a controller whose requests name pools.
func PoolRequest(_ context.Context, pool string) []ctrl.Request { return watch.Request(pool) }

// managerReasons are those that the manager gives when no agent can report.
var managerReasons = []v1alpha1.Reason{
	v1alpha1.ReasonAgentDown, v1alpha1.ReasonNodeNotFound, v1alpha1.ReasonNodeNotLabelled,
	v1alpha1.ReasonPoolNotFound, v1alpha1.ReasonDatasetNotFound,
}

// NotOwnWrite drops the updates that the agent made itself, for kinds whose every pass runs commands.
var NotOwnWrite = watch.Updates(func(was, now v1alpha1.Object) bool {
	return was.GetGeneration() != now.GetGeneration() || was.GetUID() != now.GetUID() ||
		!maps.Equal(was.GetAnnotations(), now.GetAnnotations()) ||
		slices.Contains(managerReasons, now.Common().ProblemReason())
})

// PoolReadinessChanged passes the updates of a ZPool that concern what is in it.
var PoolReadinessChanged = watch.Updates(func(was, now *v1alpha1.ZPool) bool {
	return v1alpha1.IsPaused(was) != v1alpha1.IsPaused(now) ||
		!slices.EqualFunc(was.Status.Conditions, now.Status.Conditions, func(a, b metav1.Condition) bool {
			return a.Type == b.Type && a.Status == b.Status && a.Reason == b.Reason
		})
})

// AddressesChanged passes the updates of a ZNode that shares and targets must follow.
var AddressesChanged = watch.Updates(func(was, now *v1alpha1.ZNode) bool {
	return !slices.Equal(was.Status.Addresses, now.Status.Addresses) || !slices.Equal(was.OnlyAddresses(), now.OnlyAddresses())
})
