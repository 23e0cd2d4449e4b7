// Package selection is the manager's controller for SnapshotPolicies and Replications.
// It tells the agents which Datasets each one selects, and sums up what they report.
package selection

import (
	"context"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/watch"
)

// debounceDelay makes one pass of a burst of changes. There is only one request, since a Dataset's annotation depends on all objects.
const debounceDelay = 500 * time.Millisecond

// Setup adds the controller to mgr.
func Setup(mgr ctrl.Manager) error {
	type queue = workqueue.TypedRateLimitingInterface[ctrl.Request]
	wake := handler.Funcs{
		CreateFunc: func(_ context.Context, _ event.CreateEvent, q queue) { q.AddAfter(ctrl.Request{}, debounceDelay) },
		UpdateFunc: func(_ context.Context, _ event.UpdateEvent, q queue) { q.AddAfter(ctrl.Request{}, debounceDelay) },
		DeleteFunc: func(_ context.Context, _ event.DeleteEvent, q queue) { q.AddAfter(ctrl.Request{}, debounceDelay) },
	}
	datasetChanged := watch.Updates(func(was, now *v1alpha1.Dataset) bool {
		return !maps.Equal(was.Labels, now.Labels) || !maps.Equal(was.Annotations, now.Annotations) ||
			was.Status.ProblemReason() != now.Status.ProblemReason()
	})
	return ctrl.NewControllerManagedBy(mgr).
		Named("selection").
		Watches(&v1alpha1.SnapshotPolicy{}, wake).
		Watches(&v1alpha1.Replication{}, wake).
		Watches(&v1alpha1.Dataset{}, wake, datasetChanged).
		Watches(&corev1.PersistentVolume{}, wake).
		WatchesMetadata(&corev1.PersistentVolumeClaim{}, wake, builder.WithPredicates(predicate.LabelChangedPredicate{})).
		Complete(reconciler{mgr.GetClient()})
}
