package routing

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/testutil/testenv"
)

const (
	namespace = "zfs-operator"
	testLease = 4 * time.Second
	// settle is long enough for the pass that follows a status write.
	settle = testLease / 2
)

func TestMain(m *testing.M) { testenv.Main(m) }

var serial atomic.Int32

// fixture holds one object of each kind, all on one node and not yet created.
type fixture struct {
	t       *testing.T
	env     *testenv.Env
	config  *rest.Config
	node    *corev1.Node
	znode   *v1alpha1.ZNode
	pool    *v1alpha1.ZPool
	dataset *v1alpha1.Dataset
	export  *v1alpha1.ZVolExport
}

func newFixture(t *testing.T) *fixture {
	return newFixtureOn(t, fmt.Sprintf("node-%d", serial.Add(1)))
}

func newFixtureOn(t *testing.T, node string) *fixture {
	named := func(prefix string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Name: fmt.Sprintf("%s-%d", prefix, serial.Add(1))}
	}
	f := &fixture{t: t, env: testenv.Shared(t)}
	f.node = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node, Labels: map[string]string{v1alpha1.StorageLabel: "true"}}}
	f.znode = &v1alpha1.ZNode{ObjectMeta: metav1.ObjectMeta{Name: node}}
	f.pool = &v1alpha1.ZPool{ObjectMeta: named("pool"), Spec: v1alpha1.ZPoolSpec{
		NodeName:     node,
		PoolSettings: v1alpha1.PoolSettings{Vdevs: []v1alpha1.VdevGroup{{Name: "data", Type: "mirror", Devices: []string{"a", "b"}}}},
	}}
	f.dataset = &v1alpha1.Dataset{ObjectMeta: named("dataset"), Spec: v1alpha1.DatasetSpec{Pool: f.pool.Name, Volume: &v1alpha1.Volume{Size: "1Gi"}}}
	f.export = &v1alpha1.ZVolExport{ObjectMeta: named("export"), Spec: v1alpha1.ZVolExportSpec{Dataset: f.dataset.Name}}
	f.config = f.env.AsManager(t)
	return f
}

func (f *fixture) all() []v1alpha1.Object {
	return []v1alpha1.Object{f.znode, f.pool, f.dataset, f.export}
}

// runManager runs the controller with only the rights that an install gives it.
func (f *fixture) runManager(grace time.Duration) (stop func()) {
	return f.env.Run(f.t, testenv.Manager{
		Config: f.config,
		Cache:  CacheOptions(namespace),
		Setup:  func(mgr ctrl.Manager) error { return setup(mgr, namespace, grace) },
	})
}

func (f *fixture) create(objects ...client.Object) {
	f.t.Helper()
	for _, obj := range objects {
		require.NoError(f.t, f.env.Client.Create(f.t.Context(), obj))
	}
}

func (f *fixture) createAll() { f.create(f.node, f.znode, f.pool, f.dataset, f.export) }

func (f *fixture) delete(objects ...client.Object) {
	f.t.Helper()
	for _, obj := range objects {
		require.NoError(f.t, f.env.Client.Delete(f.t.Context(), obj))
	}
}

func (f *fixture) patch(obj client.Object, json string) {
	f.t.Helper()
	require.NoError(f.t, f.env.Client.Patch(f.t.Context(), obj, client.RawPatch(types.MergePatchType, []byte(json))))
}

func (f *fixture) reload(obj client.Object) error {
	return f.env.Client.Get(f.t.Context(), client.ObjectKeyFromObject(obj), obj)
}

// lease is the agent's Lease as a node whose clock is off by skew writes it.
func (f *fixture) lease(skew time.Duration) *coordinationv1.Lease {
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{
			Name: "agent-" + f.node.Name, Namespace: namespace,
			Labels: map[string]string{v1alpha1.NodeLabel: v1alpha1.NodeLabelValue(f.node.Name)},
		},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity:       new(f.node.Name),
			LeaseDurationSeconds: new(int32(testLease.Seconds())),
			RenewTime:            new(metav1.NewMicroTime(time.Now().Add(skew))),
		},
	}
}

// runAgent renews the Lease until stop is called.
func (f *fixture) runAgent(skew time.Duration) (stop func()) {
	lease := f.lease(skew)
	require.NoError(f.t, client.IgnoreAlreadyExists(f.env.Client.Create(f.t.Context(), lease)))
	renew := func() error {
		patch := fmt.Appendf(nil, `{"spec":{"renewTime":%q}}`, time.Now().Add(skew).Format(metav1.RFC3339Micro))
		return f.env.Client.Patch(context.Background(), lease, client.RawPatch(types.MergePatchType, patch))
	}
	require.NoError(f.t, renew())
	done := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(testLease / 16):
				assert.NoError(f.t, renew())
			}
		}
	})
	stop = sync.OnceFunc(func() { close(done); running.Wait() })
	f.t.Cleanup(stop)
	return stop
}

// agentWrites makes each of the conditions True, as an agent might.
func (f *fixture) agentWrites(obj v1alpha1.Object, conditions ...string) {
	f.t.Helper()
	require.NoError(f.t, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		if err := f.reload(obj); err != nil {
			return err
		}
		obj.Common().Conditions = nil
		for _, condition := range conditions {
			outcome.Set(obj, condition, metav1.ConditionTrue, v1alpha1.ReasonAvailable, "from the agent")
		}
		return f.env.Client.Status().Update(f.t.Context(), obj)
	}))
}

func (f *fixture) wantLabel(want string, objects ...v1alpha1.Object) {
	f.t.Helper()
	testenv.Eventually(f.t, func(c *assert.CollectT) {
		for _, obj := range objects {
			obj.SetLabels(nil)
			require.NoError(c, f.reload(obj))
			assert.Equal(c, want, nodeLabel(obj), obj.GetName())
		}
	})
}

// wantConditions waits for exactly the conditions in want, such as "Ready=False Stalled=True", all with one reason.
func (f *fixture) wantConditions(obj v1alpha1.Object, want string, reason v1alpha1.Reason, inMessage ...string) {
	f.t.Helper()
	testenv.Eventually(f.t, func(c *assert.CollectT) {
		require.NoError(c, f.reload(obj))
		var got []string
		for _, condition := range obj.Common().Conditions {
			got = append(got, fmt.Sprintf("%s=%s", condition.Type, condition.Status))
			assert.EqualValues(c, reason, condition.Reason)
			for _, text := range inMessage {
				assert.Contains(c, condition.Message, text)
			}
		}
		assert.ElementsMatch(c, strings.Fields(want), got, obj.GetName())
		assert.Equal(c, reason, obj.Common().Summary)
		assert.Equal(c, obj.GetGeneration(), obj.Common().ObservedGeneration)
	})
}

// wantNoWrites checks that for a while the objects stay as the test last read or wrote them.
func (f *fixture) wantNoWrites(d time.Duration, objects ...v1alpha1.Object) {
	f.t.Helper()
	time.Sleep(d)
	for _, obj := range objects {
		version := obj.GetResourceVersion()
		require.NoError(f.t, f.reload(obj))
		assert.Equal(f.t, version, obj.GetResourceVersion(), "%s now has %+v", obj.GetName(), *obj.Common())
	}
}
