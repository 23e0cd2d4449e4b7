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
	needCSI(t)
	require.NoError(t, releaseSharedPool())
	upgrade := once(func() { require.NoError(t, lab.Install(context.Background())) })
	t.Cleanup(upgrade)
	require.NoError(t, lab.InstallFrom(t.Context(), checkOut(t, cmp.Or(os.Getenv("UPGRADE_FROM"), lastRelease))))
	former := awaitAgent(t, "")
	needCSI(t)

	p := readyPool(t, "upgrade", plugDisks(t, roomy(series(1))...)[0], "")
	share, volume := p.readyDataset(t, "share", openShare), p.readyDataset(t, "lun", smallVolume)
	lun := volume.readyExport(t, admitClient)
	writers := []writer{share.mount(t).file().startWriter(t), lun.login(t).startWriter(t)}
	claims, pods := startBusyEverywhere(t, p)
	deleted := p.readyDataset(t, "deleted", "deletionPolicy: Delete")
	sum := deleted.file().write(t)
	deleted.delete(t)
	deleted.trashed(t)
	// The old release let these inherit.
	parent, _ := p.parentByHand(t, "-o sharenfs=ro=@198.51.100.0/24 -o sync=standard")
	inheritsShare, inheritsSync := parent.child(t, "share"), parent.child(t, "lun")
	inheritsShare.apply(t, "")
	inheritsSync.apply(t, smallVolume)
	inheritsSync.readyExport(t, "initiators: []")
	inheritsShare.ready(t)
	server.sh(t, "zfs snapshot %s@old", share.zfsName())

	identities := func() []string {
		// What the upgrade adds and takes away.
		changed := regexp.MustCompile(`(?m)^(\S+/\.zfs/snapshot|` + inheritsShare.dir() + `)\s.*\n`)
		return []string{changed.ReplaceAllString(served(t)+"\n", ""), server.sh(t, `zfs list -Hr -o name,guid,mountpoint %s
			cat /sys/kernel/config/target/core/*/*/wwn/vpd_unit_serial /sys/kernel/config/nvmet/subsystems/*/namespaces/*/device_uuid`, p.name)}
	}
	before, id := identities(), lun.identity(t)

	upgrade()
	awaitAgent(t, former)
	p.nextPass(t)
	assert.True(t, isSettled(p.get(t)), describe(p.get(t)))
	for _, d := range append(mapped(claims, func(c claim) dataset { return c.dataset(t) }), share, volume) {
		d.ready(t)
	}
	for _, w := range writers {
		w.finish(t)
	}
	for _, b := range pods {
		b.assertUndisturbed(t)
	}
	assert.Equal(t, before, identities())
	assert.Equal(t, id, lun.identity(t))

	inheritsShare.awaitProperty(t, "sharenfs", "off")
	inheritsSync.awaitProperty(t, "sync", "always")
	client.await(t, "sample", "ls %s/.zfs/snapshot/old", path.Dir(writers[0].path))
	assert.Empty(t, client.sh(t, "iscsiadm --mode iface | grep zfs-operator || true"))
	deleted.apply(t, "")
	deleted.ready(t)
	assert.Equal(t, sum, deleted.file().read(t), "what the old release put in the trash")
	deleteAll(t, pods...)
	awaitDetached(t, claims...)
}
