package routing

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

const addFinalizer = `{"metadata":{"finalizers":["zfs-operator.io/agent"]}}`

// routed starts a manager and an agent, and waits until every object has its label.
func routed(t *testing.T) (f *fixture, stopAgent func()) {
	f = newFixture(t)
	stopAgent = f.runAgent(0)
	f.createAll()
	f.runManager(testLease)
	f.wantLabel(f.node.Name, f.all()...)
	return f, stopAgent
}

func TestLabelsAreAllThatALiveAgentsObjectsGet(t *testing.T) {
	f, _ := routed(t)
	f.wantNoWrites(testLease+settle, f.all()...)
	for _, obj := range f.all() {
		assert.EqualValues(t, 1, obj.GetGeneration())
		assert.Equal(t, v1alpha1.CommonStatus{ObservedGeneration: -1}, *obj.Common())
	}
}

func TestLabelIsPutBack(t *testing.T) {
	f, _ := routed(t)
	f.patch(f.dataset, `{"metadata":{"labels":{"zfs-operator.io/node":"elsewhere","team":"video"}}}`)
	f.patch(f.export, `{"metadata":{"labels":null}}`)
	f.wantLabel(f.node.Name, f.all()...)
	assert.Equal(t, "video", f.dataset.Labels["team"])
}

func TestLabelsFollowAPoolToAnotherNode(t *testing.T) {
	f, _ := routed(t)
	f.patch(f.pool, `{"spec":{"nodeName":"other"}}`)
	f.wantLabel("other", f.pool, f.dataset, f.export)
}

func TestNodeNameTooLongForALabel(t *testing.T) {
	f := newFixtureOn(t, strings.Repeat("rack.", 20)+"example.com")
	f.runManager(testLease)
	f.create(f.pool)
	f.wantLabel(v1alpha1.NodeLabelValue(f.node.Name), f.pool)
	f.wantConditions(f.pool, "Ready=False Stalled=True", v1alpha1.ReasonNodeNotFound, f.node.Name)
	f.create(f.node)
	f.wantConditions(f.pool, "Ready=Unknown", v1alpha1.ReasonAgentDown, f.node.Name)
}

func TestObjectsAppliedInReverseOrder(t *testing.T) {
	f := newFixture(t)
	// No step may have to wait for the grace to end.
	f.runManager(time.Hour)

	f.create(f.export)
	f.wantConditions(f.export, "Ready=False", v1alpha1.ReasonDatasetNotFound, "no Dataset "+f.dataset.Name, "apply it")
	assert.NotContains(t, f.export.Labels, v1alpha1.NodeLabel)

	f.create(f.dataset)
	for _, obj := range []v1alpha1.Object{f.dataset, f.export} {
		f.wantConditions(obj, "Ready=False", v1alpha1.ReasonPoolNotFound, "no ZPool "+f.pool.Name, "apply it")
	}

	f.create(f.pool, f.znode)
	for _, obj := range f.all() {
		f.wantConditions(obj, "Ready=False Stalled=True", v1alpha1.ReasonNodeNotFound, "no Node "+f.node.Name, "join it")
	}
	f.wantLabel(f.node.Name, f.all()...)

	f.node.Labels = nil
	f.create(f.node)
	for _, obj := range f.all() {
		f.wantConditions(obj, "Ready=False Stalled=True", v1alpha1.ReasonNodeNotLabelled, f.node.Name+" zfs-operator.io/storage=true")
	}

	f.patch(f.node, `{"metadata":{"labels":{"zfs-operator.io/storage":"true"}}}`)
	for _, obj := range f.all() {
		f.wantConditions(obj, "Ready=Unknown", v1alpha1.ReasonAgentDown, f.node.Name, "kubectl -n zfs-operator get pods")
	}
}

func TestAgentGoesAndComesBack(t *testing.T) {
	f, stopAgent := routed(t)
	f.agentWrites(f.pool, v1alpha1.Ready, v1alpha1.Healthy, v1alpha1.Stalled)
	f.pool.Status.GUID = "42"
	require.NoError(t, f.env.Client.Status().Update(t.Context(), f.pool))
	f.agentWrites(f.export, v1alpha1.Ready)

	stopAgent()
	f.wantConditions(f.pool, "Ready=Unknown Healthy=Unknown", v1alpha1.ReasonAgentDown)
	f.wantConditions(f.export, "Ready=Unknown", v1alpha1.ReasonAgentDown)
	assert.Equal(t, "42", f.pool.Status.GUID, "without its GUID a pool could be created again")
	f.wantNoWrites(settle, f.pool, f.export)

	stopAgent = f.runAgent(0)
	f.agentWrites(f.pool, v1alpha1.Ready, v1alpha1.Healthy)
	f.wantNoWrites(settle, f.pool, f.export)

	stopAgent()
	f.wantConditions(f.pool, "Ready=Unknown Healthy=Unknown", v1alpha1.ReasonAgentDown)
}

