//go:build e2e

package e2e

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/hack/vmlab"
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

// lastRelease is the commit to upgrade from, unless UPGRADE_FROM names another.
const lastRelease = "14af895"

func checkOut(t *testing.T, commit string) string {
	t.Helper()
	dir := t.TempDir()
	archive := filepath.Join(dir, "source.tar")
	for _, args := range [][]string{{"git", "-C", vmlab.Checkout(), "archive", "--output", archive, commit}, {"tar", "-C", dir, "-xf", archive}} {
		_, err := vmlab.Output(exec.CommandContext(t.Context(), args[0], args[1:]...))
		require.NoError(t, err)
	}
	return dir
}

func TestUpgradeWhileClientsWrite(t *testing.T) {
	NeedCSI(t)
	require.NoError(t, ReleaseSharedPool())
	upgrade := Once(func() { require.NoError(t, Lab.Install(context.Background())) })
	t.Cleanup(upgrade)
	require.NoError(t, Lab.InstallFrom(t.Context(), checkOut(t, cmp.Or(os.Getenv("UPGRADE_FROM"), lastRelease))))
	former := AwaitAgent(t, "")
	NeedCSI(t)

	p := ReadyPool(t, "upgrade", PlugDisks(t, Roomy(Series(1))...)[0], "")
	share, volume := p.ReadyDataset(t, "share", OpenShare), p.ReadyDataset(t, "lun", SmallVolume)
	lun := volume.ReadyExport(t, AdmitClient)
	writers := []Writer{share.Mount(t).File().StartWriter(t), lun.Login(t).StartWriter(t)}
	claims, pods := startBusyEverywhere(t, p)
	deleted := p.ReadyDataset(t, "deleted", "deletionPolicy: Delete")
	sum := deleted.File().Write(t)
	deleted.Delete(t)
	deleted.Trashed(t)
	// The old release let these inherit.
	parent, _ := p.ParentByHand(t, "-o sharenfs=ro=@198.51.100.0/24 -o sync=standard")
	inheritsShare, inheritsSync := parent.Child(t, "share"), parent.Child(t, "lun")
	inheritsShare.Apply(t, "")
	inheritsSync.Apply(t, SmallVolume)
	inheritsSync.ReadyExport(t, "initiators: []")
	inheritsShare.Ready(t)
	Server.Sh(t, "zfs snapshot %s@old", share.ZFSName())

	identities := func() []string {
		// What the upgrade adds and takes away.
		changed := regexp.MustCompile(`(?m)^(\S+/\.zfs/snapshot|` + inheritsShare.Dir() + `)\s.*\n`)
		return []string{changed.ReplaceAllString(Served(t)+"\n", ""), Server.Sh(t, `zfs list -Hr -o name,guid,mountpoint %s
			cat /sys/kernel/config/target/core/*/*/wwn/vpd_unit_serial /sys/kernel/config/nvmet/subsystems/*/namespaces/*/device_uuid`, p.Name)}
	}
	before, id := identities(), lun.Identity(t)

	upgrade()
	AwaitAgent(t, former)
	p.NextPass(t)
	assert.True(t, IsSettled(p.Get(t)), Describe(p.Get(t)))
	for _, d := range append(Mapped(claims, func(c Claim) Dataset { return c.Dataset(t) }), share, volume) {
		d.Ready(t)
	}
	for _, w := range writers {
		w.Finish(t)
	}
	for _, b := range pods {
		b.AssertUndisturbed(t)
	}
	assert.Equal(t, before, identities())
	assert.Equal(t, id, lun.Identity(t))

	inheritsShare.AwaitProperty(t, "sharenfs", "off")
	inheritsSync.AwaitProperty(t, "sync", "always")
	Client.Await(t, "sample", "ls %s/.zfs/snapshot/old", path.Dir(writers[0].Path))
	assert.Empty(t, Client.Sh(t, "iscsiadm --mode iface | grep zfs-operator || true"))
	deleted.Apply(t, "")
	deleted.Ready(t)
	assert.Equal(t, sum, deleted.File().Read(t), "what the old release put in the trash")
	DeleteAll(t, pods...)
	AwaitDetached(t, claims...)
}
