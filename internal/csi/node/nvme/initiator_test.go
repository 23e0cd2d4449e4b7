package nvme

import (
	"os"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/internal/csi/attach"
	"github.com/zfs-operator/zfs-operator/internal/csi/node/block"
)

func TestFindWithAndWithoutMultipath(t *testing.T) {
	for _, namespace := range []string{"nvme1n2", "nvme1c3n2"} {
		i := &Initiator{sys: t.TempDir()}
		require.NoError(t, os.CopyFS(i.sys, fstest.MapFS{
			"class/nvme/nvme3/hostnqn":                {Data: []byte(attach.HostNQN("id") + "\n")},
			"class/nvme/nvme3/state":                  {Data: []byte("connecting\n")},
			"class/nvme/nvme3/" + namespace + "/uuid": {Data: []byte("abc\n")},
			"block/nvme1n2/dev":                       {Data: []byte("259:4\n")},
		}))
		a := attach.Access{ID: "id", Serial: "ABC"}
		d, err := i.Find(a)
		require.NoError(t, err)
		require.Equal(t, block.Device{Name: "nvme1n2", Major: 259, Minor: 4}, d)
		require.Equal(t, block.Down, i.Link(a))
		require.Equal(t, block.Absent, i.Link(attach.Access{ID: "other"}))
		_, err = i.Find(attach.Access{ID: "id", Serial: "def"})
		require.ErrorIs(t, err, block.ErrNoDevice)
	}
}

func TestLargeRequestsAreSplit(t *testing.T) {
	const device, path = "block/nvme1n2/queue", "class/nvme/nvme3/nvme1c3n2/queue"
	i := &Initiator{sys: t.TempDir()}
	require.NoError(t, os.CopyFS(i.sys, fstest.MapFS{
		"class/nvme/nvme3/hostnqn": {Data: []byte(attach.HostNQN("id"))},
		device + "/max_sectors_kb": {Data: []byte("512")},
		path + "/max_sectors_kb":   {Data: []byte("8192")},
	}))
	require.NoError(t, i.limitRequests(attach.Access{ID: "id"}, block.Device{Name: "nvme1n2"}))
	require.Equal(t, "512", block.Attribute(i.sys, device+"/max_sectors_kb"))
	require.Equal(t, "1024", block.Attribute(i.sys, path+"/max_sectors_kb"))
	require.Error(t, i.limitRequests(attach.Access{ID: "id"}, block.Device{Name: "nvme9n9"}))
}

func TestConnectRequest(t *testing.T) {
	request, err := connectRequest(attach.Access{ID: "id", Target: "nqn.a"}, "[2001:db8::1]:4421")
	require.NoError(t, err)
	require.Contains(t, request, "traddr=2001:db8::1,trsvcid=4421,nqn=nqn.a,hostnqn="+attach.HostNQN("id")+",hostid=id,ctrl_loss_tmo=-1")
	_, err = connectRequest(attach.Access{Target: "nqn.a,tls"}, "192.0.2.1:4420")
	require.Error(t, err)
}
