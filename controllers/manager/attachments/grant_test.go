package attachments

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/csi/attach"
	"github.com/zfs-operator/zfs-operator/internal/testutil/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// fixture has a pool on the node "home" and a static filesystem, both with the fixture's name and not yet created.
type fixture struct {
	t       *testing.T
	client  client.Client
	pool    *v1alpha1.ZPool
	dataset *v1alpha1.Dataset
}

func newFixture(t *testing.T, name string) *fixture {
	env := testenv.Shared(t)
	env.Run(t, testenv.Manager{Config: env.AsManager(t), Setup: func(mgr ctrl.Manager) error { return Setup(t.Context(), mgr) }})
	return &fixture{
		t: t, client: env.Client,
		pool: &v1alpha1.ZPool{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.ZPoolSpec{
			NodeName: "home", PoolSettings: v1alpha1.PoolSettings{Vdevs: []v1alpha1.VdevGroup{{Name: "data", Type: "mirror", Devices: []string{"a", "b"}}}},
		}},
		dataset: &v1alpha1.Dataset{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.DatasetSpec{Pool: name}},
	}
}

func (f *fixture) create(objects ...client.Object) {
	for _, obj := range objects {
		require.NoError(f.t, f.client.Create(f.t.Context(), obj))
	}
}

func (f *fixture) patch(obj client.Object, json string) {
	require.NoError(f.t, f.client.Patch(f.t.Context(), obj, client.RawPatch(types.MergePatchType, []byte(json))))
}

// attach asks for the Dataset through a PersistentVolume of its own, from a new node of this name.
func (f *fixture) attach(name string, access modes) *storagev1.VolumeAttachment {
	named := metav1.ObjectMeta{Name: name}
	pv := &corev1.PersistentVolume{ObjectMeta: named, Spec: corev1.PersistentVolumeSpec{
		AccessModes: access, Capacity: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")},
	}}
	pv.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: attach.Driver, VolumeHandle: f.dataset.Name}
	va := &storagev1.VolumeAttachment{ObjectMeta: named, Spec: storagev1.VolumeAttachmentSpec{
		Attacher: attach.Driver, NodeName: name, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &name},
	}}
	addresses := []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "192.0.2.1"}, {Type: corev1.NodeExternalIP, Address: "192.0.2.2"}}
	f.create(&corev1.Node{ObjectMeta: named, Status: corev1.NodeStatus{Addresses: addresses}}, pv, va)
	return va
}

// want waits for an attachment's state, which is its error or else "agent via addresses".
func (f *fixture) want(va *storagev1.VolumeAttachment, state string) {
	f.t.Helper()
	testenv.Eventually(f.t, func(c *assert.CollectT) {
		var now storagev1.VolumeAttachment
		require.NoError(c, f.client.Get(f.t.Context(), client.ObjectKeyFromObject(va), &now))
		g, granted := attach.GrantOf(&now)
		assert.Equal(c, granted, len(now.Finalizers) > 0)
		if now.Status.AttachError != nil {
			assert.False(c, granted)
			assert.Contains(c, now.Status.AttachError.Message, state)
			return
		}
		assert.Equal(c, state, fmt.Sprint(now.Labels[v1alpha1.NodeLabel], " ", g.Via, " ", g.Addresses))
	})
}

func TestGrantWaitsForItsObjectsAndFollowsThem(t *testing.T) {
	f := newFixture(t, "follow")
	va := f.attach("worker", rwo)
	f.want(va, "there is no Dataset follow")
	f.create(f.dataset)
	f.want(va, "there is no ZPool follow")
	f.create(f.pool)
	f.want(va, "home nfs [192.0.2.1]")

	f.patch(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "worker"}}, `{"metadata":{"annotations":{"zfs-operator.io/nfs-addresses":"2001:db8::1, 192.0.2.1"}}}`)
	f.want(va, "home nfs [192.0.2.1 2001:db8::1]")
	f.patch(f.pool, `{"spec":{"nodeName":"worker"}}`)
	f.want(va, "worker nfs [192.0.2.1 2001:db8::1]")
}

func TestSecondWriterWaitsForTheFence(t *testing.T) {
	f := newFixture(t, "fence")
	f.create(f.pool, f.dataset)
	first := f.attach("first", rwo)
	f.want(first, "home nfs [192.0.2.1]")
	second := f.attach("second", rwx)
	f.want(second, "attached to node first")

	require.NoError(t, f.client.Delete(t.Context(), first))
	f.patch(second, `{"metadata":{"labels":{"look":"again"}}}`)
	f.want(second, "has not cut off node first")
	f.patch(first, `{"metadata":{"finalizers":null}}`)
	f.want(second, "home nfs [192.0.2.1]")
	f.want(f.attach("third", rox), "home nfs [192.0.2.1]")
}

func TestOneOfManyAtOnceWins(t *testing.T) {
	f := newFixture(t, "race")
	f.create(f.pool)
	var all []*storagev1.VolumeAttachment
	for i := range 6 {
		all = append(all, f.attach(fmt.Sprint("racer-", i), rwo))
	}
	f.create(f.dataset)
	testenv.Eventually(t, func(c *assert.CollectT) {
		winners := 0
		for _, va := range all {
			require.NoError(c, f.client.Get(t.Context(), client.ObjectKeyFromObject(va), va))
			if _, ok := attach.GrantOf(va); ok {
				winners++
				continue
			}
			require.NotNil(c, va.Status.AttachError)
			assert.Contains(c, va.Status.AttachError.Message, "one node at a time")
		}
		assert.Equal(c, 1, winners)
	})
}
