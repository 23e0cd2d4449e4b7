// Package pass is the shape that the manager's reconcilers share: their steps return an error,
// and the conditions, the status write and the requeue follow from it here.
package pass

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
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

// UpdateStatus lets change edit an object's status, and writes that if it differs.
func UpdateStatus(ctx context.Context, c client.Client, obj client.Object, change func()) error {
	before := obj.DeepCopyObject()
	change()
	if equality.Semantic.DeepEqual(before, obj) {
		return nil
	}
	return c.Status().Update(ctx, obj)
}
