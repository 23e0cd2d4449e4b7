//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

// vault is a share and a target with samples on them.
type vault struct {
	share, volume  Dataset
	lun            Export
	id             Identity
	source         string
	onShare, onLUN string
}

// newVault gives both datasets these further fields.
func newVault(t *testing.T, p Pool, fields string) vault {
	v := vault{share: p.NewDataset(t, "share"), volume: p.NewDataset(t, "volume")}
	v.share.Apply(t, "%s, %s", OpenShare, fields)
	v.volume.Apply(t, "%s, %s", SmallVolume, fields)
	v.lun = v.volume.ReadyExport(t, AdmitClient)
	v.id, v.source = v.lun.Identity(t), v.share.Ready(t).Status.NFS[0]
	v.onShare, v.onLUN = v.share.File().Write(t), v.volume.Blocks().Write(t)
	return v
}

func (v vault) assertLocked(t *testing.T) {
	t.Helper()
	assert.Empty(t, v.share.NotReady(t, v1alpha1.ReasonKeyNotLoaded).Status.NFS)
	assert.Empty(t, v.volume.NotReady(t, v1alpha1.ReasonKeyNotLoaded).Status.Device)
	v.lun.NotReady(t, v1alpha1.ReasonDatasetNotReady)
	AssertProperties(t, "zfs", v.share.ZFSName(), map[string]string{"keystatus": "unavailable", "mounted": "no"})
	_, err := TryMount(t, v.source)
	require.Error(t, err, "the bare mountpoint is served")
	assert.NotContains(t, Targets(t), v.id.Target)
	assert.Empty(t, Server.Sh(t, "[ ! -d %[1]s ] || ls -A %[1]s", v.share.Dir()), "files in the bare mountpoint")
}

func (v vault) assertServed(t *testing.T) {
	t.Helper()
	v.share.AwaitShared(t)
	assert.Equal(t, v.onShare, v.share.Mount(t).File().Read(t))
	s := v.lun.Login(t)
	assert.Equal(t, v.id.Serial, s.Serial(t))
	assert.Equal(t, v.onLUN, s.Read(t))
}

// One power cut meets a Secret that is right, one that is missing and one that is wrong.
func TestEncryptedDataAfterAPowerCut(t *testing.T) {
	NeedPowerCut(t)
	d := PlugDisks(t, Series(2)...)
	rightKey, missingKey, wrongKey := NewHexKey(t), NewPassphrase(t), NewPassphrase(t)
	right, missing := ReadyPool(t, "right", d[0], rightKey.Field()), ReadyPool(t, "missing", d[1], missingKey.Field())
	inRight, inMissing, inWrong := newVault(t, right, ""), newVault(t, missing, ""), newVault(t, right, wrongKey.Field())
	assert.Equal(t, right.Name, inRight.share.Property(t, "encryptionroot"))
	assert.Equal(t, inWrong.share.ZFSName(), inWrong.share.Property(t, "encryptionroot"))
	Server.Sh(t, "zfs create %s/foreign", missing.Name)

	m, s := inRight.share.Mount(t), inRight.lun.Login(t, "timeo.replacement_timeout", "600")
	writers := []Writer{m.File().StartWriter(t), s.StartWriter(t)}
	missingKey.Lose(t)
	wrongKey.Overwrite(t)
	missing.StalledButReady(t, v1alpha1.ReasonKeyAtRisk, "next reboot", missingKey.Name)
	inWrong.share.StalledButReady(t, v1alpha1.ReasonKeyAtRisk, "next reboot", wrongKey.Name)
	Server.Sh(t, "zpool sync %s %s", right.Name, missing.Name)
	PowerCut(t)

	// The statuses are those from before until the agent is back.
	Server.Await(t, "yes", "zfs get -H -o value mounted %s", inRight.share.ZFSName())
	missing.Refused(t, v1alpha1.ReasonKeyNotLoaded, "no Secret "+missingKey.Name)
	inWrong.share.Refused(t, v1alpha1.ReasonKeyNotLoaded, wrongKey.Name, "does not fit")
	late := missing.NewDataset(t, "late")
	late.Apply(t, "")
	late.NotReady(t, v1alpha1.ReasonKeyNotLoaded, missing.Name)
	inMissing.assertLocked(t)
	inWrong.assertLocked(t)

	missingKey.Overwrite(t)
	assert.Nil(t, missing.Refused(t, v1alpha1.ReasonKeyNotLoaded, missingKey.Name, "does not fit").Status.Plan)
	assert.Empty(t, Server.Sh(t, "[ ! -d /%[1]s ] || ls -A /%[1]s", missing.Name), "the pool's bare mountpoint")
	assert.False(t, late.Exists(t))

	missingKey.Store(t)
	wrongKey.Store(t)
	AwaitKeyOf(t, missing.Object, missingKey)
	inMissing.assertServed(t)
	inWrong.assertServed(t)
	late.Ready(t)
	missing.DatasetNamed("foreign").AwaitProperty(t, "mounted", "yes")

	for _, w := range writers {
		w.Finish(t)
	}
	assert.Equal(t, inRight.onShare, m.File().Read(t))
	assert.Equal(t, inRight.onLUN, s.Read(t))
}

