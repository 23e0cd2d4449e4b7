package controller

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/zfs-operator/zfs-operator/api/edit"
	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

// unboundAnnotation is on a new volume, and on the snapshot that a clone starts from, until a PersistentVolume has it.
// Its value is the claim, as NAMESPACE/NAME/UID. Kubernetes forgets such a volume if its claim goes first.
const unboundAnnotation = "zfs-operator.io/unbound"

// unboundRecheck is how often the claim of an unbound volume is looked for.
const unboundRecheck = 15 * time.Second

// setupBindings adds the controller that keeps volumes in step with their claims. Its requests name Datasets.
func (s *service) setupBindings(ctx context.Context, mgr manager.Manager) error {
	if err := addIndexes(ctx, mgr.GetFieldIndexer()); err != nil {
		return err
	}
	each := func(names func(client.Object) []string) handler.EventHandler {
		return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) (requests []ctrl.Request) {
			for _, name := range slices.DeleteFunc(names(o), func(name string) bool { return name == "" }) {
				requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKey{Name: name}})
			}
			return requests
		})
	}
	return ctrl.NewControllerManagedBy(mgr).
		Named("binding").
		For(&v1alpha1.Dataset{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&corev1.PersistentVolume{}, each(handleOf)).
		Watches(&v1alpha1.DatasetSnapshot{}, each(func(o client.Object) []string { return []string{o.GetAnnotations()[forCloneAnnotation]} })).
		Complete(reconcile.Func(s.reconcileBinding))
}

// reconcileBinding records which claim a Dataset is bound to, or deletes a volume whose claim went before it was ever bound.
func (s *service) reconcileBinding(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	d, err := getOrNil[v1alpha1.Dataset](ctx, s.client, req.Name)
	if err != nil || (d != nil && (d.Spec.Claim == nil || d.DeletionTimestamp != nil)) {
		return ctrl.Result{}, err
	}
	var volumes corev1.PersistentVolumeList
	if err := s.client.List(ctx, &volumes, client.MatchingFields{byHandle: req.Name}); err != nil {
		return ctrl.Result{}, err
	}
	if d != nil && len(volumes.Items) > 0 {
		if err := edit.Object(ctx, s.client, d, func() { recordBoundClaim(d, volumes.Items) }); err != nil {
			return ctrl.Result{}, client.IgnoreNotFound(err)
		}
		return s.finishAbandonedModification(ctx, d)
	}
	var unbound client.Object = d
	if d == nil {
		snapshot, err := getOrNil[v1alpha1.DatasetSnapshot](ctx, s.client, cloneSnapshotName(req.Name))
		if unbound = snapshot; snapshot == nil {
			return ctrl.Result{}, err
		}
	}
	claim := strings.Split(unbound.GetAnnotations()[unboundAnnotation], "/")
	if len(claim) != 3 || unbound.GetDeletionTimestamp() != nil {
		return ctrl.Result{}, nil
	}
	// Most are bound long before that.
	if time.Since(unbound.GetCreationTimestamp().Time) < unboundRecheck {
		return ctrl.Result{RequeueAfter: unboundRecheck}, nil
	}
	return ctrl.Result{RequeueAfter: unboundRecheck}, s.deleteIfNeverBound(ctx, req.Name, v1alpha1.Claim{Namespace: claim[0], Name: claim[1]}, types.UID(claim[2]))
}

// recordBoundClaim names in the Dataset, and so on the disks, the claim that has the volume now.
func recordBoundClaim(d *v1alpha1.Dataset, volumes []corev1.PersistentVolume) {
	claim := d.Spec.Claim
	delete(d.Annotations, unboundAnnotation)
	bound := slices.DeleteFunc(volumes, func(pv corev1.PersistentVolume) bool {
		return pv.Status.Phase != corev1.VolumeBound || pv.Spec.ClaimRef == nil
	})
	onRecord := func(pv corev1.PersistentVolume) bool {
		return pv.Spec.ClaimRef.Namespace == claim.Namespace && pv.Spec.ClaimRef.Name == claim.Name
	}
	// Of several claims that share it, the one on record stays.
	if len(bound) > 0 && !slices.ContainsFunc(bound, onRecord) {
		pv := slices.MinFunc(bound, func(a, b corev1.PersistentVolume) int { return strings.Compare(a.Name, b.Name) })
		claim.Namespace, claim.Name, claim.VolumeName, claim.StorageClass = pv.Spec.ClaimRef.Namespace, pv.Spec.ClaimRef.Name, pv.Name, pv.Spec.StorageClassName
	}
}

// deleteIfNeverBound deletes a volume that has never had a PersistentVolume, once the claim that it was made for is gone.
func (s *service) deleteIfNeverBound(ctx context.Context, id string, claim v1alpha1.Claim, uid types.UID) error {
	if pvc, err := s.readClaim(ctx, claim); err != nil || (pvc.UID == uid && pvc.Spec.VolumeName == "") {
		return err
	}
	// A call that is at work on it may yet answer with the volume.
	unlock, err := s.volumeLocks.TryLock(id)
	if err != nil {
		return nil
	}
	defer unlock()
	if volumes, err := s.persistentVolumesOf(ctx, id); err != nil || len(volumes) > 0 {
		return err
	}
	d, err := getOrNil[v1alpha1.Dataset](ctx, s.apiReader, id)
	if err != nil || (d != nil && d.Annotations[unboundAnnotation] == "") {
		return err
	}
	if err := s.deleteCloneSnapshot(ctx, id); err != nil || d == nil {
		return err
	}
	// Nothing is waited for: the agent finishes both.
	if _, err := s.deleteExport(ctx, id); err != nil {
		return err
	}
	return s.deleteWithData(ctx, d)
}
