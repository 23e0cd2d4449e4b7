// Package pass is the shape that the manager's reconcilers share: their steps return an error,
// and the conditions, the status write and the requeue follow from it here.
package pass

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
)

// Steps is the work of one pass over an object. reconcile.AsReconciler makes a reconciler of it.
type Steps[T client.Object] func(context.Context, T) error

// Reconcile implements reconcile.ObjectReconciler.
func (steps Steps[T]) Reconcile(ctx context.Context, obj T) (ctrl.Result, error) {
	return Finish(steps(ctx, obj), 0)
}

// Finish says when the next pass comes: soon after a race, with backoff after another error, and otherwise after recheck, if set.
func Finish(err error, recheck time.Duration) (ctrl.Result, error) {
	switch {
	case IsRace(err):
		return ctrl.Result{RequeueAfter: time.Second}, nil
	case err != nil:
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: recheck}, nil
}

// IsRace reports whether a write failed only because the cache is behind.
func IsRace(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
}

// SetProblem gives Ready a problem's reason and message, and sets or removes Stalled, in memory.
func SetProblem(obj v1alpha1.Object, ready metav1.ConditionStatus, problem *outcome.Problem) {
	outcome.Set(obj, v1alpha1.Ready, ready, problem.Reason, problem.Message)
	if problem.Stalled {
		outcome.Set(obj, v1alpha1.Stalled, metav1.ConditionTrue, problem.Reason, problem.Message)
	} else {
		outcome.Remove(obj, v1alpha1.Stalled)
	}
}

// UpdateStatus lets change edit an object's status, and writes that if it differs.
func UpdateStatus(ctx context.Context, c client.Client, obj client.Object, change func()) error {
	before := obj.DeepCopyObject()
	change()
	if equality.Semantic.DeepEqual(before, obj) {
		return nil
	}
	return c.Status().Update(ctx, obj)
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
