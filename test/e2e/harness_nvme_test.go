//go:build e2e

package e2e

import (
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func (n node) hostNQN(t testing.TB) string {
	t.Helper()
	return n.sh(t, "cat /etc/nvme/hostnqn")
}

// connectNVMe exports a zvol to the client, and connects as the status says.
func (d dataset) connectNVMe(t testing.TB) place {
	t.Helper()
	status := d.readyExport(t, "protocol: nvme-tcp, initiators: "+yamlList(client.hostNQN(t))).ready(t).Status
	return place{on: client, path: connectNVMe(t, status.Portals[0], status.Target, status.Serial)}
}

func connectNVMe(t testing.TB, portal, nqn, uuid string, flags ...string) string {
	t.Helper()
	client.later(t, "nvme disconnect --nqn=%s", nqn)
	require.NoError(t, tryConnectNVMe(t, portal, nqn, flags...))
	path := "/dev/disk/by-id/nvme-uuid." + uuid
	client.sh(t, "udevadm wait --timeout=120 %s", path)
	return path
}

func tryConnectNVMe(t testing.TB, portal, nqn string, flags ...string) error {
	t.Helper()
	address, port, err := net.SplitHostPort(portal)
	require.NoError(t, err)
	client.sh(t, "modprobe nvme-tcp")
	_, err = client.try("nvme connect --transport=tcp --traddr=%s --trsvcid=%s --nqn=%s %s", address, port, nqn, strings.Join(flags, " "))
	return err
}
