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
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

func TestVolumeReadOnlyBlockRefusesWrites(t *testing.T) {
	t.Parallel()
	NeedCSI(t)
	p := SharedPool(t)
	claims := CreateClaims(t, Mapped(Create(t, p.Class(v1alpha1.ISCSI), p.Class(v1alpha1.NVMeTCP)), func(c Class) Claim {
		device := c.Claim()
		device.Raw = true
		return device
	})...)
	reader := StartPod(t, Client, CreateClaims(t, Mapped(claims, func(c Claim) Claim {
		c.Access = corev1.ReadOnlyMany
		return c.Clone()
	})...)...)
	assert.Equal(t, []string{"refused", "refused"}, reader.Each(t, "dd if=/dev/urandom of=$v bs=4k count=1 conv=notrunc,fsync 2>/dev/null && echo written || echo refused"))
	assert.Equal(t, "1", Server.Sh(t, "cat %s/%s/tpgt_1/acls/*/lun_0/write_protect", TargetsDir, reader.Claims[0].Reach(t).Target))
}

func TestVolumeLocksExcludeOnEveryNode(t *testing.T) {
	t.Parallel()
	NeedCSI(t)
	c := Create(t, SharedPool(t).Class(v1alpha1.NFS))[0].Claim()
	c.Access = corev1.ReadWriteMany
	CreateClaims(t, c)
	StartPods(t, PodOn(Server, c), PodOn(Client, c))
	// The image has no flock, so the hosts take it on the pods' mounts.
	mountOn := func(n Node) string {
		return n.Sh(t, "echo /var/lib/kubelet/pods/*/volumes/*csi/%s/mount", c.VolumeName(t))
	}
	Server.HoldLock(t, mountOn(Server)+"/lock")
	assert.Equal(t, "held", Client.Sh(t, "flock --nonblock %s/lock true || echo held", mountOn(Client)))
}

func TestVolumeGroupHoldsForAnAccountOfTheServer(t *testing.T) {
	t.Parallel()
	NeedCSI(t)
	c := SharedPool(t).NewClaims(t, v1alpha1.NFS)[0]
	require.Equal(t, "www-data\nbackup", Server.Sh(t, "id -un 33; id -un 34; grep -q '^manage-gids=y' /etc/nfs.conf"))
	first, second := PodOn(Client, c), PodOn(Client, c)
	first.Security, second.Security = "runAsUser: 33, runAsGroup: 33, fsGroup: 2000", "runAsUser: 34, runAsGroup: 34, fsGroup: 2000"
	StartPods(t, first)[0].Sh(t, "cd %s; umask 007; mkdir shared; echo one >shared/file; (umask 077; mkdir -m 700 private)", c.Path())
	assert.Equal(t, "one\ntwo", StartPods(t, second)[0].Sh(t, "cd %s; echo two >>shared/file; ! ls private 2>/dev/null; cat shared/file", c.Path()))
	assert.Equal(t, "2775", Server.Sh(t, "stat -c %%a %s", c.Dataset(t).Dir()))
}

