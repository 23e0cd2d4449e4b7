// The four reconcilers are tested together, as they run, and so share one API server.
package base_test

import (
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/yaml"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/node"
	"github.com/zfs-operator/zfs-operator/internal/testutil/fakenode"
	"github.com/zfs-operator/zfs-operator/internal/testutil/testenv"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

const (
	poolName   = fakenode.Pool
	namespace  = "default"
	internalIP = "192.0.2.11"
	mirror     = "vdevs: [{name: data, type: mirror, devices: [D0, D1]}]"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var counter atomic.Int32

// rig is a node of its own with a running agent. Its objects' names start with the node's.
type rig struct {
	*fakenode.Host
	t        *testing.T
	env      *testenv.Env
	nodeName string
	node     *node.Node
	stop     func()
	// writes counts the agent's requests to change one of our objects.
	writes atomic.Int32
	// refuseWrites makes them fail, as those of a killed agent never arrive.
	refuseWrites atomic.Bool
	// watchesHealth installs smartctl. It is off unless a test wants it, since SMART would show among every other test's calls.
	watchesHealth bool
	maxDatasets   int
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	return newRigOn(t, testenv.Shared(t))
}

func newRigOn(t *testing.T, env *testenv.Env) *rig {
	r := &rig{Host: fakenode.New(t), t: t, env: env, nodeName: fmt.Sprint("n", counter.Add(1))}
	require.NoError(t, env.Client.Create(t.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: r.nodeName},
		Status:     corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: internalIP}}},
	}))
	r.start()
	return r
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func (r *rig) start() {
	config := rest.CopyConfig(r.env.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) {
			if req.Method != http.MethodGet && strings.Contains(req.URL.Path, v1alpha1.GroupVersion.Group) {
				if r.writes.Add(1); r.refuseWrites.Load() {
					return nil, errors.New("the agent is dead")
				}
			}
			return next.RoundTrip(req)
		})
	})
	options, node := agent.Options{NodeName: r.nodeName, Namespace: namespace, Resync: time.Hour, MaxDatasets: r.maxDatasets}, r.Start()
	if r.node = node; !r.watchesHealth {
		node.SMART.LookPath = func(string) (string, error) { return "", exec.ErrNotFound }
	}
	r.stop = r.env.Run(r.t, testenv.Manager{Config: config, Cache: options.CacheOptions(), Setup: func(mgr manager.Manager) error {
		return agent.Setup(r.t.Context(), mgr, options, node, prometheus.NewRegistry())
	}})
}

// whileStopped keeps the agent from seeing a change half done.
func (r *rig) whileStopped(change func()) {
	r.stop()
	change()
	r.ForgetCalls()
	r.start()
}

// create labels the object as the manager would.
func create[O client.Object](r *rig, obj O, name, spec string) O {
	r.t.Helper()
	require.NoError(r.t, yaml.UnmarshalStrict([]byte("spec: {"+spec+"}"), obj))
	obj.SetName(r.nodeName + "-" + name)
	obj.SetLabels(map[string]string{v1alpha1.NodeLabel: r.nodeName})
	require.NoError(r.t, r.env.Client.Create(r.t.Context(), obj))
	return obj
}

func (r *rig) zpool(name, spec string) *v1alpha1.ZPool {
	return create(r, &v1alpha1.ZPool{}, name, fmt.Sprintf("nodeName: %s, poolName: %s, %s", r.nodeName, poolName, spec))
}

// tank returns the pool of the rig's Datasets once it is ready.
func (r *rig) tank() *v1alpha1.ZPool {
	pool := r.zpool("tank", mirror)
	r.await(pool, available)
	return pool
}

func (r *rig) dataset(name, path, spec string) *v1alpha1.Dataset {
	return create(r, &v1alpha1.Dataset{}, name, fmt.Sprintf("pool: %s-tank, path: %s, %s", r.nodeName, path, spec))
}

func (r *rig) readyDataset(name, spec string) *v1alpha1.Dataset {
	r.t.Helper()
	d := r.dataset(name, name, spec)
	r.await(d, available)
	return d
}

