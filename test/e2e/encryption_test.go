//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

// vault is a share and a target with samples on them.
type vault struct {
	share, volume  dataset
	lun            export
	id             identity
	source         string
	onShare, onLUN string
}

// newVault gives both datasets these further fields.
func newVault(t *testing.T, p pool, fields string) vault {
	v := vault{share: p.newDataset(t, "share"), volume: p.newDataset(t, "volume")}
	v.share.apply(t, "%s, %s", openShare, fields)
	v.volume.apply(t, "%s, %s", smallVolume, fields)
	v.lun = v.volume.readyExport(t, admitClient)
	v.id, v.source = v.lun.identity(t), v.share.ready(t).Status.NFS[0]
	v.onShare, v.onLUN = v.share.file().write(t), v.volume.blocks().write(t)
	return v
}

func (v vault) assertLocked(t *testing.T) {
	t.Helper()
	assert.Empty(t, v.share.notReady(t, v1alpha1.ReasonKeyNotLoaded).Status.NFS)
	assert.Empty(t, v.volume.notReady(t, v1alpha1.ReasonKeyNotLoaded).Status.Device)
	v.lun.notReady(t, v1alpha1.ReasonDatasetNotReady)
	assertProperties(t, "zfs", v.share.zfsName(), map[string]string{"keystatus": "unavailable", "mounted": "no"})
	_, err := tryMount(t, v.source)
	require.Error(t, err, "the bare mountpoint is served")
	assert.NotContains(t, targets(t), v.id.target)
	assert.Empty(t, server.sh(t, "[ ! -d %[1]s ] || ls -A %[1]s", v.share.dir()), "files in the bare mountpoint")
}

func (v vault) assertServed(t *testing.T) {
	t.Helper()
	v.share.awaitShared(t)
	assert.Equal(t, v.onShare, v.share.mount(t).file().read(t))
	s := v.lun.login(t)
	assert.Equal(t, v.id.serial, s.serial(t))
	assert.Equal(t, v.onLUN, s.read(t))
}

// One power cut meets a Secret that is right, one that is missing and one that is wrong.
func TestEncryptedDataAfterAPowerCut(t *testing.T) {
	needPowerCut(t)
	d := plugDisks(t, series(2)...)
	rightKey, missingKey, wrongKey := newHexKey(t), newPassphrase(t), newPassphrase(t)
	right, missing := readyPool(t, "right", d[0], rightKey.field()), readyPool(t, "missing", d[1], missingKey.field())
	inRight, inMissing, inWrong := newVault(t, right, ""), newVault(t, missing, ""), newVault(t, right, wrongKey.field())
	assert.Equal(t, right.name, inRight.share.property(t, "encryptionroot"))
	assert.Equal(t, inWrong.share.zfsName(), inWrong.share.property(t, "encryptionroot"))
	server.sh(t, "zfs create %s/foreign", missing.name)

	m, s := inRight.share.mount(t), inRight.lun.login(t, "timeo.replacement_timeout", "600")
	writers := []writer{m.file().startWriter(t), s.startWriter(t)}
	missingKey.lose(t)
	wrongKey.overwrite(t)
	missing.stalledButReady(t, v1alpha1.ReasonKeyAtRisk, "next reboot", missingKey.name)
	inWrong.share.stalledButReady(t, v1alpha1.ReasonKeyAtRisk, "next reboot", wrongKey.name)
	server.sh(t, "zpool sync %s %s", right.name, missing.name)
	powerCut(t)

	// The statuses are those from before until the agent is back.
	server.await(t, "yes", "zfs get -H -o value mounted %s", inRight.share.zfsName())
	missing.refused(t, v1alpha1.ReasonKeyNotLoaded, "no Secret "+missingKey.name)
	inWrong.share.refused(t, v1alpha1.ReasonKeyNotLoaded, wrongKey.name, "does not fit")
	late := missing.newDataset(t, "late")
	late.apply(t, "")
	late.notReady(t, v1alpha1.ReasonKeyNotLoaded, missing.name)
	inMissing.assertLocked(t)
	inWrong.assertLocked(t)

	missingKey.overwrite(t)
	assert.Nil(t, missing.refused(t, v1alpha1.ReasonKeyNotLoaded, missingKey.name, "does not fit").Status.Plan)
	assert.Empty(t, server.sh(t, "[ ! -d /%[1]s ] || ls -A /%[1]s", missing.name), "the pool's bare mountpoint")
	assert.False(t, late.exists(t))

	missingKey.store(t)
	wrongKey.store(t)
	awaitKeyOf(t, missing.object, missingKey)
	inMissing.assertServed(t)
	inWrong.assertServed(t)
	late.ready(t)
	missing.datasetNamed("foreign").awaitProperty(t, "mounted", "yes")

	for _, w := range writers {
		w.finish(t)
	}
	assert.Equal(t, inRight.onShare, m.file().read(t))
	assert.Equal(t, inRight.onLUN, s.read(t))
}

