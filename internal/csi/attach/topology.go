package attach

import "github.com/zfs-operator/zfs-operator/api/v1alpha1"

// PoolTopologyKey is the label that is "true" on the Node of a pool. A local volume's node affinity
// names it instead of the host, so that the volume follows its pool.
func PoolTopologyKey(pool string) string {
	return "pool.zfs-operator.io/" + v1alpha1.NodeLabelValue(pool)
}
