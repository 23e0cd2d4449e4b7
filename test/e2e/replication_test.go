//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

// TestSmokeReplication copies a shared, encrypted filesystem and a zvol to the second node, in full and then in part.
func TestSmokeReplication(t *testing.T) {
	needClient(t)
	p, key := sharedPool(t), newHexKey(t)
	files, volume := p.newDataset(t, "files"), p.newDataset(t, "volume")
	sample := place{on: server, path: files.dir() + "-elsewhere/sample"}
	files.apply(t, "%s, properties: {mountpoint: %s-elsewhere}", key.field(), files.dir())
	volume.apply(t, smallVolume)
	backup := readyBackupPool(t)
	files.ready(t)
	volume.ready(t)
	server.sh(t, "zfs set sharenfs=ro=@192.0.2.0/24 %s", files.zfsName())
	sample.write(t)
	volume.blocks().write(t)

	r := backup.replicate(t, files, volume)
	filesSum, volumeSum := sample.write(t), volume.blocks().write(t)
	r.sync(t, files, volume)
	r.ready(t)

	snapshots := client.snapshotsOf(t, r.copyOf(files))
	require.Len(t, snapshots, 2)
	// The first copy of each starts as soon as it is selected.
	assert.Contains(t, client.snapshotsOf(t, r.copyOf(volume)), snapshots[1], "one snapshot covers both")
	assert.Equal(t, []string{"on", "no", "none", "off", "unavailable"},
		strings.Fields(client.sh(t, "zfs list -H -o readonly,mounted,mountpoint,sharenfs,keystatus %s", r.copyOf(files))))
	assert.Equal(t, []string{"on", "none"},
		strings.Fields(client.sh(t, "zfs list -H -o readonly,volmode %[1]s; [ ! -e /dev/zvol/%[1]s ]", r.copyOf(volume))))
	files.awaitNoSnapshot(t)

	client.sh(t, "printf %%s %s | zfs load-key %s", key.text, r.copyOf(files))
	assert.Equal(t, filesSum, place{on: client, path: "/" + r.peek(t, files) + "/sample"}.read(t))
	device := "/dev/zvol/" + r.peek(t, volume)
	client.await(t, "", "test -b %s", device)
	assert.Equal(t, volumeSum, place{on: client, path: device}.read(t))
}

// TestReplicationSticks has the three ways in which replication tools are known to get stuck.
func TestReplicationSticks(t *testing.T) {
	needClient(t)
	d, backup := sharedPool(t).readyDataset(t, "sticks", ""), readyBackupPool(t)
	d.fill(t, 24)
	r := backup.newReplication(t, d)
	copied := r.copyOf(d)

	t.Log("the snapshot of an interrupted transfer is destroyed")
	r.apply(t, "%s, bandwidthLimit: 256Ki", r.target())
	r.awaitGrowth(t, d, 1)
	kubectl(t, "annotate", r.String(), v1alpha1.PausedAnnotation+"=true")
	r.awaitTrouble(t, d, v1alpha1.ReasonPaused)
	lost := server.snapshotsOf(t, d.zfsName())
	require.Len(t, lost, 1)
	server.sh(t, "%s", untilIdle("zfs destroy "+d.zfsName()+"@"+lost[0]))
	require.NotEqual(t, "-", client.sh(t, "zfs get -H -o value receive_resume_token %s", copied))
	r.apply(t, "%s", r.target())
	r.resume(t)
	first := r.awaitSync(t, d, time.Time{})
	assert.NotContains(t, client.snapshotsOf(t, copied), lost[0])

	t.Log("the source loses all its snapshots while the receiver is away")
	d.awaitNoSnapshot(t)
	made := client.sh(t, "zfs get -Hp -o value createtxg %s", copied)
	backup.pause(t)
	r.request(t)
	r.awaitTrouble(t, d, v1alpha1.ReasonPaused, backup.name)
	assert.Empty(t, server.snapshotsOf(t, d.zfsName()), "a refusal costs no snapshot")
	server.sh(t, "zfs snapshot %[1]s@daily; zfs destroy %[1]s@%%", d.zfsName())
	d.fill(t, 1)
	backup.resume(t)
	r.awaitSync(t, d, first)
	assert.Equal(t, made, client.sh(t, "zfs get -Hp -o value createtxg %s", copied), "the copy was made anew")

	t.Log("somebody writes to the copy")
	snapshots, dir := client.snapshotsOf(t, copied), client.tempDir(t, "/run")
	require.Len(t, snapshots, 2)
	const mounted = "mount -t zfs -o zfsutil %[1]s %[2]s; trap 'umount %[2]s' EXIT; "
	client.sh(t, "zfs set readonly=off %[1]s; "+mounted+"echo mine >%[2]s/note", copied, dir)
	sum := d.fill(t, 1)
	r.request(t)
	wayOut := fmt.Sprintf("zfs rollback -r %s@%s", copied, snapshots[1])
	r.awaitTrouble(t, d, v1alpha1.ReasonDiverged, wayOut)
	assert.Equal(t, "mine", client.sh(t, mounted+"cat %[2]s/note", copied, dir))
	assert.Empty(t, server.snapshotsOf(t, d.zfsName()))

	client.sh(t, "zfs inherit readonly %s; %s", copied, wayOut)
	r.sync(t, d)
	assert.Equal(t, []string{snapshots[0]}, client.snapshotsOf(t, copied)[:1])
	assert.NotContains(t, client.snapshotsOf(t, copied), snapshots[1], "it is neither the year's first nor the newest")
	assert.Equal(t, sum, r.filling(t, d))
}