func TestKeyOfAPoolIsRotatedAndReplacedAndNeverWrittenDown(t *testing.T) {
	t.Parallel()
	assertNoLeak := WatchForLeaks(t)
	first, second := NewHexKey(t), NewPassphrase(t)
	disk := NewDisks(t, 1)[0]
	p := ReadyPool(t, "keyed", disk, first.Field())
	d := p.ReadyDataset(t, "data", "")
	sum := d.File().Write(t)
	first.AwaitHeld(t, true)

	p.Apply(t, "%s, %s", Stripe(disk), second.Replacing(first))
	AwaitKeyOf(t, p.Object, second)
	p.Apply(t, "%s, %s", Stripe(disk), second.Field())
	first.AwaitHeld(t, false)

	third := second.Overwrite(t)
	p.StalledButReady(t, v1alpha1.ReasonKeyAtRisk, "next reboot", second.Name)
	assert.Len(t, p.History(t, "zfs change-key"), 1, "editing the Secret has changed the key")
	p.RunPlan(t, "zfs change-key", second.Name)
	AwaitKeyOf(t, p.Object, third)
	assertNoLeak(p, first, second, third)

	assert.True(t, third.Fits(t, p.Name))
	assert.False(t, second.Fits(t, p.Name))
	p.ExportByHand(t)
	p.Resume(t)
	Server.Await(t, "yes", "zfs get -H -o value mounted %s", d.ZFSName())
	assert.Equal(t, sum, d.File().Read(t))
}

func TestCloneOutlivesItsEncryptedOrigin(t *testing.T) {
	t.Parallel()
	key := NewHexKey(t)
	p := ReadyPool(t, "clones", NewDisks(t, 1)[0], "")
	spec := key.Field() + ", deletionPolicy: Delete"
	origin := p.ReadyDataset(t, "origin", spec)
	sum := origin.File().Write(t)
	snap := Object[*v1alpha1.DatasetSnapshot]{Name: Unique("snapshot"), Base: "dataset: " + origin.Name}
	snap.RemoveLater(t)
	snap.Apply(t, "deletionPolicy: Delete")
	snap.Ready(t)
	clone := p.ReadyDataset(t, "clone", "source: {snapshot: {name: "+snap.Name+"}}")
	origin.Delete(t)
	trashed := origin.Trashed(t).Name

	p.ExportByHand(t)
	p.Resume(t)
	Server.Await(t, "yes", "zfs get -H -o value mounted %s", clone.ZFSName())
	assert.Equal(t, sum, clone.File().Read(t))
	clone.Await(t, "keyed by the trash", func(d *v1alpha1.Dataset) bool { return d.Status.Encryption.Root == trashed && HasKeyOf(d, key) })
	key.AwaitHeld(t, true)

	origin.Apply(t, "%s", spec)
	AwaitKeyOf(t, origin.Object, key)
	assert.Equal(t, sum, origin.File().Read(t))
}

func TestAgentKilledAroundRekey(t *testing.T) {
	NeedLab(t, "kills the agent")
	first, second := NewPassphrase(t), NewHexKey(t)
	disk := NewDisks(t, 1)[0]
	p := ReadyPool(t, "rekey", disk, first.Field())
	d := p.ReadyDataset(t, "data", "")
	sum := d.File().Write(t)
	rekey := func(to KeySecret, start func()) {
		tr := SetTrap(t, AroundCommand, "zfs change-key *"+p.Name, "zfs set *key-secret*"+p.Name)
		start()
		kills := tr.KillUntil(t, "the key of "+to.Name+" to be in force", func() bool {
			obj, err := p.Read()
			return err == nil && HasKeyOf(obj, to)
		})
		RequireKilledAround(t, kills, "zfs change-key", "zfs set")
		assert.True(t, to.Fits(t, p.Name))
	}
	rekey(second, func() { p.Apply(t, "%s, %s", Stripe(disk), second.Replacing(first)) })

	third := NewPassphrase(t)
	p.Apply(t, "%s, %s", Stripe(disk), third.Field())
	plan := p.AwaitPlan(t, "zfs change-key", third.Name)
	rekey(third, func() { p.Approve(t, plan.ID) })

	assert.Len(t, p.History(t, "zfs change-key"), 2)
	assert.Equal(t, sum, d.File().Read(t))
}
