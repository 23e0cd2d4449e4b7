package base

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/node"
)

// Request asks for a pass over the named object. It is empty for "".
func Request(name string) []ctrl.Request {
	if name == "" {
		return nil
	}
	return []ctrl.Request{{NamespacedName: client.ObjectKey{Name: name}}}
}

// Enqueue turns each event about an object into the requests that affected returns.
func Enqueue[O client.Object](affected func(context.Context, O) []ctrl.Request) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, o client.Object) []ctrl.Request { return affected(ctx, o.(O)) })
}

// Updates passes the updates of an object for which changed is true, and all other events.
func Updates[O client.Object](changed func(was, now O) bool) builder.Predicates {
	return builder.WithPredicates(predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool { return changed(e.ObjectOld.(O), e.ObjectNew.(O)) }})
}

// OnChange is a source of passes for changes on the node. Those within the delay share one pass.
func (a *Agent) OnChange(delay time.Duration, affected func(context.Context, node.Change) []ctrl.Request) source.Source {
	return source.Func(func(ctx context.Context, queue Queue) error {
		a.Node.Subscribe(func(c node.Change) {
			for _, request := range affected(ctx, c) {
				queue.AddAfter(request, delay)
			}
		})
		return nil
	})
}

// OnReread is OnChange for when all of a pool's datasets have been read again.
func (a *Agent) OnReread(affected func(ctx context.Context, pool string) []ctrl.Request) source.Source {
	return a.OnChange(0, func(ctx context.Context, c node.Change) []ctrl.Request {
		if c.Kind != node.PoolReread {
			return nil
		}
		return affected(ctx, c.Pool)
	})
}

// PoolRequest is for OnReread, and a controller whose requests name pools.
func PoolRequest(_ context.Context, pool string) []ctrl.Request { return Request(pool) }

// Requests asks for a pass over each cached object of the list's kind that matches.
func Requests[O client.Object](ctx context.Context, a *Agent, list client.ObjectList, match func(O) bool, options ...client.ListOption) []ctrl.Request {
	var requests []ctrl.Request
	err := a.Client.List(ctx, list, append(options, client.UnsafeDisableDeepCopy)...)
	if err == nil {
		err = meta.EachListItem(list, func(item runtime.Object) error {
			if obj := item.(O); match == nil || match(obj) {
				requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(obj)})
			}
			return nil
		})
	}
	if err != nil && ctx.Err() == nil {
		ctrl.LoggerFrom(ctx).Error(err, "cannot list the objects that a change concerns")
	}
	return requests
}

// managerReasons are those that the manager gives when no agent can report.
var managerReasons = []v1alpha1.Reason{
	v1alpha1.ReasonAgentDown, v1alpha1.ReasonNodeNotFound, v1alpha1.ReasonNodeNotLabelled,
	v1alpha1.ReasonPoolNotFound, v1alpha1.ReasonDatasetNotFound,
}

// NotOwnWrite drops the updates that the agent made itself, for kinds whose every pass runs commands.
var NotOwnWrite = Updates(func(was, now v1alpha1.Object) bool {
	return was.GetGeneration() != now.GetGeneration() || was.GetUID() != now.GetUID() ||
		!maps.Equal(was.GetAnnotations(), now.GetAnnotations()) ||
		slices.Contains(managerReasons, outcome.ReadyReason(now))
})

// PoolReadinessChanged passes the updates of a ZPool that concern what is in it.
var PoolReadinessChanged = Updates(func(was, now *v1alpha1.ZPool) bool {
	return v1alpha1.IsPaused(was) != v1alpha1.IsPaused(now) ||
		!slices.EqualFunc(was.Status.Conditions, now.Status.Conditions, func(a, b metav1.Condition) bool {
			return a.Type == b.Type && a.Status == b.Status && a.Reason == b.Reason
		})
})

// AddressesChanged passes the updates of a ZNode that shares and targets must follow.
var AddressesChanged = Updates(func(was, now *v1alpha1.ZNode) bool {
	return !slices.Equal(was.Status.Addresses, now.Status.Addresses) || !slices.Equal(was.OnlyAddresses(), now.OnlyAddresses())
})