func TestVolumeIsOutOfReachOfOtherPods(t *testing.T) {
	t.Parallel()
	NeedCSI(t)
	p := SharedPool(t)
	c := p.NewClaims(t, v1alpha1.NFS)[0]
	StartPod(t, Client, c)
	ip, d := Server.VM().IP(), c.Dataset(t)

	// As in most clusters, a pod's traffic leaves with its node's address.
	const masquerade = "POSTROUTING --table nat --source 10.244.0.0/16 --destination %s --jump MASQUERADE"
	Client.Later(t, "iptables --delete "+masquerade, ip)
	Client.Sh(t, "iptables --append "+masquerade, ip)
	neighbour := PodOn(Client).AsRoot()
	neighbour.OwnNetwork = true
	StartPods(t, neighbour)
	// The pod's own nc cannot choose its port, so the node's Python runs in the pod's network.
	const connect = `pid=$(lsns --noheadings --output PID %s | head -1)
		nsenter --target $pid --net python3 -c 'import socket; socket.create_connection(("%s", 2049), 20, ("", %d))' 2>&1 && echo open || true`
	network := neighbour.Sh(t, "stat -Lc %%i /proc/self/ns/net")
	assert.Contains(t, Client.Sh(t, connect, network, ip, 700), "Connection refused")
	assert.Equal(t, "open", Client.Sh(t, connect, network, ip, 7000))

	inline := func(host, path string) error {
		_, err := TryKubectl(fmt.Sprintf("apiVersion: v1\nkind: Pod\nmetadata: {name: inline}\n"+
			"spec: {containers: [{name: main, image: none}], volumes: [{name: v, nfs: {server: %s, path: %q}}]}", host, path), "create", "--dry-run=server", "--filename=-")
		return err
	}
	Eventually(t, "the policy to know the claims' directory", func() error {
		if inline(ip, d.Dir()) == nil {
			return errors.New("the pod is admitted")
		}
		return nil
	})
	for _, way := range [][2]string{{ip, "/"}, {"alias.example", "/" + p.Name}, {ip, "//" + p.Name + "/./volumes/"}, {ip, "/srv/.." + d.Dir()}} {
		assert.ErrorContains(t, inline(way[0], way[1]), "must not lead to the claims", way)
	}
	for _, way := range [][2]string{{ip, "/" + p.Name + "/media"}, {"files.example", "/"}, {"198.51.100.1", "/" + p.Name}} {
		assert.NoError(t, inline(way[0], way[1]), way)
	}
}

func TestVolumeMeetsNobodyElsesDiscovery(t *testing.T) {
	NeedCSI(t)
	p := SharedPool(t)
	user := StartPod(t, Client, p.NewClaims(t, v1alpha1.ISCSI)...)
	theirs := p.ReadyDataset(t, "theirs", SmallVolume).ReadyExport(t, AdmitClient).Identity(t).Target
	p.ReadyDataset(t, "hidden", SmallVolume).ReadyExport(t, "initiators: [iqn.2026-01.test.lab:other]")

	portal := Server.VM().IP() + ":3260"
	Client.Later(t, "iscsiadm --mode node --targetname %s --logout; iscsiadm --mode discoverydb --type sendtargets --portal %s --op delete", theirs, portal)
	discovered := Client.Sh(t, "iscsiadm --mode discovery --type sendtargets --portal %s", portal)
	assert.Contains(t, Client.Sh(t, "iscsiadm --mode node --targetname %s --login", theirs), "iface: default")
	assert.Equal(t, portal+",1 "+theirs, discovered)
	sums := user.Write(t)
	Client.Sh(t, "systemctl restart iscsid")
	Client.DropCaches(t)
	assert.Equal(t, sums, user.Read(t))

	DeleteAll(t, user)
	AwaitDetached(t, user.Claims...)
	assert.Equal(t, []string{theirs}, Client.Sessions(t))
	assert.Equal(t, portal+",1 "+theirs, Client.Sh(t, "iscsiadm --mode node"))
}

func TestVolumeOfAGuestIsNotActivatedByTheHost(t *testing.T) {
	t.Parallel()
	NeedClient(t)
	d := SharedPool(t).ReadyDataset(t, "guest", "volume: {size: 128Mi, sparse: true}")
	byHand := d.Pool.NewDataset(t, "host")
	group := Unique("vg")
	Server.Later(t, "vgchange --activate n %s", group+"-host")
	Server.Sh(t, "zfs create -s -V 128M %s; udevadm wait %s", byHand.ZFSName(), byHand.Device())
	for device, name := range map[string]string{d.Device(): group, byHand.Device(): group + "-host"} {
		Server.Sh(t, "vgcreate %[1]s %[2]s; lvcreate --activate n --zero n --size 8M --name lv %[1]s", name, device)
	}
	// As at boot.
	Server.Sh(t, "rm -f /run/lvm/vgs_online/%s*; udevadm trigger --action=add --settle %s %s", group, d.Device(), byHand.Device())
	Server.Await(t, "active", "[ ! -e /dev/%s-host/lv ] || echo active", group)
	assert.Empty(t, Server.Sh(t, "ls /dev/%s 2>/dev/null || true", group))
	d.ReadyExport(t, AdmitClient)
}
