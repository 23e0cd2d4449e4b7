package routing

import (
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

func TestTasksAreRoutedUntilTheyEnd(t *testing.T) {
	f, _ := routed(t)
	task := func(suffix string, spec v1alpha1.ZTaskSpec) *v1alpha1.ZTask {
		return &v1alpha1.ZTask{ObjectMeta: metav1.ObjectMeta{Name: f.pool.Name + suffix}, Spec: spec}
	}
	done := task("-done", v1alpha1.ZTaskSpec{Action: "Scrub", Pool: f.pool.Name})
	scrub := task("-scrub", done.Spec)
	wipe := task("-wipe", v1alpha1.ZTaskSpec{Action: "Wipe", NodeName: f.node.Name, Disk: "a"})
	rebalance := task("-rebalance", v1alpha1.ZTaskSpec{Action: "Rebalance", Dataset: f.dataset.Name})
	f.create(done, scrub, wipe, rebalance)
	f.wantLabel(f.node.Name, done, scrub, wipe, rebalance)
	done.Status.Phase = v1alpha1.TaskSucceeded
	require.NoError(t, f.env.Client.Status().Update(t.Context(), done))

	f.delete(f.pool)
	f.wantConditions(scrub, "Ready=False", v1alpha1.ReasonPoolNotFound, f.pool.Name)
	f.wantConditions(rebalance, "Ready=False", v1alpha1.ReasonPoolNotFound, f.pool.Name)
	require.NoError(t, f.reload(done))
	require.Empty(t, done.Status.Conditions)
	f.wantNoWrites(settle, done)
}