func (r *rig) export(name, dataset, spec string) *v1alpha1.ZVolExport {
	return create(r, &v1alpha1.ZVolExport{}, name, fmt.Sprintf("dataset: %s-%s, %s", r.nodeName, dataset, spec))
}

func (r *rig) znode() *v1alpha1.ZNode {
	return &v1alpha1.ZNode{ObjectMeta: metav1.ObjectMeta{Name: r.nodeName}}
}

func (r *rig) patch(obj client.Object, patch string) {
	r.t.Helper()
	data, err := yaml.YAMLToJSON([]byte(patch))
	require.NoError(r.t, err)
	require.NoError(r.t, r.env.Client.Patch(r.t.Context(), obj, client.RawPatch(types.MergePatchType, data)))
}

func (r *rig) pause(obj client.Object, paused bool) {
	r.patch(obj, fmt.Sprintf("metadata: {annotations: {%s: '%t'}}", v1alpha1.PausedAnnotation, paused))
}

// poke asks for a pass.
func (r *rig) poke(obj client.Object) {
	r.patch(obj, fmt.Sprintf("metadata: {annotations: {poked: '%d'}}", counter.Add(1)))
}

// reread does at once what a command by hand causes after a few seconds.
func (r *rig) reread() {
	_ = r.node.Pools.Of(poolName).Resync(r.t.Context())
}

// state is the status of Ready, and whether the object is Stalled.
type state string

const (
	ready        state = "True"
	waiting      state = "False"
	unknown      state = "Unknown"
	stalled      state = "False, stalled"
	readyStalled state = "True, stalled"
)

// verdict has the reason of Ready.
type verdict struct {
	state  state
	reason v1alpha1.Reason
}

var available = verdict{ready, v1alpha1.ReasonAvailable}

// until reads obj again and again until check holds.
func (r *rig) until(obj client.Object, check func(c *assert.CollectT)) {
	r.t.Helper()
	testenv.Eventually(r.t, func(c *assert.CollectT) {
		require.NoError(c, r.env.Client.Get(r.t.Context(), client.ObjectKeyFromObject(obj), obj))
		check(c)
	})
}

// await returns the message of Ready.
func (r *rig) await(obj v1alpha1.Object, want verdict) string {
	r.t.Helper()
	r.until(obj, func(c *assert.CollectT) {
		condition := outcome.Get(obj, v1alpha1.Ready)
		require.NotNil(c, condition)
		got := verdict{state(condition.Status), v1alpha1.Reason(condition.Reason)}
		if outcome.Get(obj, v1alpha1.Stalled) != nil {
			got.state += ", stalled"
		}
		assert.Equal(c, want, got, condition.Message)
		assert.Equal(c, obj.GetGeneration(), obj.Common().ObservedGeneration)
	})
	return outcome.Get(obj, v1alpha1.Ready).Message
}

func (r *rig) awaitSummary(obj v1alpha1.Object, want v1alpha1.Reason) {
	r.t.Helper()
	r.until(obj, func(c *assert.CollectT) { assert.Equal(c, want, obj.Common().Summary) })
}

func (r *rig) delete(obj client.Object) {
	require.NoError(r.t, r.env.Client.Delete(r.t.Context(), obj))
}

func (r *rig) awaitGone(obj client.Object) {
	r.t.Helper()
	testenv.Eventually(r.t, func(c *assert.CollectT) {
		err := r.env.Client.Get(r.t.Context(), client.ObjectKeyFromObject(obj), obj)
		assert.True(c, apierrors.IsNotFound(err), "%+v", obj)
	})
}

func (r *rig) remove(obj client.Object) {
	r.t.Helper()
	r.delete(obj)
	r.awaitGone(obj)
}

// onDisk returns the dataset at a path in the pool, or nil.
func (r *rig) onDisk(path string) *zfs.Dataset {
	d, err := r.Start().ZFS.Get(r.t.Context(), strings.TrimSuffix(poolName+"/"+path, "/"))
	assert.NoError(r.t, err)
	return d
}
