//go:build e2e

package e2e

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

// connectNVMe exports a zvol to the client, and connects as the status says.
func (d dataset) connectNVMe(t testing.TB) place {
	t.Helper()
	status := d.readyExport(t, "protocol: nvme-tcp, initiators: "+yamlList(client.sh(t, "cat /etc/nvme/hostnqn"))).ready(t).Status
	return place{on: client, path: connectNVMe(t, status.Portals[0], status.Target, status.Serial)}
}

func connectNVMe(t testing.TB, portal, nqn, uuid string) string {
	t.Helper()
	address, port, err := net.SplitHostPort(portal)
	require.NoError(t, err)
	path := "/dev/disk/by-id/nvme-uuid." + uuid
	client.later(t, "nvme disconnect --nqn=%s", nqn)
	client.sh(t, "modprobe nvme-tcp; nvme connect --transport=tcp --traddr=%s --trsvcid=%s --nqn=%s; udevadm wait --timeout=120 %s", address, port, nqn, path)
	return path
}
