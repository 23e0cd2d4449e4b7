//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/hack/vmlab"
)

// quickstart is the sample's objects, in use by the client.
type quickstart struct {
	disks          []disk
	tank           pool
	media, vmstore dataset
	export         export

	share place
	lun   session
}

// TestSmokeQuickstart touches every feature on one pool. Any subtest can run without the others.
func TestSmokeQuickstart(t *testing.T) {
	needPowerCut(t)
	q := applyQuickstart(t)
	t.Run("on disk", q.onDisk)
	// Before the client comes, whose writes and login are news for a status.
	t.Run("restarted agent changes nothing", q.restartedAgent)

	q.share = q.media.mount(t).fileAs(1000)
	q.lun = q.export.login(t, "timeo.replacement_timeout", "600")
	t.Run("NFS", q.nfs)
	t.Run("iSCSI", q.iscsi)
	t.Run("columns", q.columns)
	t.Run("drift", q.drift)
	t.Run("zvol growth", q.growth)
	t.Run("trash and undelete", q.undelete)
	t.Run("CHAP", q.chap)
	t.Run("power cut without control plane", q.powerCut)
	t.Run("pulled disk", q.pulledDisk)
}

func applyQuickstart(t *testing.T) *quickstart {
	q := &quickstart{tank: poolNamed("tank")}
	q.media, q.vmstore = q.tank.datasetNamed("media"), q.tank.datasetNamed("vmstore")
	q.export = q.vmstore.exportNamed("vmstore")
	hardware := vmlab.Series(vmlab.Disk{Serial: "NAS", Model: "NAS4T", Size: 4000787030016}, 6)

	// The names are fixed, and the demo or an interrupted run may have left them in use.
	require.NoError(t, errors.Join(q.remove(), detach(false, hardware)))
	q.disks = plugDisks(t, hardware...)
	t.Cleanup(func() { assert.NoError(t, q.remove()) })

	started := time.Now()
	kubectl(t, "apply", "--filename", filepath.Join(vmlab.Checkout(), "config", "samples", "quickstart.yaml"))
	q.ready(t)
	t.Logf("Ready %s after kubectl apply", time.Since(started).Round(time.Second))
	return q
}

func (q *quickstart) remove() error {
	return errors.Join(q.export.remove(), q.vmstore.remove(), q.media.remove(), q.tank.destroy())
}

func (q *quickstart) ready(t *testing.T) {
	t.Helper()
	q.tank.healthy(t)
	q.media.ready(t)
	q.vmstore.ready(t)
	q.export.ready(t)
}

func (q *quickstart) onDisk(t *testing.T) {
	assert.Equal(t, []string{"data raidz2 6"}, layoutOnDisk(t, q.tank))
	assertProperties(t, "zpool", "tank", map[string]string{"guid": q.tank.get(t).Status.GUID, "ashift": "12", "size": "24000277250048"})
	assertProperties(t, "zfs", "tank/media", map[string]string{
		"compression": "lz4", "atime": "off", "recordsize": "1048576", "quota": "2199023255552",
	})
	assertProperties(t, "zfs", "tank/vmstore", map[string]string{"volsize": "536870912000", "refreservation": "0"})
	assert.Equal(t, "1000 1000 775", server.sh(t, "stat -c '%%u %%g %%a' /tank/media"))
	for _, d := range q.disks {
		assert.Equal(t, "tank", d.awaitState(t, v1alpha1.DiskInPool).Pool)
		// The real smartctl has run, and an emulated disk has nothing to tell it.
		health := d.listed(znode(server).await(t, "done asking "+d.Serial, func(n *v1alpha1.ZNode) bool { return d.listed(n).SMART != nil })).SMART
		assert.NotContains(t, health.Reason, "cannot be asked")
		assert.NotEqual(t, v1alpha1.SMARTFailing, health.Verdict)
	}
}

