package moves

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/edit"
	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/manager/attachments"
	"github.com/zfs-operator/zfs-operator/internal/csi/attach"
	"github.com/zfs-operator/zfs-operator/internal/testutil/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var quick = timing{poll: 100 * time.Millisecond, recheck: 100 * time.Millisecond, stop: time.Hour, pause: time.Hour, abort: time.Hour, bind: time.Hour}

// fixture is the manager with its own rights. The test plays the agents, the nodes and Kubernetes' controllers.
// Its Dataset and namespace have its name. The pools old and next are on nodes of their own names.
type fixture struct {
	t                       *testing.T
	client                  client.Client
	name, old, next, worker string
	dataset                 *v1alpha1.Dataset
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func newFixture(t *testing.T, name string) *fixture {
	f := &fixture{t: t, client: testenv.Shared(t).Client, name: name, old: name + "-old", next: name + "-next", worker: name + "-worker"}
	for _, node := range []string{f.old, f.next, f.worker} {
		f.create(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node, Labels: map[string]string{attach.PoolTopologyKey(node): "true"}}})
		f.setReady(node, corev1.ConditionTrue)
	}
	for _, pool := range []string{f.old, f.next} {
		f.create(&v1alpha1.ZPool{ObjectMeta: named(pool), Spec: v1alpha1.ZPoolSpec{
			NodeName: pool, PoolSettings: v1alpha1.PoolSettings{Vdevs: []v1alpha1.VdevGroup{{Name: "data", Type: "mirror", Devices: []string{"a", "b"}}}},
		}})
	}
	f.create(&corev1.Namespace{ObjectMeta: named(name)})
	f.dataset = f.newDataset(name)
	return f
}

func (f *fixture) start(t timing) *fixture {
	env := testenv.Shared(f.t)
	env.Run(f.t, testenv.Manager{Config: env.AsManager(f.t), Setup: func(mgr ctrl.Manager) error {
		return errors.Join(setup(f.t.Context(), mgr, t), attachments.Setup(f.t.Context(), mgr))
	}})
	return f
}

func (f *fixture) create(obj client.Object) {
	f.t.Helper()
	require.NoError(f.t, f.client.Create(f.t.Context(), obj))
}

// read makes obj what the API server has.
func read[T any, P interface {
	*T
	client.Object
}](f *fixture, obj P) error {
	var now T
	err := f.client.Get(f.t.Context(), client.ObjectKeyFromObject(obj), P(&now))
	if err == nil {
		*obj = now
	}
	return err
}

func setStatus[T any, P interface {
	*T
	client.Object
}](f *fixture, obj P, change func()) {
	f.t.Helper()
	require.NoError(f.t, retry.RetryOnConflict(retry.DefaultRetry, func() error {
		require.NoError(f.t, read(f, obj))
		change()
		return f.client.Status().Update(f.t.Context(), obj)
	}))
}

// await reads obj until it is as wanted.
func await[T any, P interface {
	*T
	client.Object
}](f *fixture, obj P, wanted func() bool) {
	f.t.Helper()
	testenv.Eventually(f.t, func(c *assert.CollectT) {
		require.NoError(c, read(f, obj))
		assert.True(c, wanted(), "%+v", obj)
	})
}

func (f *fixture) awaitGone(obj client.Object) {
	f.t.Helper()
	testenv.Eventually(f.t, func(c *assert.CollectT) {
		assert.True(c, apierrors.IsNotFound(f.client.Get(f.t.Context(), client.ObjectKeyFromObject(obj), obj)))
	})
}

func (f *fixture) setReady(name string, ready corev1.ConditionStatus) {
	node := &corev1.Node{ObjectMeta: named(name)}
	setStatus(f, node, func() {
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}
		node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "192.0.2.1"}}
	})
}

// newDataset makes a filesystem in the old pool, whose spec names the next.
func (f *fixture) newDataset(name string) *v1alpha1.Dataset {
	d := &v1alpha1.Dataset{ObjectMeta: named(name), Spec: v1alpha1.DatasetSpec{Pool: f.next}}
	f.create(d)
	setStatus(f, d, func() { d.Status.Pool, d.Status.GUID = f.old, "1" })
	return d
}

// newVolume makes the bound PersistentVolume of a Dataset, and of a claim with that name.
func (f *fixture) newVolume(dataset string, local bool) *corev1.PersistentVolume {
	pv := &corev1.PersistentVolume{ObjectMeta: named(dataset), Spec: corev1.PersistentVolumeSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany}, Capacity: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")},
		ClaimRef:         &corev1.ObjectReference{Namespace: f.name, Name: dataset, UID: "claim"},
		StorageClassName: "fast", PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimDelete,
	}}
	pv.Labels, pv.Annotations, pv.Finalizers = map[string]string{"a": "1"}, map[string]string{"b": "2"}, []string{"example.com/provisioner"}
	pv.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: attach.Driver, VolumeHandle: dataset}
	if local {
		pv.Spec.CSI.VolumeAttributes, pv.Spec.NodeAffinity = map[string]string{"protocol": "local"}, affinityFor(f.old)
	}
	f.create(pv)
	f.bind(pv)
	return pv
}

