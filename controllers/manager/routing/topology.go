package routing

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/csi/attach"
)

// topology keeps each pool's label on its Node, and on no other.
type topology struct{ client client.Client }

func setupTopology(mgr ctrl.Manager) error {
	t := &topology{client: mgr.GetClient()}
	return ctrl.NewControllerManagedBy(mgr).
		Named("topology").
		For(&v1alpha1.ZPool{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(nodeMetadata(), handler.EnqueueRequestsFromMapFunc(t.poolsOf), builder.WithPredicates(predicate.LabelChangedPredicate{})).
		Complete(t)
}

// poolsOf returns the pools whose label a node has, or should have.
func (t *topology) poolsOf(ctx context.Context, node client.Object) []ctrl.Request {
	var list v1alpha1.ZPoolList
	if err := t.client.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "cannot list the pools of a node", "node", node.GetName())
	}
	var requests []ctrl.Request
	for i := range list.Items {
		pool := &list.Items[i]
		if _, labelled := node.GetLabels()[attach.PoolTopologyKey(pool.Name)]; labelled || pool.Spec.NodeName == node.GetName() {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(pool)})
		}
	}
	return requests
}

func (t *topology) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var pool v1alpha1.ZPool
	if err := t.client.Get(ctx, req.NamespacedName, &pool); err != nil {
		// The label stays: deleting a ZPool leaves the pool and its volumes where they are.
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	var nodes metav1.PartialObjectMetadataList
	nodes.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("NodeList"))
	if err := t.client.List(ctx, &nodes); err != nil {
		return ctrl.Result{}, err
	}
	key := attach.PoolTopologyKey(pool.Name)
	for _, node := range nodes.Items {
		var err error
		switch value, labelled := node.Labels[key]; {
		case node.Name == pool.Spec.NodeName && value != "true":
			err = t.label(ctx, node.Name, key, `"true"`)
		case node.Name != pool.Spec.NodeName && labelled:
			err = t.label(ctx, node.Name, key, "null")
		}
		if err != nil {
			return ctrl.Result{}, fmt.Errorf("label Node %s: %w", node.Name, err)
		}
	}
	return ctrl.Result{}, nil
}

func (t *topology) label(ctx context.Context, name, key, jsonValue string) error {
	node := nodeMetadata()
	node.Name = name
	patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:%s}}}`, key, jsonValue)
	return client.IgnoreNotFound(t.client.Patch(ctx, node, client.RawPatch(types.MergePatchType, patch)))
}
