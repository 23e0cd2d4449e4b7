package zpoolset

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/yaml"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/testutil/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// fixture runs the controller with the manager's rights. Its set selects the nodes with the label fleet=NAME.
type fixture struct {
	t      *testing.T
	client client.Client
	name   string
}

func newFixture(t *testing.T, name string, nodes ...string) *fixture {
	env := testenv.Shared(t)
	env.Run(t, testenv.Manager{Config: env.AsManager(t), Setup: Setup})
	f := &fixture{t, env.Client, name}
	for _, node := range nodes {
		f.addNode(node)
	}
	return f
}

func (f *fixture) addNode(name string) {
	require.NoError(f.t, f.client.Create(f.t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"fleet": f.name}}}))
}

func (f *fixture) set() *v1alpha1.ZPoolSet {
	return &v1alpha1.ZPoolSet{ObjectMeta: metav1.ObjectMeta{Name: f.name}}
}

func (f *fixture) pool(node string) *v1alpha1.ZPool {
	return &v1alpha1.ZPool{ObjectMeta: metav1.ObjectMeta{Name: f.name + "-" + node}}
}

func (f *fixture) createSet() {
	set := f.set()
	require.NoError(f.t, yaml.UnmarshalStrict(fmt.Appendf(nil, `spec:
  nodeSelector: {matchLabels: {fleet: %s}}
  template:
    metadata: {labels: {tier: bulk}, annotations: {note: hello}}
    spec:
      vdevs: [{name: data, type: mirror, width: 2, selector: {minSize: 4000000000}}]
      properties: {ashift: 12, autotrim: on}
      trashRetention: 168h`, f.name), set))
	require.NoError(f.t, f.client.Create(f.t.Context(), set))
}

func (f *fixture) patch(obj client.Object, patch string) {
	json, err := yaml.YAMLToJSON([]byte(patch))
	require.NoError(f.t, err)
	require.NoError(f.t, f.client.Patch(f.t.Context(), obj, client.RawPatch(types.MergePatchType, json)))
}

func await[T client.Object](f *fixture, obj T, check func(*assert.CollectT, T)) T {
	f.t.Helper()
	var fresh T
	testenv.Eventually(f.t, func(c *assert.CollectT) {
		fresh = obj.DeepCopyObject().(T)
		require.NoError(c, f.client.Get(f.t.Context(), client.ObjectKeyFromObject(obj), fresh))
		check(c, fresh)
	})
	return fresh
}

func (f *fixture) awaitPool(node string) *v1alpha1.ZPool {
	f.t.Helper()
	return await(f, f.pool(node), func(*assert.CollectT, *v1alpha1.ZPool) {})
}

// awaitSummary also wants the text in one of the set's conditions.
func (f *fixture) awaitSummary(reason v1alpha1.Reason, text string) *v1alpha1.ZPoolSet {
	f.t.Helper()
	return await(f, f.set(), func(c *assert.CollectT, set *v1alpha1.ZPoolSet) {
		assert.Equal(c, set.Generation, set.Status.ObservedGeneration)
		assert.Equal(c, reason, set.Status.Summary)
		assert.Contains(c, fmt.Sprint(set.Status.Conditions), text)
	})
}

// report plays the agent, which finds the pool Ready and Healthy but for what edit changes.
func (f *fixture) report(node string, edit func(*v1alpha1.ZPool)) {
	f.t.Helper()
	await(f, f.pool(node), func(c *assert.CollectT, pool *v1alpha1.ZPool) {
		pool.Status = v1alpha1.ZPoolStatus{}
		outcome.Set(pool, v1alpha1.Ready, metav1.ConditionTrue, v1alpha1.ReasonAvailable, "")
		outcome.Set(pool, v1alpha1.Healthy, metav1.ConditionTrue, v1alpha1.ReasonHealthy, "")
		if edit != nil {
			edit(pool)
		}
		assert.NoError(c, f.client.Status().Update(f.t.Context(), pool))
	})
}

func withPlan(id string) func(*v1alpha1.ZPool) {
	return func(pool *v1alpha1.ZPool) {
		pool.Status.Plan = &v1alpha1.Plan{ID: id, Steps: []v1alpha1.PlanStep{{Description: "add a vdev", Digest: "d"}}}
	}
}

