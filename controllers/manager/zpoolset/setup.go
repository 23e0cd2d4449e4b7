// Package zpoolset is the manager's controller that keeps one ZPool on each node of a ZPoolSet.
package zpoolset

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/watch"
	"github.com/zfs-operator/zfs-operator/controllers/manager/internal/pass"
)

// Setup adds the controller to mgr.
func Setup(mgr ctrl.Manager) error {
	r := &reconciler{client: mgr.GetClient()}
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.ZPoolSet{}).
		// By name too, since somebody else's pool may be in the way.
		Watches(&v1alpha1.ZPool{}, r.enqueueSets(func(set string, pool client.Object) bool {
			return pool.GetLabels()[v1alpha1.SetLabel] == set || strings.HasPrefix(pool.GetName(), set+"-")
		})).
		WatchesMetadata(&corev1.Node{}, r.enqueueSets(func(string, client.Object) bool { return true }),
			builder.WithPredicates(predicate.LabelChangedPredicate{})).
		Complete(reconcile.AsReconciler(r.client, pass.Steps[*v1alpha1.ZPoolSet](r.sync)))
}

// enqueueSets enqueues the sets that the object of an event concerns.
func (r *reconciler) enqueueSets(concerns func(set string, obj client.Object) bool) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, obj client.Object) []ctrl.Request {
		return watch.Requests(ctx, r.client, &v1alpha1.ZPoolSetList{}, func(set *v1alpha1.ZPoolSet) bool { return concerns(set.Name, obj) })
	})
}
