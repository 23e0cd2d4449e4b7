// Package agenttest runs an agent for tests, on the wiring that cmd uses, with a fake node and a real API server.
package agenttest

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
	PoolName   = fakenode.Pool
	Namespace  = "default"
	InternalIP = "192.0.2.11"
	Mirror     = "vdevs: [{name: data, type: mirror, devices: [D0, D1]}]"
)

var counter atomic.Int32

// Rig is a node of its own with a running agent. Its objects' names start with the node's.
type Rig struct {
	*fakenode.Host
	T        *testing.T
	Env      *testenv.Env
	NodeName string
	Node     *node.Node
	stop     func()
	// Writes counts the agent's requests to change one of our objects.
	Writes atomic.Int32
	// refuseWrites makes them fail, as those of a killed agent never arrive.
	refuseWrites atomic.Bool
	// WatchesHealth installs smartctl. It is off unless a test wants it, since SMART would show among every other test's calls.
	WatchesHealth bool
	MaxDatasets   int
}

func NewRig(t *testing.T) *Rig {
	t.Parallel()
	return NewRigOn(t, testenv.Shared(t))
}

func NewRigOn(t *testing.T, env *testenv.Env) *Rig {
	r := &Rig{Host: fakenode.New(t), T: t, Env: env, NodeName: fmt.Sprint("n", counter.Add(1))}
	require.NoError(t, env.Client.Create(t.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: r.NodeName},
		Status:     corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: InternalIP}}},
	}))
	r.start()
	return r
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func (r *Rig) start() {
	config := rest.CopyConfig(r.Env.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) {
			if req.Method != http.MethodGet && strings.Contains(req.URL.Path, v1alpha1.GroupVersion.Group) {
				if r.Writes.Add(1); r.refuseWrites.Load() {
					return nil, errors.New("the agent is dead")
				}
			}
			return next.RoundTrip(req)
		})
	})
	options, node := agent.Options{NodeName: r.NodeName, Namespace: Namespace, Resync: time.Hour, MaxDatasets: r.MaxDatasets}, r.Start()
	if r.Node = node; !r.WatchesHealth {
		node.SMART.LookPath = func(string) (string, error) { return "", exec.ErrNotFound }
	}
	r.stop = r.Env.Run(r.T, testenv.Manager{Config: config, Cache: options.CacheOptions(), Setup: func(mgr manager.Manager) error {
		return agent.Setup(r.T.Context(), mgr, options, node, prometheus.NewRegistry())
	}})
}

// WhileStopped keeps the agent from seeing a change half done.
func (r *Rig) WhileStopped(change func()) {
	r.stop()
	change()
	r.ForgetCalls()
	r.start()
}

// Create labels the object as the manager would.
func Create[O client.Object](r *Rig, obj O, name, spec string) O {
	r.T.Helper()
	require.NoError(r.T, yaml.UnmarshalStrict([]byte("spec: {"+spec+"}"), obj))
	obj.SetName(r.NodeName + "-" + name)
	obj.SetLabels(map[string]string{v1alpha1.NodeLabel: r.NodeName})
	require.NoError(r.T, r.Env.Client.Create(r.T.Context(), obj))
	return obj
}

func (r *Rig) ZPool(name, spec string) *v1alpha1.ZPool {
	return Create(r, &v1alpha1.ZPool{}, name, fmt.Sprintf("nodeName: %s, poolName: %s, %s", r.NodeName, PoolName, spec))
}

// Tank returns the pool of the rig's Datasets once it is ready.
func (r *Rig) Tank() *v1alpha1.ZPool {
	pool := r.ZPool("tank", Mirror)
	r.Await(pool, Available)
	return pool
}

func (r *Rig) Dataset(name, path, spec string) *v1alpha1.Dataset {
	return Create(r, &v1alpha1.Dataset{}, name, fmt.Sprintf("pool: %s-tank, path: %s, %s", r.NodeName, path, spec))
}

func (r *Rig) ReadyDataset(name, spec string) *v1alpha1.Dataset {
	r.T.Helper()
	d := r.Dataset(name, name, spec)
	r.Await(d, Available)
	return d
}

