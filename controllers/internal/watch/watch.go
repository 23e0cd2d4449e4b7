// Package watch turns events about objects into requests for passes.
package watch

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

// Request asks for a pass over the named object. It is empty for "".
func Request(name string) []ctrl.Request {
	if name == "" {
		return nil
	}
	return []ctrl.Request{{NamespacedName: client.ObjectKey{Name: name}}}
}

// Requests lists cached objects, and asks for a pass over each that an event concerns. A nil concerned takes all.
func Requests[T client.Object](ctx context.Context, cache client.Reader, list client.ObjectList, concerned func(T) bool, options ...client.ListOption) (requests []ctrl.Request) {
	err := cache.List(ctx, list, append(options, client.UnsafeDisableDeepCopy)...)
	if err == nil {
		err = meta.EachListItem(list, func(item runtime.Object) error {
			if obj := item.(T); concerned == nil || concerned(obj) {
				requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(obj)})
			}
			return nil
		})
	}
	if err != nil && ctx.Err() == nil {
		ctrl.LoggerFrom(ctx).Error(err, "cannot list the objects that an event bears on")
	}
	return requests
}

// Matching returns a function that asks for a pass over each cached object, of the empty list's kind, that an event concerns.
func Matching[T client.Object, E any](cache client.Reader, empty client.ObjectList, concerned func(obj T, event E) bool) func(context.Context, E) []ctrl.Request {
	return func(ctx context.Context, event E) []ctrl.Request {
		return Requests(ctx, cache, empty.DeepCopyObject().(client.ObjectList), func(obj T) bool { return concerned(obj, event) })
	}
}

// Enqueue turns each event about an object into the requests that affected returns.
func Enqueue[O client.Object](affected func(context.Context, O) []ctrl.Request) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, o client.Object) []ctrl.Request { return affected(ctx, o.(O)) })
}

// Updates passes the updates of an object for which changed is true, and all other events.
func Updates[O client.Object](changed func(was, now O) bool) builder.Predicates {
	return builder.WithPredicates(predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool { return changed(e.ObjectOld.(O), e.ObjectNew.(O)) }})
}
