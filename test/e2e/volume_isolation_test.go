//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

func TestVolumeReadOnlyBlockRefusesWrites(t *testing.T) {
	t.Parallel()
	needCSI(t)
	p := sharedPool(t)
	claims := createClaims(t, mapped(create(t, p.class(v1alpha1.ISCSI), p.class(v1alpha1.NVMeTCP)), func(c class) claim {
		device := c.claim()
		device.raw = true
		return device
	})...)
	reader := startPod(t, client, createClaims(t, mapped(claims, func(c claim) claim {
		c.access = corev1.ReadOnlyMany
		return c.clone()
	})...)...)
	assert.Equal(t, []string{"refused", "refused"}, reader.each(t, "dd if=/dev/urandom of=$v bs=4k count=1 conv=notrunc,fsync 2>/dev/null && echo written || echo refused"))
	assert.Equal(t, "1", server.sh(t, "cat %s/%s/tpgt_1/acls/*/lun_0/write_protect", targetsDir, reader.claims[0].reach(t).Target))
}

func TestVolumeLocksExcludeOnEveryNode(t *testing.T) {
	t.Parallel()
	needCSI(t)
	c := create(t, sharedPool(t).class(v1alpha1.NFS))[0].claim()
	c.access = corev1.ReadWriteMany
	createClaims(t, c)
	startPods(t, podOn(server, c), podOn(client, c))
	// The image has no flock, so the hosts take it on the pods' mounts.
	mountOn := func(n node) string {
		return n.sh(t, "echo /var/lib/kubelet/pods/*/volumes/*csi/%s/mount", c.volumeName(t))
	}
	server.holdLock(t, mountOn(server)+"/lock")
	assert.Equal(t, "held", client.sh(t, "flock --nonblock %s/lock true || echo held", mountOn(client)))
}

func TestVolumeGroupHoldsForAnAccountOfTheServer(t *testing.T) {
	t.Parallel()
	needCSI(t)
	c := sharedPool(t).newClaims(t, v1alpha1.NFS)[0]
	require.Equal(t, "www-data\nbackup", server.sh(t, "id -un 33; id -un 34; grep -q '^manage-gids=y' /etc/nfs.conf"))
	first, second := podOn(client, c), podOn(client, c)
	first.security, second.security = "runAsUser: 33, runAsGroup: 33, fsGroup: 2000", "runAsUser: 34, runAsGroup: 34, fsGroup: 2000"
	startPods(t, first)[0].sh(t, "cd %s; umask 007; mkdir shared; echo one >shared/file; (umask 077; mkdir -m 700 private)", c.path())
	assert.Equal(t, "one\ntwo", startPods(t, second)[0].sh(t, "cd %s; echo two >>shared/file; ! ls private 2>/dev/null; cat shared/file", c.path()))
	assert.Equal(t, "2775", server.sh(t, "stat -c %%a %s", c.dataset(t).dir()))
}

