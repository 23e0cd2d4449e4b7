package moves

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/ephemeral"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/internal/csi/attach"
)

// attachmentsOf returns the granted attachments of these Datasets.
func (r *reconciler) attachmentsOf(ctx context.Context, datasets ...string) (all []storagev1.VolumeAttachment, _ error) {
	for _, name := range datasets {
		var list storagev1.VolumeAttachmentList
		if err := r.client.List(ctx, &list, client.MatchingFields{byDataset: name}); err != nil {
			return nil, err
		}
		all = append(all, list.Items...)
	}
	return all, nil
}

// volumesOf returns a Dataset's PersistentVolumes, as the cache has them.
func (r *reconciler) volumesOf(ctx context.Context, dataset string) ([]corev1.PersistentVolume, error) {
	var list corev1.PersistentVolumeList
	err := r.client.List(ctx, &list, client.MatchingFields{byDataset: dataset})
	return list.Items, err
}

// podsOn returns the pods of an attachment's node that use its Dataset, through any PersistentVolume.
func (r *reconciler) podsOn(ctx context.Context, va *storagev1.VolumeAttachment) (pods []corev1.Pod, _ error) {
	g, _ := attach.GrantOf(va)
	volumes, err := r.volumesOf(ctx, g.Dataset)
	if err != nil {
		return nil, err
	}
	for i := range volumes {
		more, err := r.podsOf(ctx, &volumes[i], client.MatchingFields{"spec.nodeName": va.Spec.NodeName})
		if err != nil {
			return nil, err
		}
		pods = append(pods, more...)
	}
	return pods, nil
}

// reportedPods returns the pods that an attachment's node says have the volume. A node can name no pod but its own users of it.
func (r *reconciler) reportedPods(ctx context.Context, va *storagev1.VolumeAttachment) ([]corev1.Pod, error) {
	release, _ := attach.ReleaseOf(va)
	if len(release.Pods) == 0 {
		return nil, nil
	}
	pods, err := r.podsOn(ctx, va)
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !slices.Contains(release.Pods, pod.UID) }), err
}

// podsOf returns the pods that use a PersistentVolume's claim.
func (r *reconciler) podsOf(ctx context.Context, pv *corev1.PersistentVolume, only ...client.ListOption) ([]corev1.Pod, error) {
	claim := pv.Spec.ClaimRef
	if claim == nil || claim.Namespace == "" {
		return nil, nil
	}
	var list corev1.PodList
	if err := r.apiReader.List(ctx, &list, append(only, client.InNamespace(claim.Namespace))...); err != nil {
		return nil, fmt.Errorf("list the pods of namespace %s: %w", claim.Namespace, err)
	}
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool {
		return !slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
			return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim.Name ||
				v.Ephemeral != nil && ephemeral.VolumeClaimName(&pod, &v) == claim.Name
		})
	}), nil
}

// isNodeReady reports whether a Node exists and is Ready.
func (r *reconciler) isNodeReady(ctx context.Context, name string) (bool, error) {
	var node corev1.Node
	err := r.apiReader.Get(ctx, client.ObjectKey{Name: name}, &node)
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}), client.IgnoreNotFound(err)
}

// evict asks for the end of this very pod, unless that is under way.
func (r *reconciler) evict(ctx context.Context, pod *corev1.Pod) error {
	if pod.DeletionTimestamp != nil {
		return nil
	}
	ctrl.LoggerFrom(ctx).Info("evicting", "pod", nameOf(pod), "node", pod.Spec.NodeName)
	eviction := &policyv1.Eviction{DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}}}
	return ignoreGone(r.client.SubResource("eviction").Create(ctx, pod, eviction))
}

// ignoreGone drops the error of a deletion whose object is gone, or no longer meets its preconditions.
func ignoreGone(err error) error {
	if apierrors.IsConflict(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

func nameOf(o client.Object) string { return client.ObjectKeyFromObject(o).String() }