func TestKeyOfAPoolIsRotatedAndReplacedAndNeverWrittenDown(t *testing.T) {
	t.Parallel()
	assertNoLeak := watchForLeaks(t)
	first, second := newHexKey(t), newPassphrase(t)
	disk := newDisks(t, 1)[0]
	p := readyPool(t, "keyed", disk, first.field())
	d := p.readyDataset(t, "data", "")
	sum := d.file().write(t)
	first.awaitHeld(t, true)

	p.apply(t, "%s, %s", stripe(disk), second.replacing(first))
	awaitKeyOf(t, p.object, second)
	p.apply(t, "%s, %s", stripe(disk), second.field())
	first.awaitHeld(t, false)

	third := second.overwrite(t)
	p.stalledButReady(t, v1alpha1.ReasonKeyAtRisk, "next reboot", second.name)
	assert.Len(t, p.history(t, "zfs change-key"), 1, "editing the Secret has changed the key")
	p.runPlan(t, "zfs change-key", second.name)
	awaitKeyOf(t, p.object, third)
	assertNoLeak(p, first, second, third)

	assert.True(t, third.fits(t, p.name))
	assert.False(t, second.fits(t, p.name))
	p.exportByHand(t)
	p.resume(t)
	server.await(t, "yes", "zfs get -H -o value mounted %s", d.zfsName())
	assert.Equal(t, sum, d.file().read(t))
}

func TestCloneOutlivesItsEncryptedOrigin(t *testing.T) {
	t.Parallel()
	key := newHexKey(t)
	p := readyPool(t, "clones", newDisks(t, 1)[0], "")
	spec := key.field() + ", deletionPolicy: Delete"
	origin := p.readyDataset(t, "origin", spec)
	sum := origin.file().write(t)
	snap := object[*v1alpha1.DatasetSnapshot]{name: unique("snapshot"), base: "dataset: " + origin.name}
	snap.removeLater(t)
	snap.apply(t, "deletionPolicy: Delete")
	snap.ready(t)
	clone := p.readyDataset(t, "clone", "source: {snapshot: {name: "+snap.name+"}}")
	origin.delete(t)
	trashed := origin.trashed(t).Name

	p.exportByHand(t)
	p.resume(t)
	server.await(t, "yes", "zfs get -H -o value mounted %s", clone.zfsName())
	assert.Equal(t, sum, clone.file().read(t))
	clone.await(t, "keyed by the trash", func(d *v1alpha1.Dataset) bool { return d.Status.Encryption.Root == trashed && hasKeyOf(d, key) })
	key.awaitHeld(t, true)

	origin.apply(t, "%s", spec)
	awaitKeyOf(t, origin.object, key)
	assert.Equal(t, sum, origin.file().read(t))
}

func TestAgentKilledAroundRekey(t *testing.T) {
	needLab(t, "kills the agent")
	first, second := newPassphrase(t), newHexKey(t)
	disk := newDisks(t, 1)[0]
	p := readyPool(t, "rekey", disk, first.field())
	d := p.readyDataset(t, "data", "")
	sum := d.file().write(t)
	rekey := func(to keySecret, start func()) {
		tr := setTrap(t, aroundCommand, "zfs change-key *"+p.name, "zfs set *key-secret*"+p.name)
		start()
		kills := tr.killUntil(t, "the key of "+to.name+" to be in force", func() bool {
			obj, err := p.read()
			return err == nil && hasKeyOf(obj, to)
		})
		requireKilledAround(t, kills, "zfs change-key", "zfs set")
		assert.True(t, to.fits(t, p.name))
	}
	rekey(second, func() { p.apply(t, "%s, %s", stripe(disk), second.replacing(first)) })

	third := newPassphrase(t)
	p.apply(t, "%s, %s", stripe(disk), third.field())
	plan := p.awaitPlan(t, "zfs change-key", third.name)
	rekey(third, func() { p.approve(t, plan.ID) })

	assert.Len(t, p.history(t, "zfs change-key"), 2)
	assert.Equal(t, sum, d.file().read(t))
}