func (q *quickstart) restartedAgent(t *testing.T) {
	history := q.tank.history(t, "")
	restartAgent(t)
	// The mode is put back without a zfs command, which shows that the new agent is at work.
	server.sh(t, "chmod 700 /tank/media")
	q.media.poke(t)
	server.await(t, "775", "stat -c %%a /tank/media")
	q.ready(t)

	writes := statusWrites(t)
	require.Positive(t, writes, "the metric does not count our status writes")
	eventually(t, "the agent to settle", func() error {
		time.Sleep(5 * time.Second)
		before := writes
		if writes = statusWrites(t); writes != before {
			return fmt.Errorf("%d more status writes", writes-before)
		}
		return nil
	})
	kubectl(t, "annotate", "--overwrite", "zfs", "--all", "e2e.test/poke="+unique("poke"))
	// Long enough for the periodic recheck of exports too.
	time.Sleep(32 * time.Second)
	assert.Equal(t, writes, statusWrites(t), "status writes")
	assert.Equal(t, history, q.tank.history(t, ""))
}

func (q *quickstart) nfs(t *testing.T) {
	assert.Equal(t, q.share.roundTrip(t), q.media.file().read(t))
	root := q.share
	root.uid = 0
	_, err := root.tryWrite()
	assert.ErrorContains(t, err, "Permission denied", "root is squashed by default")
}

func (q *quickstart) iscsi(t *testing.T) {
	assert.Equal(t, q.lun.roundTrip(t), q.vmstore.blocks().read(t))
	assert.Equal(t, q.export.identity(t).serial, q.lun.serial(t))
	assert.Equal(t, "512", client.sh(t, "blockdev --getss %s", q.lun.path))
}

func (q *quickstart) columns(t *testing.T) {
	table, address := kubectl(t, "get", "zfs"), server.vm().IP()
	for name, cells := range map[string][]string{
		"znode.zfs-operator.io/storage-1":    {"True", address},
		"zpool.zfs-operator.io/tank":         {"storage-1", "True", "ONLINE", "14.4Ti"},
		"dataset.zfs-operator.io/media":      {"tank", "True", address + ":/tank/media"},
		"dataset.zfs-operator.io/vmstore":    {"tank", "True", "500Gi"},
		"zvolexport.zfs-operator.io/vmstore": {"True", address + ":3260", q.export.identity(t).target, "0"},
	} {
		_, rest, _ := strings.Cut(table, name+" ")
		row, _, _ := strings.Cut(rest, "\n")
		assert.Subset(t, strings.Fields(row), append(cells, "Available"), "%s in\n%s", name, table)
	}
}

func (q *quickstart) drift(t *testing.T) {
	server.sh(t, "zfs set recordsize=16K quota=1G tank/media; zfs set atime=on tank")
	started := time.Now()
	server.await(t, "1048576\n2199023255552\noff", "zfs get -Hp -o value recordsize,quota,atime tank/media")
	t.Logf("put back after %s", time.Since(started).Round(time.Second))
}

func (q *quickstart) growth(t *testing.T) {
	sum := q.lun.write(t)
	q.vmstore.patch(t, `{"spec": {"volume": {"size": "600Gi"}}}`)
	assert.EqualValues(t, 600<<30, q.vmstore.ready(t).Status.VolumeBytes)
	q.lun.awaitSize(t, 600<<30)
	assert.Equal(t, sum, q.lun.read(t))
}

func (q *quickstart) undelete(t *testing.T) {
	d := q.tank.readyDataset(t, "undelete", "deletionPolicy: Delete")
	guid, sum := d.get(t).Status.GUID, d.file().write(t)
	d.delete(t)
	item := d.trashed(t)
	assert.Equal(t, d.path, item.Path)
	assert.True(t, strings.HasPrefix(item.Name, "tank/.trash-"), item.Name)
	assertProperties(t, "zfs", item.Name, map[string]string{"guid": guid, "mounted": "no"})

	d.apply(t, "")
	assert.Equal(t, guid, d.ready(t).Status.GUID)
	assert.Equal(t, sum, d.file().read(t))
	d.leftTrash(t)
}

