package attachments

import (
	"context"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

const (
	// byClaim indexes the pods that have an fsGroup, by NAMESPACE/NAME of each claim.
	byClaim = "grant.claim"
	// maxUsers bounds a grant.
	maxUsers = 16
)

// TrimPod is the cache's transform for pods. It keeps what users reads, since a cluster's whole pods are large.
func TrimPod(obj any) (any, error) {
	pod, ok := obj.(*corev1.Pod)
	if !ok {
		return obj, nil
	}
	trimmed := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion}}
	claims := claimsOf(pod)
	if len(claims) == 0 {
		return trimmed, nil
	}
	trimmed.Spec.NodeName, trimmed.Spec.SecurityContext = pod.Spec.NodeName, &corev1.PodSecurityContext{FSGroup: pod.Spec.SecurityContext.FSGroup}
	for _, claim := range claims {
		source := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: path.Base(claim)}
		trimmed.Spec.Volumes = append(trimmed.Spec.Volumes, corev1.Volume{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: source}})
	}
	for _, uid := range usersOf(pod) {
		trimmed.Spec.Containers = append(trimmed.Spec.Containers, corev1.Container{SecurityContext: &corev1.SecurityContext{RunAsUser: new(int64(uid))}})
	}
	return trimmed, nil
}

func claimsOf(o client.Object) (claims []string) {
	pod := o.(*corev1.Pod)
	if pod.Spec.SecurityContext == nil || pod.Spec.SecurityContext.FSGroup == nil {
		return nil
	}
	for _, v := range pod.Spec.Volumes {
		if v.PersistentVolumeClaim != nil {
			claims = append(claims, pod.Namespace+"/"+v.PersistentVolumeClaim.ClaimName)
		} else if v.Ephemeral != nil {
			claims = append(claims, pod.Namespace+"/"+pod.Name+"-"+v.Name)
		}
	}
	return claims
}

// usersOf returns the ids that a pod runs as, but root's. One that only its image names shows once a container has started.
func usersOf(pod *corev1.Pod) []uint32 {
	ids := sets.New[uint32]()
	add := func(uid *int64) {
		if uid != nil && *uid > 0 {
			ids.Insert(uint32(*uid))
		}
	}
	add(pod.Spec.SecurityContext.RunAsUser)
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if c.SecurityContext != nil {
			add(c.SecurityContext.RunAsUser)
		}
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if c.User != nil && c.User.Linux != nil {
			add(&c.User.Linux.UID)
		}
	}
	return sets.List(ids)
}

// users adds to those of a grant the ids under which a node's pods use a claim's volume with an fsGroup.
func (r *reconciler) users(ctx context.Context, v volume, node string, known []uint32) ([]uint32, error) {
	claim := v.spec.ClaimRef
	if claim == nil || v.dataset.Spec.Claim == nil {
		return known, nil
	}
	var pods corev1.PodList
	err := r.client.List(ctx, &pods, client.MatchingFields{byClaim: claim.Namespace + "/" + claim.Name}, client.UnsafeDisableDeepCopy)
	for i := range pods.Items {
		for _, uid := range usersOf(&pods.Items[i]) {
			if pods.Items[i].Spec.NodeName == node && !slices.Contains(known, uid) && len(known) < maxUsers {
				known = append(known, uid)
			}
		}
	}
	return known, err
}

// podUsersChanged passes the events after which a grant may lack a user.
var podUsersChanged = predicate.Funcs{
	CreateFunc: func(e event.CreateEvent) bool { return len(claimsOf(e.Object)) > 0 },
	DeleteFunc: func(event.DeleteEvent) bool { return false },
	UpdateFunc: func(e event.UpdateEvent) bool {
		was, now := e.ObjectOld.(*corev1.Pod), e.ObjectNew.(*corev1.Pod)
		return len(claimsOf(now)) > 0 && (was.UID != now.UID || was.Spec.NodeName != now.Spec.NodeName || !slices.Equal(usersOf(was), usersOf(now)))
	},
}
