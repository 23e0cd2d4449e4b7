package routing

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/manager/internal/pass"
)

type reconciler struct {
	client client.Client
	// apiReader reads past the cache.
	apiReader client.Reader
	leases    *leaseTracker
}

func (r *reconciler) Reconcile(ctx context.Context, req request) (ctrl.Result, error) {
	return pass.Finish(r.route(ctx, req), 0)
}

// route labels an object for its node's agent, and writes its status if no agent can.
func (r *reconciler) route(ctx context.Context, req request) error {
	obj := req.kind.object()
	if err := r.client.Get(ctx, client.ObjectKey{Name: req.name}, obj); err != nil {
		return client.IgnoreNotFound(err)
	}
	if task, ok := obj.(*v1alpha1.ZTask); ok && task.Finished() {
		// Its result stands, whatever becomes of its pool or node.
		return nil
	}
	p, err := locate(ctx, r.client, obj)
	if err != nil {
		return fmt.Errorf("find the object's node: %w", err)
	}
	if nodeLabel(obj) != p.label {
		// The version keeps a stale pass from routing a newer object of the same name.
		patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q,"labels":{%q:%q}}}`, obj.GetResourceVersion(), v1alpha1.NodeLabel, p.label)
		if err := r.client.Patch(ctx, obj, client.RawPatch(types.MergePatchType, patch)); err != nil {
			return fmt.Errorf("label the object for its node: %w", err)
		}
	}
	return r.writeStatus(ctx, req.kind, obj, p)
}

func (r *reconciler) writeStatus(ctx context.Context, k *kind, obj v1alpha1.Object, p destination) error {
	agent := r.leases.liveness(p.label)
	problem := diagnose(obj, p, agent, r.leases.namespace)
	if problem == nil {
		return nil
	}
	before := obj.Common().DeepCopy()
	setConditions(obj, k, problem)
	if equality.Semantic.DeepEqual(before, obj.Common()) {
		return nil
	}
	if problem != p.missingParent {
		if err := r.leases.refresh(ctx, r.apiReader, p.label); err != nil || r.leases.liveness(p.label) == alive {
			return err
		}
	}
	if err := r.client.Status().Update(ctx, obj); err != nil {
		return fmt.Errorf("write the status: %w", err)
	}
	ctrl.LoggerFrom(ctx).Info("no agent can report on the object", "reason", problem.Reason)
	return nil
}
