package routing

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/csi/attach"
	"github.com/zfs-operator/zfs-operator/internal/testutil/testenv"
)

func TestSnapshotOutlivesItsDataset(t *testing.T) {
	f, _ := routed(t)
	snapshot := func(suffix string) *v1alpha1.DatasetSnapshot {
		return &v1alpha1.DatasetSnapshot{
			ObjectMeta: metav1.ObjectMeta{Name: f.dataset.Name + suffix},
			Spec:       v1alpha1.DatasetSnapshotSpec{Dataset: f.dataset.Name},
		}
	}
	taken, untaken := snapshot("-taken"), snapshot("-untaken")
	f.create(taken, untaken)
	f.wantLabel(f.node.Name, taken, untaken)
	taken.Status.GUID, taken.Status.Pool = "42", f.pool.Name
	require.NoError(t, f.env.Client.Status().Update(t.Context(), taken))

	f.delete(f.dataset)
	f.wantConditions(untaken, "Ready=False", v1alpha1.ReasonDatasetNotFound)
	f.wantNoWrites(settle, taken)

	f.patch(f.pool, `{"spec":{"nodeName":"other"}}`)
	f.wantLabel("other", taken)
}

func TestPoolLabelFollowsThePool(t *testing.T) {
	f, _ := routed(t)
	key := attach.PoolTopologyKey(f.pool.Name)
	want := func(node *corev1.Node, value string) {
		t.Helper()
		testenv.Eventually(t, func(c *assert.CollectT) {
			node.Labels = nil
			require.NoError(c, f.reload(node))
			assert.Equal(c, value, node.Labels[key])
		})
	}
	want(f.node, "true")
	f.patch(f.node, `{"metadata":{"labels":{"`+key+`":null}}}`)
	want(f.node, "true")

	other := newFixture(t).node
	f.patch(f.pool, `{"spec":{"nodeName":"`+other.Name+`"}}`)
	want(f.node, "")
	f.create(other)
	want(other, "true")

	f.delete(f.pool)
	f.wantConditions(f.dataset, "Ready=False", v1alpha1.ReasonPoolNotFound)
	want(other, "true")
}
