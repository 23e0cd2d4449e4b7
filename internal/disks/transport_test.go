package disks

import (
	"path"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The lab has none of these adapters, so the paths in this file follow the kernel's naming and are not recorded.
const adapter = "/sys/devices/pci0000:00/0000:00:1c.0/0000:03:00.0"

func TestAttachmentAt(t *testing.T) {
	for parents, want := range map[string]connection{
		"/ata3/host2/target2:0:0/2:0:0:0":                                    {transport: "sata"},
		"/host0/port-0:0/expander-0:0/port-0:0:4/end_device-0:0:4/target0:0": {transport: "sas"},
		"/usb2/2-1/2-1:1.0/host6/target6:0:0/6:0:0:0":                        {transport: "usb"},
		"/host0/target0:2:0/0:2:0:0":                                         {},
		"/host7/session1/target7:0:0/7:0:0:0":                                {remote: true},
		"/host1/rport-1:0-2/target1:0:0/1:0:0:0":                             {remote: true},
	} {
		want.controller = "0000:03:00.0"
		assert.Equal(t, want, parseConnection(adapter+parents+"/block/sda"), parents)
	}
}

func TestNVMeAttachment(t *testing.T) {
	const controller, subsystem = adapter + "/nvme/nvme0", "/sys/devices/virtual/nvme-subsystem/nvme-subsys0"
	for _, parent := range []string{controller, subsystem} {
		for transport, remote := range map[string]bool{"pcie": false, "tcp": true, "fc": true} {
			n := &node{Scanner: &Scanner{root: t.TempDir()}, t: t}
			n.put(controller+"/transport", transport+"\n")
			n.link(subsystem+"/nvme0", path.Join("../../../../..", controller))
			n.put(parent+"/nvme0n1/size", "1")
			a := &sysfsDir{dir: n.root + parent + "/nvme0n1"}
			assert.Equal(t, connection{"nvme", "0000:03:00.0", remote}, readConnection(n.root, a, "nvme0n1"))
			require.NoError(t, a.err)
		}
	}
}

func TestOnlyLocalKindsOfDiskAreListed(t *testing.T) {
	for _, name := range []string{"sda", "sdab", "vdb", "xvdc", "nvme10n2", "mmcblk0", "loop12"} {
		assert.Regexp(t, diskNames, name)
	}
	for _, name := range []string{"zd16", "nbd0", "rbd0", "drbd1", "sr0", "zram0", "ram0", "dm-0", "md127", "nvme0c0n1", "mmcblk0boot0"} {
		assert.NotRegexp(t, diskNames, name)
	}
}

func TestLoopDevicesOverVolumesAreLeftOut(t *testing.T) {
	assert.True(t, wrapsDevice("/var/lib/kubelet/plugins/kubernetes.io/csi/volumeDevices/pvc-1/dev/pod-1"))
	assert.False(t, wrapsDevice("/dev/shm/disk.img"))
}
