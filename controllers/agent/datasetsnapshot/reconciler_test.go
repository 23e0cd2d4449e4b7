package datasetsnapshot_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	. "github.com/zfs-operator/zfs-operator/controllers/agent/internal/agenttest"
)

func TestSnapshotFollowsItsDatasetToTheTrashAndEndsThere(t *testing.T) {
	r := NewRig(t)
	r.Tank()
	d := r.ReadyDataset("data", Deletes)
	snapshot := Create(r, &v1alpha1.DatasetSnapshot{}, "monday", Deletes+"dataset: "+d.Name)
	r.Await(snapshot, Available)

	r.Remove(d)
	r.Poke(snapshot)
	r.Until(snapshot, func(c *assert.CollectT) { assert.Contains(c, snapshot.Status.ZFSName, "/.trash-") })
	r.Remove(snapshot)
	left, err := r.Node.ZFS.SnapshotNames(t.Context(), PoolName)
	require.NoError(t, err)
	assert.Empty(t, left)
}

// There are more of them than the controller has workers, and no timer would bring them back within the test.
func TestPassesThatWaitForALockHoldNoWorkerAndComeBack(t *testing.T) {
	r := NewRig(t)
	r.Tank()
	d := r.ReadyDataset("data", "")
	unlock, err := r.Node.Pools.Of(PoolName).Lock(t.Context(), d.Status.ZFSName)
	require.NoError(t, err)
	var snapshots []*v1alpha1.DatasetSnapshot
	for i := range 12 {
		s := Create(r, &v1alpha1.DatasetSnapshot{}, fmt.Sprint("s", i), "dataset: "+d.Name)
		r.Until(s, func(c *assert.CollectT) { assert.NotEmpty(c, s.Finalizers) })
		snapshots = append(snapshots, s)
	}
	assert.Empty(t, r.Calls("zfs snapshot"))

	unlock()
	for _, s := range snapshots {
		r.Await(s, Available)
	}
}
