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
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

func TestVolumePlacement(t *testing.T) {
	t.Parallel()
	NeedCSI(t)
	const listSnapshots = "properties: {listsnapshots: on}"
	tight, roomy := PoolOn(t, Server, "1G", listSnapshots), PoolOn(t, Client, "100G", listSnapshots)
	Client.Sh(t, "zfs snapshot %s@listed", roomy.Name)
	group := Unique("group")
	Kubectl(t, "label", "zpool", tight.Name, roomy.Name, "e2e.test/group="+group)
	either := Class{Name: Unique("either"), Provisioner: Driver, Parameters: "protocol: local, poolSelector: e2e.test/group=" + group}
	late := either.Late()
	late.Name = Unique("late")
	Create(t, either, late)

	t.Run("the roomy pool wins", func(t *testing.T) {
		for _, c := range CreateClaims(t, either.Claim(), either.Claim().Sized("10Gi")) {
			d := c.Dataset(t)
			assert.Equal(t, roomy.Name, d.Pool.Name)
			assert.Equal(t, d.Get(t).Status.GUID, Client.Sh(t, "zfs get -Hp -o value guid %s", d.ZFSName()))
		}
	})

	t.Run("late binding follows the pod", func(t *testing.T) {
		c := CreateClaims(t, late.Claim())[0]
		StartPod(t, Server, c)
		assert.Equal(t, tight.Name, c.Dataset(t).Pool.Name)
	})

	t.Run("capacity is reported for each node", func(t *testing.T) {
		AwaitVolumes(t, "CSIStorageCapacity", func() error {
			var list storagev1.CSIStorageCapacityList
			if err := API.List(t.Context(), &list, crclient.InNamespace(Namespace)); err != nil {
				return err
			}
			mebibytes := map[Node]int64{}
			for _, c := range list.Items {
				if c.StorageClassName == late.Name && c.Capacity != nil {
					mebibytes[Node(c.NodeTopology.MatchLabels[csiattach.NodeTopologyKey])] = c.Capacity.Value() >> 20
				}
			}
			if mebibytes[Server] < 512 || mebibytes[Server] > 1024 || mebibytes[Client] < 90<<10 || mebibytes[Worker] != 0 {
				return fmt.Errorf("the nodes have these MiB: %v", mebibytes)
			}
			return nil
		})
	})

	t.Run("a claim that cannot be met says why", func(t *testing.T) {
		classes := Create(t, PoolNamed(tight.Name+"x").Class(v1alpha1.NFS), tight.Class(v1alpha1.NFS).With("protocoll: nfs"))
		claims := CreateClaims(t, classes[0].Claim(), classes[1].Claim(), either.Claim().Sized("1Ti"))
		AwaitWarning(t, claims[0].Name, "no ZPool "+tight.Name+"x")
		AwaitWarning(t, claims[1].Name, "unknown parameter", "protocoll")
		AwaitWarning(t, claims[2].Name, "ResourceExhausted", tight.Name, roomy.Name)
		for _, c := range claims {
			var pvc corev1.PersistentVolumeClaim
			require.NoError(t, Fetch(c.Name, &pvc))
			assert.Equal(t, corev1.ClaimPending, pvc.Status.Phase)
			assert.NoError(t, CheckAbsent("pvc-"+string(pvc.UID), &v1alpha1.Dataset{}))
		}
	})
}
