// Package zpoolset is the manager's controller that keeps one ZPool on each node of a ZPoolSet.
package zpoolset

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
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

type reconciler struct{ client client.Client }

// member is a pool that the set has or wants.
type member struct {
	name, node string
	// pool is nil while the set has none on the node.
	pool *v1alpha1.ZPool
	// unmatched says that the pool's node does not match.
	unmatched bool
	// err is why the pool is not as the template says.
	err error
}

// sync gives each matching node its pool, and sums the pools up in the set's status.
func (r *reconciler) sync(ctx context.Context, set *v1alpha1.ZPoolSet) error {
	if set.DeletionTimestamp != nil {
		return nil
	}
	members, err := r.members(ctx, set)
	if invalid := outcome.AsProblem(err); invalid != nil {
		return pass.UpdateStatus(ctx, r.client, set, func() { setInvalid(set, invalid) })
	} else if err != nil {
		return err
	}
	var transient error
	for i := range members {
		m := &members[i]
		if !m.unmatched && m.err == nil {
			m.err = r.createOrPatchPool(ctx, set, m)
		}
		if outcome.AsProblem(m.err) == nil {
			transient = errors.Join(transient, m.err)
		}
	}
	return errors.Join(transient, pass.UpdateStatus(ctx, r.client, set, func() { setStatus(set, members) }))
}

// members lists the set's pools, and one to make for each matching node that has none.
// A pool counts for the node that it names, which differs from its own name once its disks have moved.
func (r *reconciler) members(ctx context.Context, set *v1alpha1.ZPoolSet) ([]member, error) {
	nodes, err := r.matchingNodes(ctx, set)
	if err != nil {
		return nil, err
	}
	var pools v1alpha1.ZPoolList
	if err := r.client.List(ctx, &pools, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	var members []member
	taken, served := map[string]bool{}, map[string]bool{}
	for i := range pools.Items {
		pool := &pools.Items[i]
		taken[pool.Name] = true
		if node := pool.Spec.NodeName; pool.Labels[v1alpha1.SetLabel] == set.Name {
			members = append(members, member{name: pool.Name, node: node, pool: pool, unmatched: !nodes[node]})
			served[node] = true
		}
	}
	for node := range nodes {
		if served[node] {
			continue
		}
		m := member{name: poolName(set.Name, node), node: node}
		if taken[m.name] {
			m.err = outcome.Stall(v1alpha1.ReasonConflict, fmt.Sprintf(
				"the name is taken by a ZPool that is not this set's pool on %s: label that node's pool %s=%s to hand it over, or keep the node out of nodeSelector",
				node, v1alpha1.SetLabel, set.Name))
		}
		members = append(members, m)
	}
	slices.SortFunc(members, func(a, b member) int { return strings.Compare(a.name+" "+a.node, b.name+" "+b.node) })
	return members, nil
}

func (r *reconciler) matchingNodes(ctx context.Context, set *v1alpha1.ZPoolSet) (map[string]bool, error) {
	selector, err := metav1.LabelSelectorAsSelector(&set.Spec.NodeSelector)
	if err != nil {
		return nil, outcome.Stall(v1alpha1.ReasonInvalidSet, fmt.Sprintf(
			"correct nodeSelector, whose operators are In, NotIn, Exists and DoesNotExist: %v", err))
	}
	var nodes metav1.PartialObjectMetadataList
	nodes.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("NodeList"))
	if err := r.client.List(ctx, &nodes, client.MatchingLabelsSelector{Selector: selector}); err != nil {
		return nil, err
	}
	names := map[string]bool{}
	for _, node := range nodes.Items {
		names[node.Name] = true
	}
	return names, nil
}

// createOrPatchPool makes the member's pool, or brings it in line with the template.
func (r *reconciler) createOrPatchPool(ctx context.Context, set *v1alpha1.ZPoolSet, m *member) error {
	want := &v1alpha1.ZPool{ObjectMeta: metav1.ObjectMeta{Name: m.name}, Spec: v1alpha1.ZPoolSpec{NodeName: m.node}}
	if m.pool != nil {
		want = m.pool.DeepCopy()
	}
	applyTemplate(want, set)
	var err error
	switch {
	case equality.Semantic.DeepEqual(want, m.pool) || want.DeletionTimestamp != nil || v1alpha1.IsPaused(want):
		return nil
	case v1alpha1.IsPaused(set):
		return outcome.Paused("the set has yet to make or change it")
	case m.pool == nil:
		err = r.client.Create(ctx, want)
	default:
		// The version keeps a stale pass off a pool that has left the set.
		err = r.client.Patch(ctx, want, client.MergeFromWithOptions(m.pool, client.MergeFromWithOptimisticLock{}))
	}
	if apierrors.IsInvalid(err) {
		return outcome.Stall(v1alpha1.ReasonInvalidSet, "correct the template: "+err.Error())
	} else if err != nil {
		return err
	}
	ctrl.LoggerFrom(ctx).Info("applied the template", "zpool", m.name, "node", m.node)
	m.pool = want
	return nil
}