func TestEachNodeGetsAPoolThatFollowsTheTemplate(t *testing.T) {
	f := newFixture(t, "edit")
	f.createSet()
	f.awaitSummary(v1alpha1.ReasonNoNodesMatch, "fleet=edit")
	f.addNode("e1")
	pool := f.awaitPool("e1")
	assert.Equal(t, []string{"e1", "edit"}, []string{pool.Spec.NodeName, pool.ZFSName()})
	assert.Equal(t, map[string]string{"tier": "bulk", v1alpha1.SetLabel: "edit"}, pool.Labels)
	assert.Equal(t, "hello", pool.Annotations["note"])
	assert.Empty(t, pool.OwnerReferences, "the garbage collector would delete it with the set")
	f.awaitSummary(v1alpha1.ReasonPoolNotReady, "edit-e1")
	f.report("e1", nil)
	f.awaitSummary(v1alpha1.ReasonAvailable, "")

	f.patch(pool, "metadata: {labels: {mine: kept}}")
	f.patch(f.set(), "spec: {template: {metadata: {labels: {tier: null, rack: r4}, annotations: null}, spec: {properties: {autotrim: null}}}}")
	pool = await(f, f.pool("e1"), func(c *assert.CollectT, pool *v1alpha1.ZPool) {
		assert.NotContains(c, pool.Spec.Properties, "autotrim")
	})
	assert.Equal(t, map[string]string{"mine": "kept", "rack": "r4", v1alpha1.SetLabel: "edit"}, pool.Labels)
	assert.NotContains(t, pool.Annotations, "note")
	assert.Zero(t, f.awaitSummary(v1alpha1.ReasonPoolNotReady, "yet to report").Status.Ready)

	f.patch(pool, "spec: {autoReplace: false}")
	await(f, f.pool("e1"), func(c *assert.CollectT, pool *v1alpha1.ZPool) { assert.Nil(c, pool.Spec.AutoReplace) })
}

func TestASettledSetWritesNothing(t *testing.T) {
	f := newFixture(t, "calm", "c1")
	f.createSet()
	f.report("c1", nil)
	set := f.awaitSummary(v1alpha1.ReasonAvailable, "")

	readOnly := interceptor.NewClient(testenv.Shared(t).Client, interceptor.Funcs{
		Patch: func(context.Context, client.WithWatch, client.Object, client.Patch, ...client.PatchOption) error {
			return errors.New("patched a pool")
		},
		SubResourceUpdate: func(context.Context, client.Client, string, client.Object, ...client.SubResourceUpdateOption) error {
			return errors.New("wrote the status")
		},
	})
	require.NoError(t, readOnly.Get(t.Context(), client.ObjectKeyFromObject(set), set))
	assert.NoError(t, (&reconciler{client: readOnly}).sync(t.Context(), set))
}

func TestStatusSumsUpThePools(t *testing.T) {
	f := newFixture(t, "sum", "s1", "s2", "s3")
	f.createSet()
	f.report("s1", nil)
	f.report("s2", func(p *v1alpha1.ZPool) {
		outcome.Set(p, v1alpha1.Healthy, metav1.ConditionFalse, v1alpha1.ReasonDegraded, "disk A in bay e0s3 is FAULTED")
	})
	f.report("s3", func(p *v1alpha1.ZPool) {
		outcome.Remove(p, v1alpha1.Healthy)
		outcome.Set(p, v1alpha1.Ready, metav1.ConditionFalse, v1alpha1.ReasonDisksUnavailable, "too few disks")
		outcome.Set(p, v1alpha1.Stalled, metav1.ConditionTrue, v1alpha1.ReasonDisksUnavailable, "too few disks")
	})
	status := f.awaitSummary(v1alpha1.ReasonDisksUnavailable, "ZPool sum-s3: too few disks").Status
	assert.Equal(t, []int32{3, 2, 1}, []int32{status.Nodes, status.Ready, status.Healthy})
	assert.Equal(t, v1alpha1.SetPoolStatus{Name: "sum-s2", NodeName: "s2", Summary: v1alpha1.ReasonDegraded}, status.Pools[1])

	f.report("s3", nil)
	set := f.awaitSummary(v1alpha1.ReasonDegraded, "ZPool sum-s2: disk A in bay e0s3")
	assert.True(t, outcome.IsReady(set))
	assert.Nil(t, outcome.Get(set, v1alpha1.Stalled))
}

func TestApprovalsReachOnlyTheirPools(t *testing.T) {
	f := newFixture(t, "plan", "p1", "p2")
	f.createSet()
	f.report("p1", withPlan("pone"))
	f.report("p2", withPlan("ptwo"))
	assert.Equal(t, "ptwo", f.awaitSummary(v1alpha1.ReasonPlanWaiting, "approve=pone,ptwo").Status.Pools[1].PlanID)
	approves := func(node, id string) {
		t.Helper()
		await(f, f.pool(node), func(c *assert.CollectT, pool *v1alpha1.ZPool) {
			assert.Equal(c, id, pool.Annotations[v1alpha1.ApproveAnnotation])
		})
	}

	f.patch(f.pool("p1"), "metadata: {annotations: {zfs-operator.io/approve: direct}}")
	f.patch(f.set(), `metadata: {annotations: {zfs-operator.io/approve: "pold, PTWO"}}`)
	approves("p2", "ptwo")
	approves("p1", "direct")

	f.patch(f.set(), "metadata: {annotations: {zfs-operator.io/approve: pone}}")
	approves("p1", "pone")
	approves("p2", "")

	f.report("p1", withPlan(""))
	f.report("p2", nil)
	f.awaitSummary(v1alpha1.ReasonPlanRunning, "1 of the pools")
}

