//go:build e2e

package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

func TestHostOfAClientRebootsCleanly(t *testing.T) {
	needCSI(t)
	moveManager(t, server)
	user := podOn(client, sharedPool(t).newClaims(t, networkProtocols...)...)
	user.subPath = "sub"
	startPods(t, user)
	// Not synced, so only a clean unmount keeps it.
	sums := user.each(t, "head -c 4096 /dev/urandom >$v/sample; md5sum <$v/sample")
	zvols := []dataset{user.claims[1].dataset(t), user.claims[2].dataset(t)}
	// Or the pod would mount them again before they are looked at.
	client.later(t, "rm -f /etc/systemd/system/kubelet.service.d/e2e.conf; systemctl daemon-reload; systemctl restart kubelet")
	client.sh(t, `mkdir -p /etc/systemd/system/kubelet.service.d; printf '[Service]\nExecStart=\nExecStart=/bin/sleep 900\n' >/etc/systemd/system/kubelet.service.d/e2e.conf; sync`)
	client.reboot(t)
	for _, d := range zvols {
		header := server.sh(t, "blockdev --flushbufs %[1]s; dumpe2fs -h %[1]s 2>/dev/null", d.device())
		assert.NotContains(t, header, "needs_recovery", "%s was not unmounted", d)
	}
	client.sh(t, "rm /etc/systemd/system/kubelet.service.d/e2e.conf; systemctl daemon-reload; systemctl restart kubelet")
	awaitVolumes(t, "the pod to run again", func() error {
		_, err := user.try("true")
		return err
	})
	assert.Equal(t, sums, user.read(t))
}

func TestHostWithDamagedRecordsAndAFullDisk(t *testing.T) {
	needCSI(t)
	p := sharedPool(t)
	share := p.readyDataset(t, "share", openShare+", "+smbShare(t, "", alice))
	lun := p.readyDataset(t, "lun", smallVolume).readyExport(t, admitClient)
	user := startPod(t, client, p.newClaims(t, v1alpha1.NVMeTCP, v1alpha1.ISCSI)...)
	writers := []writer{share.mount(t).file().startWriter(t), lun.login(t).startWriter(t)}

	const records = `find /var/lib/zfs-operator -name '*.json' ! -name smart.json ! -name lights.json -o -name replication.key`
	server.sh(t, "%s | xargs truncate -s 9", records)
	client.sh(t, "truncate -s 9 /var/lib/zfs-operator/staged/*.json")
	restartAgent(t)
	lun.awaitEvent(t, "damaged")
	server.await(t, "", "find /var/lib/zfs-operator/pools /var/lib/zfs-operator/nfs /var/lib/zfs-operator/smb /var/lib/zfs-operator/iscsi /var/lib/zfs-operator/nvme -maxdepth 1 -size 9c")
	assert.Equal(t, user.write(t), user.read(t))
	deleteAll(t, user)
	awaitDetached(t, user.claims...)
	assert.Equal(t, []string{lun.identity(t).target}, client.sessions(t))

	// A filesystem of its own, since the kubelet would not outlast a full root.
	const dir = "/var/lib/zfs-operator/nfs"
	free := server.later(t, "umount %s", dir)
	server.sh(t, "cp -a %[1]s /run/e2e-records; mount -t tmpfs -o size=256k full %[1]s; mv /run/e2e-records/* %[1]s; rmdir /run/e2e-records; ! cat /dev/zero 2>/dev/null >%[1]s/fill", dir)
	share.patch(t, `{"spec": {"nfs": {"clients": [{"network": "192.0.2.0/24", "rootSquash": false}, {"network": "198.51.100.0/24"}]}}}`)
	share.stalledButReady(t, v1alpha1.ReasonHostDiskFull, dir)
	for _, w := range writers {
		w.finish(t)
	}
	free()
	share.poke(t)
	share.ready(t)
	assert.Contains(t, share.nfsRules(t), "198.51.100.0/24")
}

func TestHostWhoseClockJumpsPrunesNothing(t *testing.T) {
	needLab(t, "sets the server's clock")
	// Every pool of the node distrusts the clock afterwards.
	require.NoError(t, releaseSharedPool())
	d := readyPool(t, "clock", newDisks(t, 1)[0], "").readyDataset(t, "clock", "")
	policy := newPolicy(t)
	kubectl(t, "label", d.String(), "e2e.test/policy="+policy.name)
	policy.apply(t, "datasets: {matchLabels: {e2e.test/policy: %s}}, keep: {daily: 1}", policy.name)
	const count = "zfs list -H -t snapshot %s | wc -l"
	server.await(t, "1", count, d.zfsName())

	server.later(t, "date --set '-2 days'")
	server.sh(t, "date --set '+2 days'")
	policy.poke(t)
	policy.awaitAny(t, "run again", func(obj *v1alpha1.SnapshotPolicy) bool {
		return obj.Status.LastSnapshot != nil && obj.Status.LastSnapshot.After(time.Now())
	})
	assert.Equal(t, "2", server.sh(t, count, d.zfsName()))
}