func TestVolumeIsOutOfReachOfOtherPods(t *testing.T) {
	t.Parallel()
	needCSI(t)
	p := sharedPool(t)
	c := p.newClaims(t, v1alpha1.NFS)[0]
	startPod(t, client, c)
	ip, d := server.vm().IP(), c.dataset(t)

	// As in most clusters, a pod's traffic leaves with its node's address.
	const masquerade = "POSTROUTING --table nat --source 10.244.0.0/16 --destination %s --jump MASQUERADE"
	client.later(t, "iptables --delete "+masquerade, ip)
	client.sh(t, "iptables --append "+masquerade, ip)
	neighbour := podOn(client).asRoot()
	neighbour.ownNetwork = true
	startPods(t, neighbour)
	// The pod's own nc cannot choose its port, so the node's Python runs in the pod's network.
	const connect = `pid=$(lsns --noheadings --output PID %s | head -1)
		nsenter --target $pid --net python3 -c 'import socket; socket.create_connection(("%s", 2049), 20, ("", %d))' 2>&1 && echo open || true`
	network := neighbour.sh(t, "stat -Lc %%i /proc/self/ns/net")
	assert.Contains(t, client.sh(t, connect, network, ip, 700), "Connection refused")
	assert.Equal(t, "open", client.sh(t, connect, network, ip, 7000))

	inline := func(host, path string) error {
		_, err := tryKubectl(fmt.Sprintf("apiVersion: v1\nkind: Pod\nmetadata: {name: inline}\n"+
			"spec: {containers: [{name: main, image: none}], volumes: [{name: v, nfs: {server: %s, path: %q}}]}", host, path), "create", "--dry-run=server", "--filename=-")
		return err
	}
	eventually(t, "the policy to know the claims' directory", func() error {
		if inline(ip, d.dir()) == nil {
			return errors.New("the pod is admitted")
		}
		return nil
	})
	for _, way := range [][2]string{{ip, "/"}, {"alias.example", "/" + p.name}, {ip, "//" + p.name + "/./volumes/"}, {ip, "/srv/.." + d.dir()}} {
		assert.ErrorContains(t, inline(way[0], way[1]), "must not lead to the claims", way)
	}
	for _, way := range [][2]string{{ip, "/" + p.name + "/media"}, {"files.example", "/"}, {"198.51.100.1", "/" + p.name}} {
		assert.NoError(t, inline(way[0], way[1]), way)
	}
}

func TestVolumeMeetsNobodyElsesDiscovery(t *testing.T) {
	needCSI(t)
	p := sharedPool(t)
	user := startPod(t, client, p.newClaims(t, v1alpha1.ISCSI)...)
	theirs := p.readyDataset(t, "theirs", smallVolume).readyExport(t, admitClient).identity(t).target
	p.readyDataset(t, "hidden", smallVolume).readyExport(t, "initiators: [iqn.2026-01.test.lab:other]")

	portal := server.vm().IP() + ":3260"
	client.later(t, "iscsiadm --mode node --targetname %s --logout; iscsiadm --mode discoverydb --type sendtargets --portal %s --op delete", theirs, portal)
	assert.Equal(t, portal+",1 "+theirs, client.sh(t, "iscsiadm --mode discovery --type sendtargets --portal %s", portal))
	assert.Contains(t, client.sh(t, "iscsiadm --mode node --targetname %s --login", theirs), "iface: default")
	sums := user.write(t)
	client.sh(t, "systemctl restart iscsid")
	client.dropCaches(t)
	assert.Equal(t, sums, user.read(t))

	deleteAll(t, user)
	awaitDetached(t, user.claims...)
	assert.Equal(t, []string{theirs}, client.sessions(t))
	assert.Equal(t, portal+",1 "+theirs, client.sh(t, "iscsiadm --mode node"))
}

func TestVolumeOfAGuestIsNotActivatedByTheHost(t *testing.T) {
	t.Parallel()
	needClient(t)
	d := sharedPool(t).readyDataset(t, "guest", "volume: {size: 128Mi, sparse: true}")
	byHand := d.pool.newDataset(t, "host")
	group := unique("vg")
	server.later(t, "vgchange --activate n %s", group+"-host")
	server.sh(t, "zfs create -s -V 128M %s; udevadm wait %s", byHand.zfsName(), byHand.device())
	for device, name := range map[string]string{d.device(): group, byHand.device(): group + "-host"} {
		server.sh(t, "vgcreate %[1]s %[2]s; lvcreate --activate n --zero n --size 8M --name lv %[1]s", name, device)
	}
	// As at boot.
	server.sh(t, "rm -f /run/lvm/vgs_online/%s*; udevadm trigger --action=add --settle %s %s", group, d.device(), byHand.device())
	server.await(t, "active", "[ ! -e /dev/%s-host/lv ] || echo active", group)
	assert.Empty(t, server.sh(t, "ls /dev/%s 2>/dev/null || true", group))
	d.readyExport(t, admitClient)
}
