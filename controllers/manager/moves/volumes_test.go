package moves

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/zfs-operator/zfs-operator/api/edit"
	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/csi/attach"
)

// awaitReplaced waits until a PersistentVolume names a pool, and checks that nothing else of it has changed.
func (f *fixture) awaitReplaced(was *corev1.PersistentVolume, pool string) *corev1.PersistentVolume {
	f.t.Helper()
	now, want := was.DeepCopy(), was.Spec.DeepCopy()
	want.NodeAffinity = affinityFor(pool)
	await(f, now, func() bool { return reflect.DeepEqual(now.Spec.NodeAffinity, want.NodeAffinity) })
	assert.Equal(f.t, *want, now.Spec)
	assert.Equal(f.t, []any{was.Labels, was.Annotations, was.Finalizers}, []any{now.Labels, now.Annotations, now.Finalizers})
	return now
}

func (f *fixture) awaitSettled() {
	f.t.Helper()
	await(f, f.dataset, func() bool { return f.dataset.Annotations[attach.ReplacingAnnotation] == "" })
}

func TestLocalVolumeFollowsItsData(t *testing.T) {
	f := newFixture(t, "local").start(quick)
	pv := f.newVolume(f.name, true)
	va, pod := f.attached(f.name, f.old), f.newPod("writer", f.old, f.name, corev1.PodRunning)
	f.enter(f.dataset, waiting)
	f.answer(va, pod)
	pv = f.awaitReplaced(pv, f.next)
	f.requireSpared(pod)
	f.bind(pv)
	f.awaitEvicted(pod)

	early, replacement := f.newPod("early", f.old, f.name, corev1.PodPending), f.newPod("replacement", f.next, f.name, corev1.PodPending)
	f.answer(va)
	f.commit(false)
	f.awaitEvicted(early)
	f.awaitSettled()
	f.requireSpared(replacement)
	await(f, va, func() bool { return va.Status.AttachError != nil })
	assert.True(t, attach.IsReleased(va))
	require.NoError(t, f.client.Delete(t.Context(), va))
	f.awaitGone(va)
}

func TestPodThatWaitsForItsMountAfterARebootFollowsItsData(t *testing.T) {
	f := newFixture(t, "rebooted").start(quick)
	pv := f.newVolume(f.name, true)
	va, pod := f.attached(f.name, f.old), f.newPod("rebooted", f.old, f.name, corev1.PodRunning)
	setStatus(f, pod, func() {
		pod.Status.ContainerStatuses[0].State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 255, Reason: "Unknown"}}
	})
	f.enter(f.dataset, waiting)
	f.answer(va)
	f.bind(f.awaitReplaced(pv, f.next))
	f.requireSpared(pod)
	f.commit(false)
	f.awaitEvicted(pod)
}

func TestLocalVolumeFollowsAFailOver(t *testing.T) {
	f := newFixture(t, "local-lost").start(quick)
	pv := f.newVolume(f.name, true)
	f.commit(true)
	f.awaitReplaced(pv, f.next)
}

func TestCancelTakesTheVolumeBack(t *testing.T) {
	f := newFixture(t, "cancel").start(quick)
	pv := f.newVolume(f.name, true)
	f.enter(f.dataset, waiting)
	f.bind(f.awaitReplaced(pv, f.next))
	stranded := f.newPod("stranded", f.next, f.name, corev1.PodPending)
	setStatus(f, f.dataset, func() { f.dataset.Status.Move = nil })
	f.bind(f.awaitReplaced(pv, f.old))
	f.awaitEvicted(stranded)
	f.awaitSettled()
}

func TestReplacementSurvivesACrashAfterEachStep(t *testing.T) {
	for done := range 5 {
		t.Run(fmt.Sprint(done), func(t *testing.T) {
			f, ctx := newFixture(t, fmt.Sprint("crash-", done)), t.Context()
			was := f.newVolume(f.name, true)
			f.commit(true)
			pv, earlier := was.DeepCopy(), &reconciler{client: f.client, apiReader: f.client}
			var job replacement
			require.NoError(t, earlier.plan(ctx, f.dataset, &job, []corev1.PersistentVolume{*was.DeepCopy()}))
			for _, step := range []func() error{
				func() error {
					return edit.Object(ctx, f.client, pv, func() { pv.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain })
				},
				func() error { return f.client.Delete(ctx, pv) },
				func() error { return edit.RemoveVolume(ctx, f.client, pv) },
				func() error { return earlier.replace(ctx, job.Pending[0]) },
			}[:done] {
				require.NoError(t, step())
			}
			f.start(quick)
			f.bind(f.awaitReplaced(was, f.next))
			f.awaitSettled()
		})
	}
}

func TestAffinityOfTheUsersOwnChoiceStays(t *testing.T) {
	d := &v1alpha1.Dataset{}
	d.Status.Pool, d.Status.LastMove = "next", &v1alpha1.LastMove{From: "old"}
	for _, affinity := range []*corev1.VolumeNodeAffinity{nil, affinityFor("third"), affinityFor("old", "next")} {
		assert.False(t, repoint(&corev1.PersistentVolume{Spec: corev1.PersistentVolumeSpec{NodeAffinity: affinity}}, d, ""))
	}
}