func (f *fixture) bind(pv *corev1.PersistentVolume) {
	setStatus(f, pv, func() { pv.Status.Phase = corev1.VolumeBound })
}

func affinityFor(pools ...string) *corev1.VolumeNodeAffinity {
	selector := &corev1.NodeSelector{}
	for _, pool := range pools {
		selector.NodeSelectorTerms = append(selector.NodeSelectorTerms, corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{
			{Key: attach.PoolTopologyKey(pool), Operator: corev1.NodeSelectorOpIn, Values: []string{"true"}},
		}})
	}
	return &corev1.VolumeNodeAffinity{Required: selector}
}

func (f *fixture) newPod(name, node, claim string, phase corev1.PodPhase) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: f.name, Name: name, Labels: map[string]string{"app": "db"}}, Spec: corev1.PodSpec{
		NodeName: node, Containers: []corev1.Container{{Name: "c", Image: "i"}},
		Volumes: []corev1.Volume{{Name: "v", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}}},
	}}
	f.create(pod)
	setStatus(f, pod, func() {
		pod.Status.Phase, pod.Status.Conditions = phase, []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		if phase == corev1.PodRunning {
			pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "c", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}}
		}
	})
	return pod
}

func (f *fixture) askFor(dataset, node string) *storagev1.VolumeAttachment {
	va := &storagev1.VolumeAttachment{ObjectMeta: named(dataset + "-" + node), Spec: storagev1.VolumeAttachmentSpec{
		Attacher: attach.Driver, NodeName: node, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &dataset},
	}}
	f.create(va)
	return va
}

// admit waits for the grant of a pool's agent, and answers it.
func (f *fixture) admit(va *storagev1.VolumeAttachment, pool string) (g attach.Grant) {
	f.t.Helper()
	await(f, va, func() bool { return va.Labels[v1alpha1.NodeLabel] == pool })
	g, _ = attach.GrantOf(va)
	setStatus(f, va, func() {
		va.Status = storagev1.VolumeAttachmentStatus{Attached: true, AttachmentMetadata: attach.Access{Moves: g.Moves}.Metadata()}
	})
	return g
}

func (f *fixture) attached(dataset, node string) *storagev1.VolumeAttachment {
	va := f.askFor(dataset, node)
	f.admit(va, f.old)
	return va
}

func isHeld(va *storagev1.VolumeAttachment) bool {
	_, held := attach.HoldOf(va)
	return held
}

// answer waits for a hold, and reports these pods as its node would. Without any, the node has let go.
func (f *fixture) answer(va *storagev1.VolumeAttachment, pods ...*corev1.Pod) {
	f.t.Helper()
	await(f, va, func() bool { return isHeld(va) })
	hold, _ := attach.HoldOf(va)
	var uids []types.UID
	for _, pod := range pods {
		uids = append(uids, pod.UID)
	}
	require.NoError(f.t, edit.Object(f.t.Context(), f.client, va, func() { attach.SetRelease(va, attach.Release{Token: hold.Token, Pods: uids, Done: len(pods) == 0}) }))
}

func (f *fixture) enter(d *v1alpha1.Dataset, move v1alpha1.MoveStatus) {
	move.Pool = f.next
	setStatus(f, d, func() { d.Status.Move = &move })
}

func (f *fixture) awaitPhase(d *v1alpha1.Dataset, phase v1alpha1.MovePhase, blockedBy string) {
	f.t.Helper()
	testenv.Eventually(f.t, func(c *assert.CollectT) {
		require.NoError(c, read(f, d))
		assert.Equal(c, phase, d.Status.Move.Phase)
		assert.Contains(c, d.Status.Move.BlockedBy, blockedBy)
		assert.Equal(c, blockedBy == "", d.Status.Move.BlockedBy == "")
	})
}

func (f *fixture) commit(failedOver bool) {
	setStatus(f, f.dataset, func() {
		seen := &f.dataset.Status
		seen.Pool, seen.Moves, seen.Move = f.next, 1, nil
		seen.LastMove = &v1alpha1.LastMove{From: f.old, ZFSName: "old/a", Time: metav1.Now(), FailedOver: failedOver}
	})
}

func (f *fixture) awaitEvicted(pod *corev1.Pod) {
	f.t.Helper()
	await(f, pod, func() bool { return pod.DeletionTimestamp != nil })
}

// requireSpared gives the controller a few passes, after which the pods must still be there.
func (f *fixture) requireSpared(pods ...*corev1.Pod) {
	f.t.Helper()
	time.Sleep(5 * quick.poll)
	for _, pod := range pods {
		require.NoError(f.t, read(f, pod))
		require.Nil(f.t, pod.DeletionTimestamp, pod.Name)
	}
}
