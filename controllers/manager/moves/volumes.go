package moves

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/edit"
	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/csi/attach"
)

// replacement is the value of attach.ReplacingAnnotation. A node affinity cannot be edited, so a PersistentVolume is made anew.
type replacement struct {
	// Pool is the one that the new PersistentVolumes name, and Time when they were made.
	Pool string      `json:"pool"`
	Time metav1.Time `json:"time"`
	// Names are theirs.
	Names []string `json:"names"`
	// Pending are those that have yet to be made, each with the UID of the one that it replaces.
	Pending []corev1.PersistentVolume `json:"pending,omitempty"`
}

func replacementOf(d *v1alpha1.Dataset) (job replacement, _ error) {
	if text := d.Annotations[attach.ReplacingAnnotation]; text != "" {
		if err := json.Unmarshal([]byte(text), &job); err != nil {
			return job, fmt.Errorf("read the annotation %s: %w", attach.ReplacingAnnotation, err)
		}
	}
	return job, nil
}

func (r *reconciler) save(ctx context.Context, d *v1alpha1.Dataset, job replacement) error {
	text, err := json.Marshal(job)
	if err != nil {
		return err
	}
	return edit.Object(ctx, r.client, d, func() { metav1.SetMetaDataAnnotation(&d.ObjectMeta, attach.ReplacingAnnotation, string(text)) })
}

// poolForPods is the pool on whose node new pods are to run.
func poolForPods(d *v1alpha1.Dataset) string {
	if d.Status.Move.HoldsAttachments() {
		return d.Status.Move.Pool
	}
	return d.CurrentPool()
}

// repoint makes a node affinity that names a pool which the data is leaving or has left name poolForPods, and reports whether it did.
// last is the pool that it was last made to name. One that names some other pool is the user's own choice.
func repoint(pv *corev1.PersistentVolume, d *v1alpha1.Dataset, last string) bool {
	if pv.Spec.NodeAffinity == nil || pv.Spec.NodeAffinity.Required == nil {
		return false
	}
	former := []string{attach.PoolTopologyKey(d.CurrentPool()), attach.PoolTopologyKey(last)}
	if d.Status.LastMove != nil {
		former = append(former, attach.PoolTopologyKey(d.Status.LastMove.From))
	}
	wanted := attach.PoolTopologyKey(poolForPods(d))
	var outdated []*string
	for _, term := range pv.Spec.NodeAffinity.Required.NodeSelectorTerms {
		for i, e := range term.MatchExpressions {
			switch {
			case e.Operator != corev1.NodeSelectorOpIn && e.Operator != corev1.NodeSelectorOpExists:
			case e.Key == wanted:
				return false
			case slices.Contains(former, e.Key):
				outdated = append(outdated, &term.MatchExpressions[i].Key)
			}
		}
	}
	for _, key := range outdated {
		*key = wanted
	}
	return len(outdated) > 0
}

// placeVolumes makes a Dataset's PersistentVolumes name poolForPods, and reports whether pods can now be scheduled by them.
// It may read d afresh.
func (r *reconciler) placeVolumes(ctx context.Context, d *v1alpha1.Dataset) (placed bool, _ error) {
	cached, err := r.volumesOf(ctx, d.Name)
	if err != nil {
		return false, err
	}
	// During a hold, the cache may show neither the annotation nor the volume that is being replaced.
	if !d.Status.Move.HoldsAttachments() && d.Annotations[attach.ReplacingAnnotation] == "" &&
		!slices.ContainsFunc(cached, func(pv corev1.PersistentVolume) bool { return repoint(pv.DeepCopy(), d, "") }) {
		return true, nil
	}
	var live v1alpha1.Dataset
	if err := r.apiReader.Get(ctx, client.ObjectKeyFromObject(d), &live); err != nil {
		return false, err
	}
	*d = live
	job, err := replacementOf(d)
	if err != nil {
		return false, err
	}
	if len(job.Pending) == 0 {
		if err := r.plan(ctx, d, &job, cached); err != nil {
			return false, err
		}
	}
	if len(job.Pending) > 0 {
		return false, r.replaceAll(ctx, d, job)
	}
	if job.Pool == "" {
		return true, nil
	}
	return r.settle(ctx, d, job)
}

// plan puts on record the PersistentVolumes that must be replaced, if there are any.
func (r *reconciler) plan(ctx context.Context, d *v1alpha1.Dataset, job *replacement, cached []corev1.PersistentVolume) error {
	names := slices.Clone(job.Names)
	for _, pv := range cached {
		if repoint(&pv, d, job.Pool) && !slices.Contains(names, pv.Name) {
			names = append(names, pv.Name)
		}
	}
	for _, name := range names {
		var pv corev1.PersistentVolume
		if err := r.apiReader.Get(ctx, client.ObjectKey{Name: name}, &pv); client.IgnoreNotFound(err) != nil {
			return err
		}
		if handle, _ := attach.VolumeHandle(&pv.Spec); handle == d.Name && !isBeingReclaimed(&pv) && repoint(&pv, d, job.Pool) {
			job.Pending = append(job.Pending, corev1.PersistentVolume{Spec: pv.Spec, ObjectMeta: metav1.ObjectMeta{
				Name: pv.Name, UID: pv.UID, Labels: pv.Labels, Annotations: pv.Annotations, Finalizers: pv.Finalizers, OwnerReferences: pv.OwnerReferences,
			}})
		}
	}
	if len(job.Pending) == 0 || d.DeletionTimestamp != nil {
		job.Pending = nil
		return nil
	}
	// An admission rule that is younger than a PersistentVolume could refuse its successor, once it is gone.
	for _, pv := range job.Pending {
		if err := r.client.Create(ctx, pv.DeepCopy(), client.DryRunAll); client.IgnoreAlreadyExists(err) != nil {
			return fmt.Errorf("PersistentVolume %s could not be made anew: %w", pv.Name, err)
		}
	}
	job.Pool, job.Names = poolForPods(d), names
	return r.save(ctx, d, *job)
}

