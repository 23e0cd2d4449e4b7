package moves

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/zfs-operator/zfs-operator/api/edit"
	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/csi/attach"
)

// abortGrace is the longest grace period, in seconds, of a pod that has lost its volume.
const abortGrace = 30

// endStaleWriters ends the pods that still have a volume which has failed over, and reports whether any node has yet to let go.
// It waits until the PersistentVolumes are placed, so that the replacements go to the right node.
func (r *reconciler) endStaleWriters(ctx context.Context, d *v1alpha1.Dataset, placed bool) (aborting bool, _ error) {
	attachments, err := r.attachmentsOf(ctx, d.Name)
	for _, va := range attachments {
		if !isAborting(&va, d) {
			continue
		}
		if aborting = true; placed {
			err = errors.Join(err, client.IgnoreNotFound(r.endWriters(ctx, d, va.Name)))
		}
	}
	return aborting, err
}

func isAborting(va *storagev1.VolumeAttachment, d *v1alpha1.Dataset) bool {
	g, _ := attach.GrantOf(va)
	hold, _ := attach.HoldOf(va)
	return hold.Abort && g.IsStale(d) && !attach.IsReleased(va) && controllerutil.ContainsFinalizer(va, v1alpha1.Finalizer)
}

// endWriters deletes the pods of one attachment. No budget counts, since their data is gone.
func (r *reconciler) endWriters(ctx context.Context, d *v1alpha1.Dataset, attachment string) error {
	va := &storagev1.VolumeAttachment{}
	if err := r.apiReader.Get(ctx, client.ObjectKey{Name: attachment}, va); err != nil || !isAborting(va, d) {
		return err
	}
	ready, err := r.isNodeReady(ctx, va.Spec.NodeName)
	if err != nil {
		return err
	}
	// A process that waits for a suspended pool never exits.
	if hold, _ := attach.HoldOf(va); !ready || time.Since(hold.Since.Time) > r.timing.abort {
		return r.abandon(ctx, va)
	}
	pods, err := r.reportedPods(ctx, va)
	return errors.Join(err, r.deletePods(ctx, pods, abortGrace))
}

// abandon ends an attachment without its node. That cannot make a second writer, as no server has admitted it to the new copy.
// Kubernetes finds it gone within a minute, and then attaches the volume elsewhere.
func (r *reconciler) abandon(ctx context.Context, va *storagev1.VolumeAttachment) error {
	pods, err := r.podsOn(ctx, va)
	if err != nil {
		return err
	}
	// The pods go first, or Kubernetes would attach the volume to their node again.
	if err := r.deletePods(ctx, pods, 0); err != nil {
		return err
	}
	if va.DeletionTimestamp == nil {
		// Only while it is stale. Once it is being deleted, it is not granted anew.
		return r.client.Delete(ctx, va, client.Preconditions{UID: &va.UID, ResourceVersion: &va.ResourceVersion})
	}
	ctrl.LoggerFrom(ctx).Info("giving up an attachment", "attachment", va.Name, "node", va.Spec.NodeName)
	return edit.Object(ctx, r.client, va, func() { controllerutil.RemoveFinalizer(va, v1alpha1.Finalizer) }, client.MergeFromWithOptimisticLock{})
}

// deletePods gives each pod that has not run to its end at most this grace period.
func (r *reconciler) deletePods(ctx context.Context, pods []corev1.Pod, seconds int64) (err error) {
	for _, pod := range pods {
		grace := seconds
		if own := pod.Spec.TerminationGracePeriodSeconds; own != nil {
			grace = min(grace, *own)
		}
		ended := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
		if given := pod.DeletionGracePeriodSeconds; given != nil && *given <= grace || given == nil && ended {
			continue
		}
		ctrl.LoggerFrom(ctx).Info("deleting a pod that has lost its volume", "pod", nameOf(&pod), "node", pod.Spec.NodeName, "grace", grace)
		err = errors.Join(err, ignoreGone(r.client.Delete(ctx, &pod, client.GracePeriodSeconds(grace), client.Preconditions{UID: &pod.UID})))
	}
	return err
}
