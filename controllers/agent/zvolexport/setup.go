package zvolexport

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/internal/watch"
	"github.com/zfs-operator/zfs-operator/internal/csi/attach"
)

// byDataset indexes the cached exports.
const byDataset = "dataset"

// Setup adds the reconciler to the agent's manager.
func Setup(ctx context.Context, mgr ctrl.Manager, a *base.Agent) error {
	err := mgr.GetFieldIndexer().IndexField(ctx, &v1alpha1.ZVolExport{}, byDataset, func(o client.Object) []string {
		return []string{datasetOf(o)}
	})
	if err != nil {
		return err
	}
	exports := func(ctx context.Context, match func(*v1alpha1.ZVolExport) bool, options ...client.ListOption) []ctrl.Request {
		return watch.Requests(ctx, a.Client, &v1alpha1.ZVolExportList{}, match, options...)
	}
	exportsOfDataset := watch.Enqueue(func(ctx context.Context, o client.Object) []ctrl.Request {
		return exports(ctx, nil, client.MatchingFields{byDataset: datasetOf(o)})
	})
	err = a.Register(base.Controller{Name: "zvolexport", Reconciler: reconciler{a}}, ctrl.NewControllerManagedBy(mgr).
		// An export that waits for its rival gets a pass too.
		Watches(&v1alpha1.ZVolExport{}, exportsOfDataset).
		Watches(&v1alpha1.Dataset{}, exportsOfDataset).
		// A direct mount's attachment counts too: the zvol cannot be served until that has gone.
		Watches(&storagev1.VolumeAttachment{}, exportsOfDataset).
		Watches(&corev1.Secret{}, watch.Enqueue(func(ctx context.Context, o client.Object) []ctrl.Request {
			return exports(ctx, func(e *v1alpha1.ZVolExport) bool { return e.Spec.Auth != nil && e.Spec.Auth.SecretName == o.GetName() })
		})).
		Watches(&v1alpha1.ZNode{}, watch.Enqueue(func(ctx context.Context, _ client.Object) []ctrl.Request {
			return exports(ctx, nil)
		}), base.AddressesChanged))
	dataset := watch.Enqueue(func(_ context.Context, o client.Object) []ctrl.Request { return watch.Request(datasetOf(o)) })
	unexported := base.Controller{Name: "unexported", Reconciler: reconcile.Func(reconciler{a}.reconcileUnexported)}
	return errors.Join(err, a.Register(unexported, ctrl.NewControllerManagedBy(mgr).
		Watches(&v1alpha1.ZVolExport{}, dataset).
		Watches(&storagev1.VolumeAttachment{}, dataset)))
}

// datasetOf returns the name of the Dataset that an object is about, or "".
func datasetOf(o client.Object) string {
	switch o := o.(type) {
	case *v1alpha1.ZVolExport:
		return o.Spec.Dataset
	case *storagev1.VolumeAttachment:
		grant, _ := attach.GrantOf(o)
		return grant.Dataset
	}
	return o.GetName()
}
