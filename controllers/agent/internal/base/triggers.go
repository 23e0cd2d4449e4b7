package base

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/node"
)

// ControllerOptions run several passes at once, so that one slow pool holds up no other, and cap the backoff.
func ControllerOptions() controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: 8,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](time.Second, time.Minute),
	}
}

// OnChange is a source of passes for changes on the node. Those within the delay share one pass.
func (a *Agent) OnChange(delay time.Duration, affected func(context.Context, node.Change) []ctrl.Request) source.Source {
	return source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
		a.Node.Subscribe(func(c node.Change) {
			for _, request := range affected(ctx, c) {
				queue.AddAfter(request, delay)
			}
		})
		return nil
	})
}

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
var NotOwnWrite = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	was, now := e.ObjectOld, e.ObjectNew.(v1alpha1.Object)
	return was.GetGeneration() != now.GetGeneration() || was.GetUID() != now.GetUID() ||
		!maps.Equal(was.GetAnnotations(), now.GetAnnotations()) ||
		slices.Contains(managerReasons, now.Common().Summary)
}}

// PoolReadinessChanged passes the updates of a ZPool that concern what is in it.
var PoolReadinessChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	was, now := e.ObjectOld.(*v1alpha1.ZPool), e.ObjectNew.(*v1alpha1.ZPool)
	return outcome.IsReady(was) != outcome.IsReady(now) || was.Status.Summary != now.Status.Summary
}}

// AddressesChanged passes the updates of a ZNode that shares and targets must follow.
var AddressesChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	was, now := e.ObjectOld.(*v1alpha1.ZNode), e.ObjectNew.(*v1alpha1.ZNode)
	return !slices.Equal(was.Status.Addresses, now.Status.Addresses) || !slices.Equal(was.OnlyAddresses(), now.OnlyAddresses())
}}
