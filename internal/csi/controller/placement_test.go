package controller

import (
	"slices"
	"strings"
	"testing"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/csi/attach"
)

func on(nodes ...string) (topologies []*spec.Topology) {
	for _, node := range nodes {
		topologies = append(topologies, &spec.Topology{Segments: map[string]string{attach.NodeTopologyKey: node}})
	}
	return topologies
}

// poolOn is a pool with the name of its node.
func poolOn(node string, room v1alpha1.Usage, ready metav1.ConditionStatus) candidate {
	pool := &v1alpha1.ZPool{ObjectMeta: metav1.ObjectMeta{Name: node}, Spec: v1alpha1.ZPoolSpec{
		NodeName: node, PoolSettings: v1alpha1.PoolSettings{Vdevs: []v1alpha1.VdevGroup{{Name: "data", Type: "mirror", Devices: []string{"a", "b"}}}},
	}}
	pool.Status.GUID, pool.Status.Capacity.Available = "1", room
	pool.Status.Conditions = []metav1.Condition{{Type: v1alpha1.Ready, Status: ready, Reason: "Test", LastTransitionTime: metav1.Now()}}
	return candidate{ZPool: pool, topology: on(node)[0].GetSegments()}
}

func TestChoosePool(t *testing.T) {
	pools := []candidate{poolOn("small", "1.5Gi", "True"), poolOn("large", "100Gi", "True"), poolOn("down", "1Ti", "Unknown")}
	for name, c := range map[string]struct {
		requisite, preferred []*spec.Topology
		size                 int64
		want                 string
		code                 codes.Code
	}{
		"roomiest":           {size: gi, want: "large"},
		"preferred":          {preferred: on("worker", "small", "large"), size: gi, want: "small"},
		"preferred but full": {preferred: on("small"), size: 10 * gi, want: "large"},
		"required and full":  {requisite: on("small"), size: 10 * gi, code: codes.ResourceExhausted, want: "small is too full, with 1.5Gi available"},
		"none on the node":   {requisite: on("worker"), size: gi, code: codes.ResourceExhausted, want: "large is on node large"},
		"nothing fits":       {size: 200 * gi, code: codes.ResourceExhausted, want: "down is not ready"},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := choosePool(pools, &spec.TopologyRequirement{Requisite: c.requisite, Preferred: c.preferred}, c.size, nil)
			if c.code != codes.OK {
				wantError(t, err, c.code, c.want)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, c.want, got.Name)
		})
	}
}

func TestBurstIsSpread(t *testing.T) {
	pools := []candidate{poolOn("a", "10Gi", "True"), poolOn("b", "9Gi", "True")}
	var p reservations
	var got string
	for _, volume := range []string{"1", "1", "2", "3", "4"} {
		pool, err := p.reserve(volume, pools, nil, 4*gi)
		require.NoError(t, err)
		got += pool.Name
	}
	assert.Equal(t, "aabab", got)
}

func TestLockedParentTakesNoVolume(t *testing.T) {
	at := func(name, path string, key v1alpha1.KeyState) (d v1alpha1.Dataset) {
		d.Name, d.Spec.Pool, d.Spec.Path, d.Status.Encryption.Key = name, "large", path, key
		return d
	}
	datasets := []v1alpha1.Dataset{at("open", "safe/open", v1alpha1.KeyLoaded), at("safe", "", v1alpha1.KeyLocked)}
	for place, want := range map[string]string{"large/safe": "safe", "large/safe/volumes": "safe", "large/safer": "", "large/safe/open/volumes": "", "small/safe": ""} {
		pool, parent, _ := strings.Cut(place, "/")
		locked, err := lockedParent(pool, parent, func(place string) ([]v1alpha1.Dataset, error) {
			return slices.DeleteFunc(slices.Clone(datasets), func(d v1alpha1.Dataset) bool { return d.Place() != place }), nil
		})
		require.NoError(t, err)
		assert.Equal(t, want, locked, place)
	}

	pools := []candidate{poolOn("large", "100Gi", "True"), poolOn("small", "2Gi", "True")}
	pools[0].lockedParent = "safe"
	chosen, err := choosePool(pools, nil, gi, nil)
	require.NoError(t, err)
	assert.Equal(t, "small", chosen.Name)
	_, err = choosePool(pools[:1], nil, gi, nil)
	wantError(t, err, codes.FailedPrecondition, "the key of Dataset safe")
}
