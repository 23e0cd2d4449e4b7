//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

func protocol(n *v1alpha1.ZNode, name string) v1alpha1.ProtocolSupport {
	for _, p := range n.Status.Protocols {
		if p.Name == name {
			return p
		}
	}
	return v1alpha1.ProtocolSupport{}
}

// alterHost runs a script on the server, and has the ZNode look again both now and after the undoing.
func alterHost(t *testing.T, do, undo string) {
	t.Helper()
	needLab(t, "changes the node's system files")
	t.Cleanup(func() {
		server.sh(t, "%s", undo)
		znode(server).poke(t)
		znode(server).await(t, "as it was", func(n *v1alpha1.ZNode) bool {
			return n.Status.Summary == v1alpha1.ReasonAvailable && protocol(n, "nfs").Available
		})
	})
	server.sh(t, "%s", do)
	znode(server).poke(t)
}

func TestZNodeDescribesItsHost(t *testing.T) {
	t.Parallel()
	n := znode(server).ready(t)
	assert.Equal(t, server.sh(t, "zfs version"), "zfs-"+n.Status.ZFS.Userland+"\nzfs-kmod-"+n.Status.ZFS.Module)
	assert.Len(t, n.Status.Disks, int(n.Status.DiskCount))
	assert.NotEmpty(t, n.Status.Addresses)
	if lab != nil {
		assert.Contains(t, n.Status.HostID, strings.TrimLeft(server.sh(t, "hostid"), "0"))
		assert.Equal(t, []string{server.vm().IP()}, n.Status.Addresses)
		assert.True(t, protocol(n, "nfs").Available, describe(n))
		assert.True(t, protocol(n, "iscsi").Available, describe(n))
	}
}

func TestZNodeNamesThePackageForAMissingProtocol(t *testing.T) {
	alterHost(t, "mv /usr/sbin/exportfs /usr/sbin/exportfs.aside", "mv /usr/sbin/exportfs.aside /usr/sbin/exportfs")
	n := znode(server).await(t, "without NFS", func(n *v1alpha1.ZNode) bool { return !protocol(n, "nfs").Available })
	assert.Contains(t, protocol(n, "nfs").Message, "nfs-kernel-server")
	assert.True(t, protocol(n, "iscsi").Available)
}

func TestZNodeWarnsOfAKernelWithoutTheModule(t *testing.T) {
	const kernel = "99.1.0-e2e"
	alterHost(t,
		"cd /lib/modules; mkdir -p "+kernel+"/kernel; touch "+kernel+"/modules.dep /boot/vmlinuz-"+kernel,
		"rm -r /lib/modules/"+kernel+" /boot/vmlinuz-"+kernel)
	n := znode(server).unhealthy(t, v1alpha1.ReasonModuleMissing, kernel)
	assert.True(t, holds(n, v1alpha1.Ready))
}

func TestZNodeFlagsUtilitiesThatDifferFromTheModule(t *testing.T) {
	// Ahead of the real command in the agent's search path.
	alterHost(t, `cat >/usr/local/sbin/zfs.new <<SCRIPT
#!/bin/sh
[ "\$1" = version ] || exec $(command -v zfs) "\$@"
echo zfs-2.1.11-1
echo zfs-kmod-$(cat /sys/module/zfs/version)
SCRIPT
chmod +x /usr/local/sbin/zfs.new; mv /usr/local/sbin/zfs.new /usr/local/sbin/zfs`, "rm /usr/local/sbin/zfs")
	module := server.sh(t, "cat /sys/module/zfs/version")
	n := znode(server).unhealthy(t, v1alpha1.ReasonVersionMismatch, "2.1.11", module)
	assert.Equal(t, v1alpha1.ZFSVersions{Userland: "2.1.11-1", Module: module}, n.Status.ZFS)
}

func TestZNodeAddresses(t *testing.T) {
	needClient(t)
	const second, nobodys = "192.0.2.111", "192.0.2.222"
	p, n := sharedPool(t), znode(server)
	share := p.readyDataset(t, "share", openShare)
	lun := p.readyDataset(t, "lun", smallVolume).readyExport(t, admitClient)

	server.sh(t, "ip address replace %s/24 dev eth0", second)
	server.later(t, "ip address delete %s/24 dev eth0", second)
	t.Cleanup(func() {
		n.patch(t, `{"spec": {"addresses": null}}`)
		assert.Equal(t, []string{server.vm().IP()}, n.ready(t).Status.Addresses)
	})

	n.patch(t, `{"spec": {"addresses": ["`+nobodys+`"]}}`)
	n.await(t, "refusing the address", func(n *v1alpha1.ZNode) bool { return n.Status.Summary == v1alpha1.ReasonBadAddress })

	n.patch(t, `{"spec": {"addresses": ["`+second+`"]}}`)
	require.Equal(t, []string{second}, n.ready(t).Status.Addresses)
	share.await(t, "served on "+second, func(d *v1alpha1.Dataset) bool {
		return assert.ObjectsAreEqual([]string{second + ":" + share.dir()}, d.Status.NFS)
	})
	lun.await(t, "served on "+second, func(e *v1alpha1.ZVolExport) bool {
		return assert.ObjectsAreEqual([]string{second + ":3260"}, e.Status.Portals)
	})
	assert.Equal(t, second+":3260", server.sh(t, "ls %s/%s/tpgt_*/np", targetsDir, lun.identity(t).target))
	share.mount(t).file().roundTrip(t)
	lun.login(t).roundTrip(t)
}
