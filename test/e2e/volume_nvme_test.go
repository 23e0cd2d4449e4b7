//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestVolumeExportedByNVMeWithKeys(t *testing.T) {
	t.Parallel()
	needClient(t)
	host := client.hostNQN(t)
	keys := strings.Fields(client.sh(t, "for key in 1 2 3; do nvme gen-dhchap-key --key-length=32; done"))
	require.Len(t, keys, 3)
	hostKey, controllerKey, wrongKey := keys[0], keys[1], keys[2]
	secret := unique("keys")
	applySecret(t, secret, fmt.Sprintf("hostKey: %q, controllerKey: %q", hostKey, controllerKey))
	d := sharedPool(t).readyDataset(t, "nvme", smallVolume)
	spec := "protocol: nvme-tcp, auth: {secretName: " + secret + "}, initiators: "
	e := d.readyExport(t, spec+yamlList(host))

	status := e.get(t).Status
	require.NotEmpty(t, status.Portals)
	portal := status.Portals[0]
	assert.Error(t, tryConnectNVMe(t, portal, status.Target), "no key")
	assert.Error(t, tryConnectNVMe(t, portal, status.Target, "--dhchap-secret="+wrongKey), "a wrong key")
	assert.Error(t, tryConnectNVMe(t, portal, status.Target, "--dhchap-secret="+hostKey, "--dhchap-ctrl-secret="+wrongKey), "a wrong controller key")

	namespace := place{on: client, path: connectNVMe(t, portal, status.Target, status.Serial,
		"--dhchap-secret="+hostKey, "--dhchap-ctrl-secret="+controllerKey, "--reconnect-delay=2", "--ctrl-loss-tmo=10")}
	sum := namespace.roundTrip(t)
	assert.Equal(t, sum, d.blocks().read(t))

	// Unlinking a host alone would leave it writing.
	e.apply(t, "%s[]", spec)
	e.ready(t)
	_, err := namespace.tryWrite()
	assert.Error(t, err, "a host that was dropped still writes")
	assert.Equal(t, sum, d.blocks().read(t))
}
