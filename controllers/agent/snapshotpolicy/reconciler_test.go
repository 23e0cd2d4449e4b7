package snapshotpolicy_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	. "github.com/zfs-operator/zfs-operator/controllers/agent/internal/agenttest"
	"github.com/zfs-operator/zfs-operator/internal/schedule/retention"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// policyOver selects the Datasets as the manager would.
func policyOver(r *Rig, datasets ...*v1alpha1.Dataset) *v1alpha1.SnapshotPolicy {
	for _, d := range datasets {
		r.Patch(d, fmt.Sprintf("metadata: {annotations: {%s: SnapshotPolicy/%s-yearly}}", v1alpha1.SelectedByAnnotation, r.NodeName))
	}
	return Create(r, &v1alpha1.SnapshotPolicy{}, "yearly", "datasets: {}, keep: {yearly: 1}")
}

func snapshots(r *Rig) []string {
	names, err := r.Node.ZFS.SnapshotNames(r.T.Context(), PoolName)
	require.NoError(r.T, err)
	return names
}

func TestOneCommandTakesAllAndOnlyOursArePruned(t *testing.T) {
	r := NewRig(t)
	r.Tank()
	first, second := r.ReadyDataset("first", ""), r.ReadyDataset("second", "")
	r.ReadyDataset("unselected", "")
	series, owner := retention.OfPolicy(r.NodeName+"-yearly"), zfs.PolicyOwner(r.NodeName+"-yearly")
	old := series.Name(time.Now().AddDate(-3, 0, 0))
	r.ByHand("zfs snapshot -o "+zfs.MarkObject+"="+string(owner)+" POOL/first@"+old, "zfs snapshot POOL/second@"+old)

	var policy *v1alpha1.SnapshotPolicy
	r.WhileStopped(func() { policy = policyOver(r, first, second) })
	r.Until(policy, func(c *assert.CollectT) { assert.Len(c, policy.Status.Pools, 1) })
	require.Nil(t, policy.Status.Pools[0].Trouble)
	taken := series.Name(policy.Status.Pools[0].LastSnapshot.Time)
	assert.ElementsMatch(t, []string{PoolName + "/first@" + taken, PoolName + "/second@" + taken, PoolName + "/second@" + old}, snapshots(r))
	assert.Len(t, r.Calls("zfs snapshot"), 1)
}

func TestADatasetThatIsNoLongerOursIsLeftOut(t *testing.T) {
	r := NewRig(t)
	r.Tank()
	d := r.ReadyDataset("data", "")
	var policy *v1alpha1.SnapshotPolicy
	r.WhileStopped(func() {
		r.ByHand("zfs destroy POOL/data", "zfs create -o "+zfs.MarkObject+"=Dataset/"+d.Name+" POOL/data")
		policy = policyOver(r, d)
	})
	r.Until(policy, func(c *assert.CollectT) { assert.Len(c, policy.Status.Pools, 1) })
	require.NotNil(t, policy.Status.Pools[0].Trouble)
	assert.Equal(t, v1alpha1.ReasonDatasetNotReady, policy.Status.Pools[0].Trouble.Reason)
	assert.Empty(t, snapshots(r))
}
