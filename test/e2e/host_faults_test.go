//go:build e2e

package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

func TestHostOfAClientRebootsCleanly(t *testing.T) {
	NeedCSI(t)
	MoveManager(t, Server)
	user := PodOn(Client, SharedPool(t).NewClaims(t, NetworkProtocols...)...)
	user.SubPath = "sub"
	StartPods(t, user)
	// Not synced, so only a clean unmount keeps it.
	sums := user.Each(t, "head -c 4096 /dev/urandom >$v/sample; md5sum <$v/sample")
	zvols := []Dataset{user.Claims[1].Dataset(t), user.Claims[2].Dataset(t)}
	// Or the pod would mount them again before they are looked at.
	Client.Later(t, "rm -f /etc/systemd/system/kubelet.service.d/e2e.conf; systemctl daemon-reload; systemctl restart kubelet")
	Client.Sh(t, `mkdir -p /etc/systemd/system/kubelet.service.d; printf '[Service]\nExecStart=\nExecStart=/bin/sleep 900\n' >/etc/systemd/system/kubelet.service.d/e2e.conf; sync`)
	// The lab's machines keep their network to the very end, and others do not.
	Client.Sh(t, "systemd-run --remain-after-exit --property=Before=network.target --property=ExecStop='ip link set eth0 down' true")
	Client.Reboot(t)
	for _, d := range zvols {
		header := Server.Sh(t, "blockdev --flushbufs %[1]s; dumpe2fs -h %[1]s 2>/dev/null", d.Device())
		assert.NotContains(t, header, "needs_recovery", "%s was not unmounted", d)
	}
	Client.Sh(t, "rm /etc/systemd/system/kubelet.service.d/e2e.conf; systemctl daemon-reload; systemctl restart kubelet")
	AwaitVolumes(t, "the pod to run again", func() error {
		_, err := user.Try("true")
		return err
	})
	assert.Equal(t, sums, user.Read(t))
}

func TestHostWithDamagedRecordsAndAFullDisk(t *testing.T) {
	NeedCSI(t)
	p := SharedPool(t)
	share := p.ReadyDataset(t, "share", OpenShare+", "+smbShare(t, "", alice))
	lun := p.ReadyDataset(t, "lun", SmallVolume).ReadyExport(t, AdmitClient)
	user := StartPod(t, Client, p.NewClaims(t, v1alpha1.NVMeTCP, v1alpha1.ISCSI)...)
	writers := []Writer{share.Mount(t).File().StartWriter(t), lun.Login(t).StartWriter(t)}

	const records = `find /var/lib/zfs-operator -name '*.json' ! -name smart.json ! -name lights.json -o -name replication.key`
	Server.Sh(t, "%s | xargs truncate -s 9", records)
	Client.Sh(t, "truncate -s 9 /var/lib/zfs-operator/staged/*.json")
	RestartAgent(t)
	lun.AwaitEvent(t, "damaged")
	Server.Await(t, "", "find /var/lib/zfs-operator/pools /var/lib/zfs-operator/nfs /var/lib/zfs-operator/smb /var/lib/zfs-operator/iscsi /var/lib/zfs-operator/nvme -maxdepth 1 -size 9c")
	assert.Equal(t, user.Write(t), user.Read(t))
	DeleteAll(t, user)
	AwaitDetached(t, user.Claims...)
	assert.Equal(t, []string{lun.Identity(t).Target}, Client.Sessions(t))

	// A filesystem of its own, since the kubelet would not outlast a full root.
	const dir = "/var/lib/zfs-operator/nfs"
	free := Server.Later(t, "umount %s", dir)
	Server.Sh(t, "cp -a %[1]s /run/e2e-records; mount -t tmpfs -o size=256k full %[1]s; mv /run/e2e-records/* %[1]s; rmdir /run/e2e-records; ! cat /dev/zero 2>/dev/null >%[1]s/fill", dir)
	share.Patch(t, `{"spec": {"nfs": {"clients": [{"network": "192.0.2.0/24", "rootSquash": false}, {"network": "198.51.100.0/24"}]}}}`)
	share.StalledButReady(t, v1alpha1.ReasonHostDiskFull, dir)
	for _, w := range writers {
		w.Finish(t)
	}
	free()
	share.Poke(t)
	share.Ready(t)
	assert.Contains(t, share.NFSRules(t), "198.51.100.0/24")
}

func TestHostWhoseClockJumpsPrunesNothing(t *testing.T) {
	NeedLab(t, "sets the server's clock")
	// Every pool of the node distrusts the clock afterwards.
	require.NoError(t, ReleaseSharedPool())
	d := ReadyPool(t, "clock", NewDisks(t, 1)[0], "").ReadyDataset(t, "clock", "")
	policy := newPolicy(t)
	Kubectl(t, "label", d.String(), "e2e.test/policy="+policy.Name)
	policy.Apply(t, "datasets: {matchLabels: {e2e.test/policy: %s}}, keep: {daily: 1}", policy.Name)
	const count = "zfs list -H -t snapshot %s | wc -l"
	Server.Await(t, "1", count, d.ZFSName())

	Server.Later(t, "date --set '-2 days'")
	Server.Sh(t, "date --set '+2 days'")
	policy.Poke(t)
	policy.AwaitAny(t, "run again", func(obj *v1alpha1.SnapshotPolicy) bool {
		return obj.Status.LastSnapshot != nil && obj.Status.LastSnapshot.After(time.Now())
	})
	assert.Equal(t, "2", Server.Sh(t, count, d.ZFSName()))
}