// isBeingReclaimed reports whether a PersistentVolume is on its way out, and no pod will use it again.
func isBeingReclaimed(pv *corev1.PersistentVolume) bool {
	return pv.DeletionTimestamp != nil && pv.Status.Phase != corev1.VolumeBound ||
		pv.Status.Phase == corev1.VolumeReleased && pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete
}

func (r *reconciler) replaceAll(ctx context.Context, d *v1alpha1.Dataset, job replacement) error {
	for _, pv := range job.Pending {
		if err := r.replace(ctx, pv); err != nil {
			return fmt.Errorf("replace PersistentVolume %s: %w", pv.Name, err)
		}
		ctrl.LoggerFrom(ctx).Info("replaced", "persistentVolume", pv.Name, "pool", job.Pool)
	}
	job.Pending, job.Time = nil, metav1.Now()
	return r.save(ctx, d, job)
}

// replace puts pv in the place of the PersistentVolume that has its UID. It can be repeated after any step.
func (r *reconciler) replace(ctx context.Context, pv corev1.PersistentVolume) error {
	old := &corev1.PersistentVolume{}
	switch err := r.apiReader.Get(ctx, client.ObjectKey{Name: pv.Name}, old); {
	case apierrors.IsNotFound(err):
	case err != nil || old.UID != pv.UID:
		return err
	default:
		// It may have grown since it was put on record.
		pv.Spec.Capacity = old.Spec.Capacity.DeepCopy()
		if err := edit.RemoveVolume(ctx, r.client, old); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	pv.UID = ""
	return r.client.Create(ctx, &pv)
}

// settle waits until the claims have their new PersistentVolumes, ends the pods that were scheduled by the old ones, and then drops the record.
func (r *reconciler) settle(ctx context.Context, d *v1alpha1.Dataset, job replacement) (placed bool, _ error) {
	age := time.Since(job.Time.Time)
	for _, name := range job.Names {
		var pv corev1.PersistentVolume
		if err := r.apiReader.Get(ctx, client.ObjectKey{Name: name}, &pv); client.IgnoreNotFound(err) != nil {
			return false, err
		}
		if bound, err := r.isRebound(ctx, &pv); err != nil || !bound && age < r.timing.bind {
			return false, err
		}
		// A pod that is tied to its node comes back there, so this does not go on throughout a hold.
		if age >= r.timing.schedule && d.Status.Move.HoldsAttachments() {
			continue
		}
		if err := r.endStranded(ctx, &pv, d.Status.Move.HoldsAttachments()); err != nil {
			return false, err
		}
	}
	// Until the commit, the record tells a cancel which pool to take back.
	if age < r.timing.schedule || d.Status.Move.HoldsAttachments() {
		return true, nil
	}
	return true, edit.Object(ctx, r.client, d, func() { delete(d.Annotations, attach.ReplacingAnnotation) })
}

// isRebound reports whether Kubernetes has taken up a new PersistentVolume. While its claim is Lost, no pod is scheduled or detached.
func (r *reconciler) isRebound(ctx context.Context, pv *corev1.PersistentVolume) (bool, error) {
	ref := pv.Spec.ClaimRef
	if ref == nil || pv.Status.Phase == corev1.VolumePending {
		return ref == nil, nil
	}
	var claim corev1.PersistentVolumeClaim
	err := r.apiReader.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, &claim)
	return claim.Status.Phase != corev1.ClaimLost, client.IgnoreNotFound(err)
}

// endStranded deletes the pods that wait for a PersistentVolume on a node which it excludes. They run nothing, so no budget counts.
// After its node's reboot such a pod is Running. During a hold that one is left to the stop, since it may still have the volume.
func (r *reconciler) endStranded(ctx context.Context, pv *corev1.PersistentVolume, holding bool) error {
	var only []client.ListOption
	if holding {
		only = append(only, client.MatchingFields{"status.phase": string(corev1.PodPending)})
	}
	pods, err := r.podsOf(ctx, pv, only...)
	for _, pod := range pods {
		if pod.Spec.NodeName == "" || pod.Status.Phase != corev1.PodPending && runsAContainer(&pod) {
			continue
		}
		var node corev1.Node
		if getErr := r.apiReader.Get(ctx, client.ObjectKey{Name: pod.Spec.NodeName}, &node); getErr != nil {
			err = errors.Join(err, client.IgnoreNotFound(getErr))
		} else if volumehelpers.CheckNodeAffinity(pv, node.Labels) != nil {
			err = errors.Join(err, r.deletePods(ctx, []corev1.Pod{pod}, abortGrace))
		}
	}
	return err
}

func runsAContainer(pod *corev1.Pod) bool {
	return slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses), func(c corev1.ContainerStatus) bool {
		return c.State.Running != nil
	})
}
