//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

func TestVolumeExportedByNVMeWithKeys(t *testing.T) {
	t.Parallel()
	NeedClient(t)
	host := Client.HostNQN(t)
	keys := strings.Fields(Client.Sh(t, "for key in 1 2 3; do nvme gen-dhchap-key --key-length=32; done"))
	require.Len(t, keys, 3)
	hostKey, controllerKey, wrongKey := keys[0], keys[1], keys[2]
	secret := Unique("keys")
	ApplySecret(t, secret, fmt.Sprintf("hostKey: %q, controllerKey: %q", hostKey, controllerKey))
	d := SharedPool(t).ReadyDataset(t, "nvme", SmallVolume)
	spec := "protocol: nvme-tcp, auth: {secretName: " + secret + "}, initiators: "
	e := d.ReadyExport(t, spec+YAMLList(host))

	status := e.Get(t).Status
	require.NotEmpty(t, status.Portals)
	portal := status.Portals[0]
	assert.Error(t, TryConnectNVMe(t, portal, status.Target), "no key")
	assert.Error(t, TryConnectNVMe(t, portal, status.Target, "--dhchap-secret="+wrongKey), "a wrong key")
	assert.Error(t, TryConnectNVMe(t, portal, status.Target, "--dhchap-secret="+hostKey, "--dhchap-ctrl-secret="+wrongKey), "a wrong controller key")

	namespace := Place{On: Client, Path: ConnectNVMe(t, portal, status.Target, status.Serial,
		"--dhchap-secret="+hostKey, "--dhchap-ctrl-secret="+controllerKey, "--reconnect-delay=2", "--ctrl-loss-tmo=10")}
	sum := namespace.RoundTrip(t)
	assert.Equal(t, sum, d.Blocks().Read(t))

	// Unlinking a host alone would leave it writing.
	e.Apply(t, "%s[]", spec)
	e.Ready(t)
	_, err := namespace.TryWrite()
	assert.Error(t, err, "a host that was dropped still writes")
	assert.Equal(t, sum, d.Blocks().Read(t))
}
