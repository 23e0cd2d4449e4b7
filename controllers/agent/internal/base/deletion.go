package base

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/node/trash"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// DeletesData reports whether the deletion of an object of this resource is to take its data along.
func (a *Agent) DeletesData(ctx context.Context, obj client.Object, policy v1alpha1.DeletionPolicy, resource string) (bool, error) {
	if !policy.Deletes() {
		return false, nil
	}
	// A stale cache must not outvote a change to Retain, or a finalizer released by hand.
	live := obj.DeepCopyObject().(client.Object)
	if err := a.Live.Get(ctx, client.ObjectKeyFromObject(obj), live); client.IgnoreNotFound(err) != nil {
		return false, err
	} else if err != nil || live.GetResourceVersion() != obj.GetResourceVersion() {
		return false, zfs.ErrChanging
	}
	terminating, err := a.CRDTerminating(ctx, resource)
	return !terminating && err == nil, err
}

// CRDTerminating reports whether one of our CRDs is going. That deletes all its objects, and nobody means the data by it.
func (a *Agent) CRDTerminating(ctx context.Context, resource string) (bool, error) {
	var crd metav1.PartialObjectMetadata
	crd.SetGroupVersionKind(schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"})
	err := a.Live.Get(ctx, client.ObjectKey{Name: resource + "." + v1alpha1.GroupVersion.Group}, &crd)
	return apierrors.IsNotFound(err) || crd.DeletionTimestamp != nil, client.IgnoreNotFound(err)
}

// ClockJumped reports whether the pruning of a pool's snapshots is to wait. After a jump of the clock they are
// held for as long as the pool's trash is, so that a clock which is put right again has cost nothing.
func (a *Agent) ClockJumped(pool *v1alpha1.ZPool) bool {
	record, recordErr := a.Node.PoolRecords.Get(pool.Name)
	now, err := trash.ReadClock()
	if err := errors.Join(recordErr, err); err != nil || record == nil {
		return err != nil
	}
	// The pool's own pass may not have seen the jump yet.
	hold := record.TrashHold.Advance(now, pool.Retention())
	return hold.Jumped && now.Now.Before(hold.Until(pool.Retention()))
}
