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
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/watch"
	"github.com/zfs-operator/zfs-operator/controllers/manager/internal/pass"
	"github.com/zfs-operator/zfs-operator/internal/csi/attach"
)

// topology keeps each pool's label on its Node, and on no other.
type topology struct{ client client.Client }

func setupTopology(mgr ctrl.Manager) error {
	t := &topology{client: mgr.GetClient()}
	// Those whose label a node has, or should have.
	poolsOfNode := watch.Matching(t.client, &v1alpha1.ZPoolList{}, func(pool *v1alpha1.ZPool, node client.Object) bool {
		_, labelled := node.GetLabels()[attach.PoolTopologyKey(pool.Name)]
		return labelled || pool.Spec.NodeName == node.GetName()
	})
	return ctrl.NewControllerManagedBy(mgr).
		Named("topology").
		For(&v1alpha1.ZPool{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(nodeMetadata(), watch.Enqueue(poolsOfNode), builder.WithPredicates(predicate.LabelChangedPredicate{})).
		Complete(reconcile.AsReconciler(t.client, pass.Steps[*v1alpha1.ZPool](t.sync)))
}

// sync moves a pool's label to its Node. A deleted ZPool's label stays, as its pool and volumes do.
func (t *topology) sync(ctx context.Context, pool *v1alpha1.ZPool) error {
	var nodes metav1.PartialObjectMetadataList
	nodes.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("NodeList"))
	if err := t.client.List(ctx, &nodes); err != nil {
		return err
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
			return fmt.Errorf("label Node %s: %w", node.Name, err)
		}
	}
	return nil
}

func (t *topology) label(ctx context.Context, name, key, jsonValue string) error {
	node := nodeMetadata()
	node.Name = name
	patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:%s}}}`, key, jsonValue)
	return client.IgnoreNotFound(t.client.Patch(ctx, node, client.RawPatch(types.MergePatchType, patch)))
}