func (r *Rig) Export(name, dataset, spec string) *v1alpha1.ZVolExport {
	return Create(r, &v1alpha1.ZVolExport{}, name, fmt.Sprintf("dataset: %s-%s, %s", r.NodeName, dataset, spec))
}

func (r *Rig) ZNode() *v1alpha1.ZNode {
	return &v1alpha1.ZNode{ObjectMeta: metav1.ObjectMeta{Name: r.NodeName}}
}

func (r *Rig) Patch(obj client.Object, Patch string) {
	r.T.Helper()
	data, err := yaml.YAMLToJSON([]byte(Patch))
	require.NoError(r.T, err)
	require.NoError(r.T, r.Env.Client.Patch(r.T.Context(), obj, client.RawPatch(types.MergePatchType, data)))
}

func (r *Rig) Pause(obj client.Object, paused bool) {
	r.Patch(obj, fmt.Sprintf("metadata: {annotations: {%s: '%t'}}", v1alpha1.PausedAnnotation, paused))
}

// Poke asks for a pass.
func (r *Rig) Poke(obj client.Object) {
	r.Patch(obj, fmt.Sprintf("metadata: {annotations: {poked: '%d'}}", counter.Add(1)))
}

// Reread does at once what a command by hand causes after a few seconds.
func (r *Rig) Reread() {
	_ = r.Node.Pools.Of(PoolName).Resync(r.T.Context())
}

// State is the status of Ready, and whether the object is Stalled.
type State string

const (
	Ready        State = "True"
	Waiting      State = "False"
	Unknown      State = "Unknown"
	Stalled      State = "False, stalled"
	ReadyStalled State = "True, stalled"
)

// Verdict has the reason of Ready.
type Verdict struct {
	State  State
	Reason v1alpha1.Reason
}

// Because returns the verdict of this state with a reason.
func (s State) Because(reason v1alpha1.Reason) Verdict { return Verdict{s, reason} }

var Available = Ready.Because(v1alpha1.ReasonAvailable)

// Until reads obj again and again until check holds.
func (r *Rig) Until(obj client.Object, check func(c *assert.CollectT)) {
	r.T.Helper()
	testenv.Eventually(r.T, func(c *assert.CollectT) {
		require.NoError(c, r.Env.Client.Get(r.T.Context(), client.ObjectKeyFromObject(obj), obj))
		check(c)
	})
}

// Await returns the message of Ready.
func (r *Rig) Await(obj v1alpha1.Object, want Verdict) string {
	r.T.Helper()
	r.Until(obj, func(c *assert.CollectT) {
		condition := outcome.Get(obj, v1alpha1.Ready)
		require.NotNil(c, condition)
		got := Verdict{State(condition.Status), v1alpha1.Reason(condition.Reason)}
		if outcome.Get(obj, v1alpha1.Stalled) != nil {
			got.State += ", stalled"
		}
		assert.Equal(c, want, got, condition.Message)
		assert.Equal(c, obj.GetGeneration(), obj.Common().ObservedGeneration)
	})
	return outcome.Get(obj, v1alpha1.Ready).Message
}

func (r *Rig) AwaitSummary(obj v1alpha1.Object, want v1alpha1.Reason) {
	r.T.Helper()
	r.Until(obj, func(c *assert.CollectT) { assert.Equal(c, want, obj.Common().Summary) })
}

func (r *Rig) Delete(obj client.Object) {
	require.NoError(r.T, r.Env.Client.Delete(r.T.Context(), obj))
}

func (r *Rig) AwaitGone(obj client.Object) {
	r.T.Helper()
	testenv.Eventually(r.T, func(c *assert.CollectT) {
		err := r.Env.Client.Get(r.T.Context(), client.ObjectKeyFromObject(obj), obj)
		assert.True(c, apierrors.IsNotFound(err), "%+v", obj)
	})
}

func (r *Rig) Remove(obj client.Object) {
	r.T.Helper()
	r.Delete(obj)
	r.AwaitGone(obj)
}

// OnDisk returns the dataset at a path in the pool, or nil.
func (r *Rig) OnDisk(path string) *zfs.Dataset {
	d, err := r.Start().ZFS.Get(r.T.Context(), strings.TrimSuffix(PoolName+"/"+path, "/"))
	assert.NoError(r.T, err)
	return d
}
