//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	crclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	csiattach "github.com/zfs-operator/zfs-operator/internal/csi/attach"
)

func TestVolumePlacement(t *testing.T) {
	t.Parallel()
	needCSI(t)
	const listSnapshots = "properties: {listsnapshots: on}"
	tight, roomy := poolOn(t, server, "1G", listSnapshots), poolOn(t, client, "100G", listSnapshots)
	client.sh(t, "zfs snapshot %s@listed", roomy.name)
	group := unique("group")
	kubectl(t, "label", "zpool", tight.name, roomy.name, "e2e.test/group="+group)
	either := class{name: unique("either"), provisioner: driver, parameters: "protocol: local, poolSelector: e2e.test/group=" + group}
	late := either.late()
	late.name = unique("late")
	create(t, either, late)

	t.Run("the roomy pool wins", func(t *testing.T) {
		for _, c := range createClaims(t, either.claim(), either.claim().sized("10Gi")) {
			d := c.dataset(t)
			assert.Equal(t, roomy.name, d.pool.name)
			assert.Equal(t, d.get(t).Status.GUID, client.sh(t, "zfs get -Hp -o value guid %s", d.zfsName()))
		}
	})

	t.Run("late binding follows the pod", func(t *testing.T) {
		c := createClaims(t, late.claim())[0]
		startPod(t, server, c)
		assert.Equal(t, tight.name, c.dataset(t).pool.name)
	})

	t.Run("capacity is reported for each node", func(t *testing.T) {
		awaitVolumes(t, "CSIStorageCapacity", func() error {
			var list storagev1.CSIStorageCapacityList
			if err := api.List(t.Context(), &list, crclient.InNamespace(namespace)); err != nil {
				return err
			}
			mebibytes := map[node]int64{}
			for _, c := range list.Items {
				if c.StorageClassName == late.name && c.Capacity != nil {
					mebibytes[node(c.NodeTopology.MatchLabels[csiattach.NodeTopologyKey])] = c.Capacity.Value() >> 20
				}
			}
			if mebibytes[server] < 512 || mebibytes[server] > 1024 || mebibytes[client] < 90<<10 || mebibytes[worker] != 0 {
				return fmt.Errorf("the nodes have these MiB: %v", mebibytes)
			}
			return nil
		})
	})

	t.Run("a claim that cannot be met says why", func(t *testing.T) {
		classes := create(t, poolNamed(tight.name+"x").class(v1alpha1.NFS), tight.class(v1alpha1.NFS).with("protocoll: nfs"))
		claims := createClaims(t, classes[0].claim(), classes[1].claim(), either.claim().sized("1Ti"))
		awaitWarning(t, claims[0].name, "no ZPool "+tight.name+"x")
		awaitWarning(t, claims[1].name, "unknown parameter", "protocoll")
		awaitWarning(t, claims[2].name, "ResourceExhausted", tight.name, roomy.name)
		for _, c := range claims {
			var pvc corev1.PersistentVolumeClaim
			require.NoError(t, fetch(c.name, &pvc))
			assert.Equal(t, corev1.ClaimPending, pvc.Status.Phase)
			assert.NoError(t, checkAbsent("pvc-"+string(pvc.UID), &v1alpha1.Dataset{}))
		}
	})
}
