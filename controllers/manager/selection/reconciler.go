package selection

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/csi/attach"
)

// lagRecheck is how often a lag is worked out again. That reads only the cache.
const lagRecheck = time.Minute

type reconciler struct{ client client.Client }

func (r reconciler) Reconcile(ctx context.Context, _ ctrl.Request) (result ctrl.Result, _ error) {
	var (
		policies     v1alpha1.SnapshotPolicyList
		replications v1alpha1.ReplicationList
		datasets     v1alpha1.DatasetList
		selectors    []v1alpha1.Selecting
	)
	err := errors.Join(r.client.List(ctx, &policies), r.client.List(ctx, &replications), r.client.List(ctx, &datasets, client.UnsafeDisableDeepCopy))
	if err != nil {
		return result, err
	}
	for i := range policies.Items {
		selectors = append(selectors, &policies.Items[i])
	}
	for i := range replications.Items {
		selectors, result.RequeueAfter = append(selectors, &replications.Items[i]), lagRecheck
	}
	claims, err := r.claims(ctx, selectors)
	if err != nil {
		return result, err
	}
	entries := map[string][]string{}
	for _, obj := range selectors {
		selected, problem := choose(obj, datasets.Items, claims)
		_, entry := obj.Selects()
		for _, d := range selected {
			entries[d.Name] = append(entries[d.Name], entry)
		}
		err = errors.Join(err, r.report(ctx, obj, selected, problem))
	}
	for i := range datasets.Items {
		err = errors.Join(err, r.annotate(ctx, &datasets.Items[i], entries[datasets.Items[i].Name]))
	}
	if err != nil {
		return ctrl.Result{}, err
	}
	return result, nil
}

// claims returns the claims that are bound to each Dataset, if any of the objects asks for claims.
func (r reconciler) claims(ctx context.Context, selectors []v1alpha1.Selecting) (map[string][]*metav1.ObjectMeta, error) {
	if !slices.ContainsFunc(selectors, func(obj v1alpha1.Selecting) bool {
		selection, _ := obj.Selects()
		return selection.Claims != nil
	}) {
		return nil, nil
	}
	var volumes corev1.PersistentVolumeList
	all := claimsMetadata()
	if err := errors.Join(r.client.List(ctx, &volumes, client.UnsafeDisableDeepCopy), r.client.List(ctx, all, client.UnsafeDisableDeepCopy)); err != nil {
		return nil, err
	}
	byUID := map[types.UID]*metav1.ObjectMeta{}
	for i := range all.Items {
		byUID[all.Items[i].UID] = &all.Items[i].ObjectMeta
	}
	bound := map[string][]*metav1.ObjectMeta{}
	for i := range volumes.Items {
		if pv := volumes.Items[i].Spec; pv.CSI != nil && pv.CSI.Driver == attach.Driver && pv.ClaimRef != nil && byUID[pv.ClaimRef.UID] != nil {
			bound[pv.CSI.VolumeHandle] = append(bound[pv.CSI.VolumeHandle], byUID[pv.ClaimRef.UID])
		}
	}
	return bound, nil
}

// choose returns an object's Datasets by name. After a bad edit those are the ones that it had, so that a typo stops no snapshot.
func choose(obj v1alpha1.Selecting, datasets []v1alpha1.Dataset, claims map[string][]*metav1.ObjectMeta) (selected []*v1alpha1.Dataset, problem *outcome.Problem) {
	selection, _ := obj.Selects()
	wanted := cmp.Or(selection.Claims, &v1alpha1.ClaimSelector{})
	byLabel, datasetsErr := metav1.LabelSelectorAsSelector(selection.Datasets)
	byClaimLabel, claimsErr := metav1.LabelSelectorAsSelector(cmp.Or(wanted.Selector, &metav1.LabelSelector{}))
	matches := func(d *v1alpha1.Dataset) bool {
		return byLabel.Matches(labels.Set(d.Labels)) || selection.Claims != nil && slices.ContainsFunc(claims[d.Name], func(claim *metav1.ObjectMeta) bool {
			return (len(wanted.Namespaces) == 0 || slices.Contains(wanted.Namespaces, claim.Namespace)) && byClaimLabel.Matches(labels.Set(claim.Labels))
		})
	}
	if err := cmp.Or(datasetsErr, claimsErr); err != nil {
		problem = outcome.Stall(v1alpha1.ReasonInvalidSelector, "correct its selector: "+err.Error())
		matches = func(d *v1alpha1.Dataset) bool { return d.IsSelectedBy(obj) }
	}
	for i := range datasets {
		if matches(&datasets[i]) {
			selected = append(selected, &datasets[i])
		}
	}
	slices.SortFunc(selected, func(a, b *v1alpha1.Dataset) int { return strings.Compare(a.Name, b.Name) })
	return selected, problem
}

func (r reconciler) annotate(ctx context.Context, cached *v1alpha1.Dataset, entries []string) error {
	slices.Sort(entries)
	value := strings.Join(entries, ",")
	if cached.Annotations[v1alpha1.SelectedByAnnotation] == value {
		return nil
	}
	d := cached.DeepCopy()
	if metav1.SetMetaDataAnnotation(&d.ObjectMeta, v1alpha1.SelectedByAnnotation, value); value == "" {
		delete(d.Annotations, v1alpha1.SelectedByAnnotation)
	}
	return client.IgnoreNotFound(r.client.Patch(ctx, d, client.MergeFrom(cached)))
}

func (r reconciler) report(ctx context.Context, obj v1alpha1.Selecting, selected []*v1alpha1.Dataset, problem *outcome.Problem) error {
	before := obj.DeepCopyObject()
	switch o := obj.(type) {
	case *v1alpha1.SnapshotPolicy:
		problem = cmp.Or(problem, sumUpPolicy(o, selected))
	case *v1alpha1.Replication:
		problem = cmp.Or(problem, sumUpReplication(o, selected, time.Now()))
	}
	if conclude(obj, selected, problem); equality.Semantic.DeepEqual(before, obj) {
		return nil
	}
	// After a conflict, the write that won causes the next pass.
	if err := r.client.Status().Update(ctx, obj); !apierrors.IsConflict(err) {
		return client.IgnoreNotFound(err)
	}
	return nil
}
