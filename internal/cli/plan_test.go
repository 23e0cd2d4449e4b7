package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

func planWith(id string) *v1alpha1.Plan {
	return &v1alpha1.Plan{
		ID: id, Steps: []v1alpha1.PlanStep{{Description: "add a mirror", Commands: []string{"zpool add tank mirror a b"}}},
		Capacity: v1alpha1.PlanCapacity{Before: "4Ti", After: "8Ti"},
	}
}

func (r *rig) approvalOf(obj client.Object) string {
	require.NoError(r, r.api.Get(r.Context(), client.ObjectKeyFromObject(obj), obj))
	return obj.GetAnnotations()[v1alpha1.ApproveAnnotation]
}

func TestApproveTakesOnlyAYes(t *testing.T) {
	pool, dataset := &v1alpha1.ZPool{ObjectMeta: named("tank")}, &v1alpha1.Dataset{ObjectMeta: named("tank")}
	pool.Status.Plan, dataset.Status.Plan = planWith("p1"), planWith("p2")
	r := newRig(t, pool, dataset, &v1alpha1.ZPool{ObjectMeta: named("idle")})
	assert.Contains(t, r.ok("plan"), "$ zpool add tank mirror a b\n  Usable space: 4Ti → 8Ti\nTo run it: kubectl zfs approve zpool/tank")
	assert.Contains(t, r.fails("approve tank --yes"), "write zpool/tank or dataset/tank")
	assert.Contains(t, r.fails("approve idle --yes"), "no plan that waits")
	assert.Contains(t, r.fails("plan tnak"), "is named tnak")
	for _, r.stdin = range []string{"", "\n", "no\n", "yesterday\n"} {
		assert.Contains(t, r.fails("approve ZPool/tank"), "not confirmed")
		assert.Empty(t, r.approvalOf(pool))
	}
	r.stdin = "Y\n"
	assert.Contains(t, r.ok("approve zpool/tank"), "add a mirror")
	assert.Equal(t, "p1", r.approvalOf(pool))
	assert.Empty(t, r.approvalOf(dataset))
}

func TestApproveOfASetCoversItsPools(t *testing.T) {
	pool := func(name, set string) *v1alpha1.ZPool {
		p := &v1alpha1.ZPool{ObjectMeta: named(name)}
		p.Labels, p.Status.Plan = map[string]string{v1alpha1.SetLabel: set}, planWith("p"+name)
		return p
	}
	a, b, c := pool("a", "bricks"), pool("b", "bricks"), pool("c", "other")
	r := newRig(t, a, b, c, &v1alpha1.ZPoolSet{ObjectMeta: named("bricks")})
	r.ok("approve bricks --yes")
	assert.Equal(t, []string{"pa", "pb", ""}, []string{r.approvalOf(a), r.approvalOf(b), r.approvalOf(c)})
}

func TestPreviewShowsFieldsAndStepsAndChangesNothing(t *testing.T) {
	pool := tankOn(nodeWith("n", 4), 1, 4)
	pool.Spec.Vdevs = []v1alpha1.VdevGroup{{Name: "l2", Role: "cache", Devices: []string{"c"}}, {Name: "data", Type: "mirror", Devices: []string{"a", "b"}}}
	r := newRig(t, pool)
	r.finds(v1alpha1.Findings{Plan: &v1alpha1.Plan{Steps: []v1alpha1.PlanStep{{Description: "remove c", Approved: true}, {Description: "replace b"}}}})
	r.stdin = `# only a comment
---
apiVersion: zfs-operator.io/v1alpha1
kind: ZPool
metadata: {name: tank}
spec: {nodeName: "n", vdevs: [{name: data, type: mirror, devices: [a, d]}], rootProperties: {atime: off}}
---
apiVersion: zfs-operator.io/v1alpha1
kind: ZPool
metadata: {name: fresh}
spec: {nodeName: "n", vdevs: [{name: data, type: stripe, devices: [e]}]}
`
	assert.Contains(t, r.ok("plan -f -"), `zpool/tank would be changed
  + spec.rootProperties.atime: false
  ~ spec.vdevs[data].devices[1]: b → d
  - spec.vdevs[l2].devices[0]: c
  - spec.vdevs[l2].name: l2
  - spec.vdevs[l2].role: cache
  1. remove c (needs no approval)
  2. replace b (waits for approval)
zpool/fresh would be created
`)
	require.Len(t, r.asked, 2)
	assert.Equal(t, []string{"tank", "n", "fresh"}, []string{r.asked[0].Pool, r.asked[1].NodeName, r.asked[1].Inspect.Name})
	var pools v1alpha1.ZPoolList
	require.NoError(t, r.api.List(t.Context(), &pools))
	require.Len(t, pools.Items, 1)
	assert.Equal(t, pool.Spec, pools.Items[0].Spec)

	r.agentFails("a raidz cannot shrink")
	assert.Contains(t, r.fails("plan -f -"), "✗ a raidz cannot shrink")
}
