// Package zpoolset is the manager's controller that keeps one ZPool on each node of a ZPoolSet.
package zpoolset

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/watch"
	"github.com/zfs-operator/zfs-operator/controllers/manager/internal/pass"
)

// Setup adds the controller to mgr.
func Setup(mgr ctrl.Manager) error {
	r := &reconciler{client: mgr.GetClient()}
	all := watch.Matching(r.client, &v1alpha1.ZPoolSetList{}, func(_, _ client.Object) bool { return true })
	ofPool := watch.Matching(r.client, &v1alpha1.ZPoolSetList{}, func(set *v1alpha1.ZPoolSet, pool *v1alpha1.ZPool) bool {
		// By name too, since somebody else's pool may be in the way.
		return pool.Labels[v1alpha1.SetLabel] == set.Name || strings.HasPrefix(pool.Name, set.Name+"-")
	})
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.ZPoolSet{}).
		Watches(&v1alpha1.ZPool{}, watch.Enqueue(ofPool)).
		WatchesMetadata(&corev1.Node{}, watch.Enqueue(all), builder.WithPredicates(predicate.LabelChangedPredicate{})).
		Complete(reconcile.AsReconciler(r.client, pass.Steps[*v1alpha1.ZPoolSet](r.sync)))
}