// TestReplicationResumes cuts one transfer in four ways. A full stream cannot go into a dataset that exists,
// so a copy that keeps its creation's txg has never started again.
func TestReplicationResumes(t *testing.T) {
	needLab(t, "kills agents, and cuts a link and a node's power")
	d, backup := sharedPool(t).readyDataset(t, "resume", ""), readyBackupPool(t)
	sum := d.fill(t, 64)
	r := backup.newReplication(t, d)
	r.apply(t, "%s, bandwidthLimit: 256Ki", r.target())
	// More than can be on its way when a transfer is cut.
	const progress = 3 << 20
	r.awaitGrowth(t, d, 1<<20)
	made := client.sh(t, "zfs get -Hp -o value createtxg %s", r.copyOf(d))
	snapshots := server.snapshotsOf(t, d.zfsName())

	dropLink := func(t *testing.T) {
		const rules = "iptables %[1]s INPUT -p tcp --dport %[2]d -j DROP; iptables %[1]s OUTPUT -p tcp --sport %[2]d -j DROP"
		port := znode(client).get(t).Status.Replication.Port
		restore := client.later(t, rules, "-D", port)
		client.sh(t, rules, "-I", port)
		dropped := time.Now()
		r.awaitTrouble(t, d, v1alpha1.ReasonUnreachable)
		assert.Less(t, time.Since(dropped), 90*time.Second)
		restore()
	}
	for _, cut := range []struct {
		what string
		do   func(*testing.T)
	}{
		{"killing the sender", server.killAgent},
		{"killing the receiver", client.killAgent},
		{"dropping the link", dropLink},
		{"cutting the receiver's power", func(t *testing.T) { require.NoError(t, lab.PowerCut(t.Context(), client.vm())) }},
	} {
		t.Log(cut.what)
		cut.do(t)
		r.awaitGrowth(t, d, progress)
		r.awaitAny(t, "resumed after "+cut.what, func(obj *v1alpha1.Replication) bool {
			c := copyStatus(obj, d)
			return c.Trouble == nil && c.Transfer != nil && c.Transfer.Resumed && c.Transfer.Percent != nil && c.Transfer.Bytes < 64<<20
		})
		require.Equal(t, made, client.sh(t, "zfs get -Hp -o value createtxg %s", r.copyOf(d)), "it started again after %s", cut.what)
	}

	r.apply(t, "%s", r.target())
	r.awaitSync(t, d, time.Time{})
	assert.Equal(t, made, client.sh(t, "zfs get -Hp -o value createtxg %s", r.copyOf(d)))
	assert.Equal(t, snapshots, client.snapshotsOf(t, r.copyOf(d)))
	assert.Equal(t, sum, r.filling(t, d))
}

func TestReplicationOverSSH(t *testing.T) {
	needClient(t)
	d, backup := sharedPool(t).readyDataset(t, "ssh", ""), readyBackupPool(t)
	d.fill(t, 1)
	r := backup.newReplication(t, d)
	privateKey, knownHost := client.admitSSH(t)
	_, otherKey := newSSHKey(t)
	const secret = "ssh-privatekey: %q, known_hosts: %q"

	applySecret(t, r.name, fmt.Sprintf(secret, privateKey, client.vm().IP()+" "+otherKey))
	r.apply(t, "target: {ssh: {host: %s, secretName: %s}, path: %s/%[2]s}", client.vm().IP(), r.name, backup.name)
	r.awaitTrouble(t, d, v1alpha1.ReasonIdentityMismatch, "SHA256:", "known_hosts")
	assert.Empty(t, server.snapshotsOf(t, d.zfsName()))
	assert.Equal(t, backup.name, client.sh(t, "zfs list -Hr -o name %s", backup.name))

	applySecret(t, r.name, fmt.Sprintf(secret, privateKey, knownHost))
	r.awaitSync(t, d, time.Time{})
	sum := d.fill(t, 2)
	r.sync(t, d)
	assert.Len(t, client.snapshotsOf(t, r.copyOf(d)), 2)
	assert.Equal(t, []string{"on", "no"}, strings.Fields(client.sh(t, "zfs list -H -o readonly,mounted %s", r.copyOf(d))))
	assert.Equal(t, sum, r.filling(t, d))
}
