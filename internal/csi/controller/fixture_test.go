package controller

import (
	"context"
	"errors"
	"path/filepath"
	"testing"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/manager/attachments"
	"github.com/zfs-operator/zfs-operator/internal/csi/attach"
	"github.com/zfs-operator/zfs-operator/internal/testutil/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// fixture is the service with the manager's rights, a stand-in for the agent, and a pool of 100Gi on a node of the same name.
type fixture struct {
	spec.ControllerClient
	t      *testing.T
	client client.Client
}

func newFixture(t *testing.T, name string) *fixture {
	env := testenv.Shared(t)
	pool := poolOn(name, "100Gi", "True").ZPool
	reported := pool.Status
	require.NoError(t, env.Client.Create(t.Context(), &corev1.Node{ObjectMeta: pool.ObjectMeta}))
	require.NoError(t, env.Client.Create(t.Context(), pool.DeepCopy()))
	require.NoError(t, env.Client.Get(t.Context(), client.ObjectKey{Name: name}, pool))
	pool.Status = reported
	require.NoError(t, env.Client.Status().Update(t.Context(), pool))

	socket := filepath.Join(t.TempDir(), "s")
	env.Run(t, testenv.Manager{Config: env.AsManager(t), Setup: func(mgr ctrl.Manager) error {
		return errors.Join(Setup(t.Context(), mgr, socket), attachments.Setup(t.Context(), mgr))
	}})
	env.Run(t, testenv.Manager{Setup: standIn})
	conn, err := grpc.NewClient("unix://"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.WaitForReady(true)))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, conn.Close()) })
	return &fixture{ControllerClient: spec.NewControllerClient(conn), t: t, client: env.Client}
}

// Properties by which a test tells the stand-in what to do.
const (
	stallProperty = "test:stall"
	keepProperty  = "test:keep"
)

func standIn(mgr ctrl.Manager) error {
	return errors.Join(
		answer(mgr, func(d *v1alpha1.Dataset) (keep bool) {
			if message, _ := d.Spec.Properties[keepProperty].Text(); message != "" && d.DeletionTimestamp != nil {
				report(d, v1alpha1.Stalled, string(v1alpha1.ReasonBusy), message)
				return true
			}
			if reason, _ := d.Spec.Properties[stallProperty].Text(); reason != "" {
				report(d, v1alpha1.Stalled, reason, "ZFS says no")
				return false
			}
			d.Status.GUID, d.Status.QuotaBytes = "1", wantedSize(d)
			report(d, v1alpha1.Ready, "Available", "")
			return false
		}),
		answer(mgr, func(s *v1alpha1.DatasetSnapshot) bool {
			var d v1alpha1.Dataset
			if s.Status.GUID == "" && mgr.GetAPIReader().Get(context.Background(), client.ObjectKey{Name: s.Spec.Dataset}, &d) == nil {
				s.Status = v1alpha1.DatasetSnapshotStatus{GUID: "2", Pool: d.Spec.Pool, Volume: d.Spec.Volume != nil, BlockBytes: blockOf(&d), RestoreBytes: wantedSize(&d)}
			}
			report(s, v1alpha1.Ready, "Available", "")
			return false
		}),
		answer(mgr, func(*v1alpha1.ZVolExport) bool { return false }),
		answer(mgr, func(va *storagev1.VolumeAttachment) bool {
			g, _ := attach.GrantOf(va)
			va.Status = storagev1.VolumeAttachmentStatus{Attached: true, AttachmentMetadata: attach.Access{Via: g.Via}.Metadata()}
			return false
		}),
	)
}

// answer writes the status that fill gives to each routed object, and releases a deleted one unless fill keeps it.
func answer[T any, P object[T]](mgr ctrl.Manager, fill func(P) (keep bool)) error {
	c := mgr.GetClient()
	return ctrl.NewControllerManagedBy(mgr).For(P(new(T))).Complete(reconcile.AsReconciler(c, answerer[P](func(ctx context.Context, obj P) error {
		if obj.GetLabels()[v1alpha1.NodeLabel] == "" {
			return nil
		}
		if keep := fill(obj); keep || obj.GetDeletionTimestamp() == nil {
			return c.Status().Update(ctx, obj)
		}
		obj.SetFinalizers(nil)
		return c.Update(ctx, obj)
	})))
}

type answerer[P client.Object] func(context.Context, P) error

func (a answerer[P]) Reconcile(ctx context.Context, obj P) (ctrl.Result, error) {
	return ctrl.Result{}, client.IgnoreNotFound(a(ctx, obj))
}

func report(obj v1alpha1.Object, condition, reason, message string) {
	conditions := &obj.Common().Conditions
	if condition == v1alpha1.Ready {
		meta.RemoveStatusCondition(conditions, v1alpha1.Stalled)
	}
	meta.SetStatusCondition(conditions, metav1.Condition{
		Type: condition, Status: metav1.ConditionTrue, Reason: reason, Message: message, ObservedGeneration: obj.GetGeneration(),
	})
}

func (f *fixture) create(req *spec.CreateVolumeRequest) *spec.Volume {
	f.t.Helper()
	response, err := f.CreateVolume(f.t.Context(), req)
	require.NoError(f.t, err)
	return response.GetVolume()
}

func (f *fixture) delete(id string) {
	f.t.Helper()
	_, err := f.DeleteVolume(f.t.Context(), &spec.DeleteVolumeRequest{VolumeId: id})
	require.NoError(f.t, err)
}

func (f *fixture) dataset(name string) *v1alpha1.Dataset {
	f.t.Helper()
	var d v1alpha1.Dataset
	require.NoError(f.t, f.client.Get(f.t.Context(), client.ObjectKey{Name: name}, &d))
	return &d
}

func (f *fixture) exists(name string, obj client.Object) bool {
	return !apierrors.IsNotFound(f.client.Get(f.t.Context(), client.ObjectKey{Name: name}, obj))
}