func TestPoolsOutliveTheirNodeAndTheirSet(t *testing.T) {
	f := newFixture(t, "keep", "k1", "k2")
	f.createSet()
	f.report("k1", nil)
	first, left := f.awaitPool("k1"), f.awaitPool("k2")
	f.patch(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "k2"}}, "metadata: {labels: {fleet: null}}")
	status := f.awaitSummary(v1alpha1.ReasonAvailable, "").Status
	assert.EqualValues(t, 1, status.Nodes)
	assert.True(t, status.Pools[1].Unmatched)

	f.patch(f.set(), "spec: {template: {spec: {autoReplace: false}}}")
	f.awaitSummary(v1alpha1.ReasonPoolNotReady, "keep-k1")
	require.NoError(t, f.client.Delete(t.Context(), f.set()))
	f.createSet()
	again := await(f, f.pool("k1"), func(c *assert.CollectT, pool *v1alpha1.ZPool) { assert.Nil(c, pool.Spec.AutoReplace) })
	assert.Equal(t, first.UID, again.UID)
	assert.Equal(t, left.ResourceVersion, f.awaitPool("k2").ResourceVersion)
}

func TestSomebodyElsesPoolIsLeftAlone(t *testing.T) {
	f := newFixture(t, "rival", "r1", "r2")
	foreign := f.pool("r1")
	foreign.Spec = v1alpha1.ZPoolSpec{NodeName: "r1", Import: &v1alpha1.PoolImport{GUID: "42"}, PoolSettings: v1alpha1.PoolSettings{PoolName: "rival"}}
	require.NoError(t, f.client.Create(t.Context(), foreign))
	f.createSet()
	assert.NotNil(t, outcome.Get(f.awaitSummary(v1alpha1.ReasonConflict, "rival-r1"), v1alpha1.Stalled))
	f.awaitPool("r2")
	assert.Equal(t, foreign.ResourceVersion, f.awaitPool("r1").ResourceVersion)

	f.patch(foreign, "metadata: {labels: {zfs-operator.io/set: rival}}")
	given := await(f, f.pool("r1"), func(c *assert.CollectT, pool *v1alpha1.ZPool) { assert.NotEmpty(c, pool.Spec.Vdevs) })
	assert.Equal(t, foreign.Spec.Import, given.Spec.Import)
}

func TestAPoolWhoseDisksMovedCountsForItsNewNode(t *testing.T) {
	f := newFixture(t, "move", "m1")
	f.createSet()
	f.patch(f.awaitPool("m1"), "spec: {nodeName: m2}")
	f.awaitSummary(v1alpha1.ReasonConflict, "move-m1")
	f.addNode("m2")
	require.NoError(t, f.client.Delete(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "m1"}}))
	f.report("m1", nil)
	assert.Equal(t, []v1alpha1.SetPoolStatus{{Name: "move-m1", NodeName: "m2", Summary: v1alpha1.ReasonAvailable}},
		f.awaitSummary(v1alpha1.ReasonAvailable, "").Status.Pools)
}

func TestPausedSetsAndPoolsAreNotChanged(t *testing.T) {
	f := newFixture(t, "pause", "u1", "u2")
	f.createSet()
	const pause = `metadata: {annotations: {zfs-operator.io/paused: "%t"}}`
	f.patch(f.awaitPool("u1"), fmt.Sprintf(pause, true))
	f.awaitPool("u2")
	f.report("u1", nil)
	await(f, f.set(), func(c *assert.CollectT, set *v1alpha1.ZPoolSet) { assert.EqualValues(c, 1, set.Status.Ready) })
	f.patch(f.set(), fmt.Sprintf(pause, true)+"\nspec: {template: {spec: {autoReplace: false}}}")
	f.awaitSummary(v1alpha1.ReasonPaused, "pause-u2")
	assert.Nil(t, f.awaitPool("u2").Spec.AutoReplace)

	f.patch(f.set(), fmt.Sprintf(pause, false))
	await(f, f.pool("u2"), func(c *assert.CollectT, pool *v1alpha1.ZPool) { assert.NotNil(c, pool.Spec.AutoReplace) })
	assert.Nil(t, f.awaitPool("u1").Spec.AutoReplace)
}

func TestBadInputIsStalled(t *testing.T) {
	f := newFixture(t, "bad", "b1")
	f.createSet()
	f.patch(f.set(), "spec: {template: {metadata: {labels: {tier: two words}}}}")
	f.awaitSummary(v1alpha1.ReasonInvalidSet, "two words")
	f.patch(f.set(), "spec: {nodeSelector: {matchExpressions: [{key: rack, operator: exists}]}}")
	f.awaitSummary(v1alpha1.ReasonInvalidSet, `"exists"`)
}

func TestLongNamesStayValidAndApart(t *testing.T) {
	node := strings.Repeat("a.", 125)
	one, other := poolName("set", node+"x"), poolName("set", node+"y")
	assert.NotEqual(t, one, other)
	assert.Empty(t, validation.IsDNS1123Subdomain(one))
}