func (q *quickstart) chap(t *testing.T) {
	secret := unique("chap")
	applySecret(t, secret, "username: alice, password: correct-horse")
	e := q.tank.readyDataset(t, "chap", smallVolume).readyExport(t, admitClient+", auth: {secretName: "+secret+"}")
	_, err := e.tryLogin(t)
	require.ErrorContains(t, err, loginRefused)
	e.login(t, chap("alice", "correct-horse")...).roundTrip(t)
}

func (q *quickstart) powerCut(t *testing.T) {
	tuneServer(t)
	guid, fsid, id := q.tank.guid(t), q.media.fsid(t), q.export.identity(t)
	onShare, onLUN := q.share.write(t), q.lun.write(t)
	bySMB := q.tank.readyDataset(t, "smb", smbShare(t, "", alice))
	onSMB := bySMB.file().write(t)
	address := bySMB.get(t).Status.SMB[0]
	writers := []writer{q.share.startWriter(t), q.lun.startWriter(t)}

	startControlPlane := once(func() {
		ctx, cancel := bounded()
		defer cancel()
		require.NoError(t, lab.StartControlPlane(ctx))
	})
	t.Cleanup(startControlPlane)
	require.NoError(t, lab.StopControlPlane(t.Context()))
	// With the cache file, the distribution's own units would import the pool.
	server.sh(t, "rm -f /etc/zfs/zpool.cache; sync -f /etc/zfs")
	started := time.Now()
	powerCut(t)

	assert.Equal(t, "success", server.sh(t, "systemctl show --value --property Result zfs-operator-boot.service"))
	assert.Equal(t, tunedValues, server.sh(t, "%s", showTuning))
	for _, w := range writers {
		w.finish(t)
	}
	t.Logf("both writers were at work again %s after the cut", time.Since(started).Round(time.Second))
	assert.Equal(t, onShare, q.share.read(t))
	assert.Equal(t, onLUN, q.lun.read(t))
	client.await(t, onSMB, "%s | tail -c %d | cksum", alice.command(address, "get sample -"), sampleSize)
	assert.Equal(t, id.serial, q.lun.serial(t))
	assert.Equal(t, guid, q.tank.guid(t))
	assert.Equal(t, fsid, q.media.fsid(t))

	startControlPlane()
	// The statuses are those from before the cut until the agent is back, which putting back a mode shows.
	server.sh(t, "chmod 700 /tank/media")
	q.media.poke(t)
	server.await(t, "775", "stat -c %%a /tank/media")
	q.ready(t)
	assert.Equal(t, id, q.export.identity(t))
}

func (q *quickstart) pulledDisk(t *testing.T) {
	victim := q.disks[2]
	earlierEvents := server.sh(t, "zpool events -H tank | wc -l")
	victim.pull(t)
	// ZFS may not miss a disk until it needs it.
	q.share.roundTrip(t)
	server.sh(t, "zpool sync tank")

	p := q.tank.unhealthy(t, v1alpha1.ReasonDegraded, victim.Serial)
	noticed, err := strconv.ParseInt(server.sh(t,
		`date +%%s -d "$(zpool events -H tank | awk 'NR > %s && /statechange|removed/ { print $1, $2, $3, $4; exit }')"`, earlierEvents), 10, 64)
	require.NoError(t, err)
	t.Logf("Healthy=False %s after ZFS noticed", condition(p, v1alpha1.Healthy).LastTransitionTime.Sub(time.Unix(noticed, 0)))

	assert.True(t, holds(p, v1alpha1.Ready), "a degraded pool is Ready")
	assert.Equal(t, "DEGRADED", p.Status.Health)
	require.Len(t, p.Status.Vdevs, 1)
	assert.True(t, slices.ContainsFunc(p.Status.Vdevs[0].Disks, func(m v1alpha1.MemberStatus) bool {
		return m.Serial == victim.Serial && m.State != "ONLINE"
	}), describe(p))
	q.tank.awaitEvent(t, victim.Serial)
	q.lun.roundTrip(t)
}