func TestLapseIsJudgedByTheManagersClock(t *testing.T) {
	behind, ahead := newFixture(t), newFixture(t)
	behind.runAgent(-time.Hour)
	behind.createAll()
	ahead.create(ahead.lease(time.Hour))
	ahead.createAll()
	behind.runManager(testLease)

	ahead.wantConditions(ahead.pool, "Ready=Unknown", v1alpha1.ReasonAgentDown)
	behind.wantLabel(behind.node.Name, behind.pool)
	behind.wantNoWrites(settle, behind.pool)
	assert.Empty(t, behind.pool.Status.Conditions)
}

func TestNewManagerGivesGrace(t *testing.T) {
	for name, hasLease := range map[string]bool{"old Lease": true, "no Lease": false} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			if hasLease {
				f.create(f.lease(-time.Hour))
			}
			f.createAll()
			f.agentWrites(f.pool, v1alpha1.Ready)
			started := time.Now()
			f.runManager(testLease)
			f.wantConditions(f.pool, "Ready=Unknown", v1alpha1.ReasonAgentDown)
			assert.GreaterOrEqual(t, time.Since(started), testLease)
		})
	}
}

func TestLeaseInAnotherNamespaceDoesNotCount(t *testing.T) {
	f := newFixture(t)
	lease := f.lease(0)
	lease.Namespace, lease.Spec.LeaseDurationSeconds = "default", new(int32(3600))
	f.create(lease)
	f.createAll()
	f.runManager(testLease)
	f.wantConditions(f.pool, "Ready=Unknown", v1alpha1.ReasonAgentDown)
}

func TestRestartedManagerWritesNothing(t *testing.T) {
	f := newFixture(t)
	f.create(f.pool, f.export)
	stop := f.runManager(testLease)
	f.wantConditions(f.pool, "Ready=False Stalled=True", v1alpha1.ReasonNodeNotFound)
	f.wantConditions(f.export, "Ready=False", v1alpha1.ReasonDatasetNotFound)
	stop()
	f.runManager(testLease)
	f.wantNoWrites(testLease+settle, f.pool, f.export)
}

func TestLiveAgentKeepsTheStatusWhenItsNodeLosesTheLabel(t *testing.T) {
	f, stopAgent := routed(t)
	f.agentWrites(f.pool, v1alpha1.Ready, v1alpha1.Healthy)
	f.patch(f.node, `{"metadata":{"labels":null}}`)
	f.wantNoWrites(settle, f.pool)
	stopAgent()
	f.wantConditions(f.pool, "Ready=False Healthy=Unknown Stalled=True", v1alpha1.ReasonNodeNotLabelled)
}

func TestOrphansKeepTheirLabel(t *testing.T) {
	f, _ := routed(t)
	f.agentWrites(f.export, v1alpha1.Ready)
	f.delete(f.pool)
	f.wantConditions(f.dataset, "Ready=False", v1alpha1.ReasonPoolNotFound)
	f.wantNoWrites(settle, f.export)
	f.wantLabel(f.node.Name, f.dataset)

	// A pass that began before the pool went may still write.
	f.agentWrites(f.dataset, v1alpha1.Ready)
	f.wantConditions(f.dataset, "Ready=False", v1alpha1.ReasonPoolNotFound)

	f.delete(f.dataset)
	f.wantConditions(f.export, "Ready=False", v1alpha1.ReasonDatasetNotFound)
	f.wantLabel(f.node.Name, f.export)
}

func TestDeletedOrphanIsLeftToALiveAgent(t *testing.T) {
	f, stopAgent := routed(t)
	f.patch(f.dataset, addFinalizer)
	f.delete(f.pool)
	f.wantConditions(f.dataset, "Ready=False", v1alpha1.ReasonPoolNotFound)
	f.delete(f.dataset)
	f.agentWrites(f.dataset, v1alpha1.Ready, v1alpha1.Stalled)
	f.wantNoWrites(settle, f.dataset)

	stopAgent()
	f.wantConditions(f.dataset, "Ready=Unknown", v1alpha1.ReasonAgentDown, "deletion waits", "Release the finalizers")
}

func TestFinalizerOutlivesItsNode(t *testing.T) {
	f, stopAgent := routed(t)
	f.patch(f.dataset, addFinalizer)
	stopAgent()
	f.delete(f.node)
	f.wantConditions(f.dataset, "Ready=False Stalled=True", v1alpha1.ReasonNodeNotFound)
	f.delete(f.dataset)
	f.wantConditions(f.dataset, "Ready=False Stalled=True", v1alpha1.ReasonNodeNotFound,
		"deletion waits", "Release the finalizers", "dataset/"+f.dataset.Name)
	assert.Equal(t, []string{v1alpha1.Finalizer}, f.dataset.Finalizers)
}
