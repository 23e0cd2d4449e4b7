//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

type poolSet struct{ object[*v1alpha1.ZPoolSet] }

func poolSetNamed(name string) poolSet { return poolSet{object[*v1alpha1.ZPoolSet]{name: name}} }

func (s poolSet) poolOn(n node) pool {
	return pool{object[*v1alpha1.ZPool]{name: s.name + "-" + string(n), base: "nodeName: " + string(n)}}
}

func (s poolSet) removeWithPoolsLater(t *testing.T, zfsName string, nodes ...node) {
	t.Cleanup(func() {
		assert.NoError(t, s.remove())
		for _, n := range nodes {
			assert.NoError(t, s.poolOn(n).remove())
			assert.NoError(t, n.destroyPool(zfsName))
		}
	})
}

func TestPoolSetGrowsEveryNodeAndRemovesNothing(t *testing.T) {
	t.Parallel()
	nodes, hardware, set := []node{server, client}, series(2), poolSetNamed(unique("set"))
	key := "e2e.test/" + set.name
	var unlabel func()
	for _, n := range nodes {
		n.fillShelf(t, hardware...)
		unlabel = n.label(t, key, "member")
	}
	set.removeWithPoolsLater(t, set.name, nodes...)
	const spec = "nodeSelector: {matchLabels: {%s: member}}, template: {spec: {vdevs: [{name: data, %s, selector: {model: %s}}]}}"
	set.apply(t, spec, key, "type: stripe", hardware[0].Model)
	assert.EqualValues(t, 2, set.healthy(t).Status.Ready)

	set.apply(t, spec, key, "type: mirror, width: 2", hardware[0].Model)
	ids := mapped(nodes, func(n node) string { return set.poolOn(n).awaitPlan(t, "zpool attach").ID })
	set.await(t, fmt.Sprintf("showing the plans %q", ids), func(s *v1alpha1.ZPoolSet) bool {
		return slices.Equal(ids, mapped(s.Status.Pools, func(p v1alpha1.SetPoolStatus) string { return p.PlanID }))
	})
	set.approve(t, ids...)
	for _, n := range nodes {
		assert.Equal(t, []string{"data mirror 2"}, reportedLayout(set.poolOn(n).settled(t)))
	}

	unlabel()
	set.await(t, "down to one node", func(s *v1alpha1.ZPoolSet) bool { return s.Status.Nodes == 1 })
	set.delete(t)
	for _, n := range nodes {
		assert.Nil(t, set.poolOn(n).nextPass(t).DeletionTimestamp)
		assert.Equal(t, "ONLINE", n.sh(t, "zpool list -H -o health %s", set.name))
	}
}
