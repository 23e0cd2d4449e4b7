//go:build e2e

package framework

import (
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// HostNQN returns the node's name as an NVMe host.
func (n Node) HostNQN(t testing.TB) string {
	t.Helper()
	return n.Sh(t, "cat /etc/nvme/hostnqn")
}

// ConnectNVMe exports a zvol to the client, and connects as the status says.
func (d Dataset) ConnectNVMe(t testing.TB) Place {
	t.Helper()
	status := d.ReadyExport(t, "protocol: nvme-tcp, initiators: "+YAMLList(Client.HostNQN(t))).Ready(t).Status
	return Place{On: Client, Path: ConnectNVMe(t, status.Portals[0], status.Target, status.Serial)}
}

// ConnectNVMe connects the client to a subsystem for the length of the test, and returns the path of the namespace with this UUID.
func ConnectNVMe(t testing.TB, portal, nqn, uuid string, flags ...string) string {
	t.Helper()
	Client.Later(t, "nvme disconnect --nqn=%s", nqn)
	require.NoError(t, TryConnectNVMe(t, portal, nqn, flags...))
	path := "/dev/disk/by-id/nvme-uuid." + uuid
	Client.Sh(t, "udevadm wait --timeout=120 %s", path)
	return path
}

// TryConnectNVMe runs nvme connect on the client, and leaves the connection to the caller.
func TryConnectNVMe(t testing.TB, portal, nqn string, flags ...string) error {
	t.Helper()
	address, port, err := net.SplitHostPort(portal)
	require.NoError(t, err)
	Client.Sh(t, "modprobe nvme-tcp")
	_, err = Client.Try("nvme connect --transport=tcp --traddr=%s --trsvcid=%s --nqn=%s %s", address, port, nqn, strings.Join(flags, " "))
	return err
}
