//go:build e2e

package e2e

import (
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

func TestDeletionRetainsByDefault(t *testing.T) {
	t.Parallel()
	needClient(t)
	d := sharedPool(t).readyDataset(t, "retain", openShare)
	guid, fsid, sum := d.get(t).Status.GUID, d.fsid(t), d.file().write(t)

	d.delete(t)
	assert.Empty(t, d.nfsRules(t))
	assert.Equal(t, sum, d.file().read(t))

	d.apply(t, openShare)
	assert.Equal(t, guid, d.ready(t).Status.GUID)
	assert.Equal(t, fsid, d.fsid(t))
}

func TestDeletionTrashExpires(t *testing.T) {
	t.Parallel()
	p := readyPool(t, "trash", newDisks(t, 1)[0], "trashRetention: 15s")
	plain := p.readyDataset(t, "plain", "deletionPolicy: Delete, "+smallVolume)
	snapshotted := p.readyDataset(t, "snapshotted", "deletionPolicy: Delete")
	server.sh(t, "zfs snapshot %s@by-hand", snapshotted.zfsName())
	plain.delete(t)
	snapshotted.delete(t)

	kept := snapshotted.trashed(t).Name
	p.await(t, "left with the blocked dataset", func(p *v1alpha1.ZPool) bool {
		item, _ := snapshotted.inTrash(p)
		return p.Status.Trash.Count == 1 && strings.Contains(item.BlockedBy, "@by-hand")
	})
	const list = "zfs list -Hr -t all -o name %s"
	assert.ElementsMatch(t, []string{p.name, kept, kept + "@by-hand"}, strings.Fields(server.sh(t, list, p.name)))

	server.sh(t, "zfs destroy %s@by-hand", kept)
	snapshotted.leftTrash(t)
	assert.Equal(t, p.name, server.sh(t, list, p.name))
}

// slowRelease widens the moment between zfs opening a snapshot and releasing it. If the dataset is renamed just then, zfs does nothing and exits 0.
const slowRelease = `#!/bin/sh
PATH=/usr/sbin:/usr/bin
if [ "$1" = release ]; then
	touch %[1]s
	for second in $(seq 15); do sleep 1; zfs list "$3" >/dev/null || exit 0; done
fi
exec zfs "$@"
`

func TestDeletionOfADatasetDuringThatOfItsSnapshot(t *testing.T) {
	needLab(t, "slows a command")
	p := readyPool(t, "race", newDisks(t, 1)[0], "trashRetention: 15s")
	d := p.readyDataset(t, "origin", "deletionPolicy: Delete")
	snap := object[*v1alpha1.DatasetSnapshot]{name: unique("snapshot"), base: "dataset: " + d.name}
	snap.removeLater(t)
	snap.apply(t, "deletionPolicy: Delete")
	snap.ready(t)

	releasing := server.tempDir(t, "/run") + "/releasing"
	server.later(t, "rm -f /usr/local/sbin/zfs")
	server.sh(t, "cd /usr/local/sbin; printf %%s %s >zfs.new; chmod +x zfs.new; mv zfs.new zfs", quote(fmt.Sprintf(slowRelease, releasing)))
	snap.startDeleting(t)
	server.await(t, releasing, "ls %s", releasing)
	d.delete(t)
	snap.gone(t)

	require.Empty(t, server.sh(t, "zfs list -Hr -t snapshot -o name %s", p.name))
	server.await(t, p.name, "zfs list -Hr -o name %s", p.name)
}

func TestDeletionWaitsForChildren(t *testing.T) {
	t.Parallel()
	p := sharedPool(t)
	parent := p.readyDataset(t, "parent", "deletionPolicy: Delete")
	child := p.datasetAt(t, "child", parent.path+"/child")
	child.apply(t, "deletionPolicy: Delete")
	child.ready(t)
	sum := child.file().write(t)

	parent.startDeleting(t)
	parent.blocked(t, v1alpha1.ReasonHasChildren, child.path)
	assert.Equal(t, sum, child.file().read(t))

	child.delete(t)
	parent.gone(t)
	parent.trashed(t)
	assert.False(t, parent.exists(t))
}

func TestDeletionWaitsForAnExport(t *testing.T) {
	t.Parallel()
	needClient(t)
	const spec = "deletionPolicy: Delete, " + smallVolume
	d := sharedPool(t).readyDataset(t, "exported", spec)
	e := d.readyExport(t, admitClient)
	id, s := e.identity(t), e.login(t)

	d.startDeleting(t)
	d.blocked(t, v1alpha1.ReasonBusy, e.name)
	sum := s.roundTrip(t)

	s.logout()
	e.delete(t)
	d.gone(t)
	assert.NotContains(t, targets(t), id.target)
	server.sh(t, "udevadm settle; test ! -e %s; test ! -e /dev/zvol/%s", d.device(), d.trashed(t).Name)

	d.apply(t, spec)
	d.ready(t)
	assert.Equal(t, sum, d.blocks().read(t))
}

// Not parallel: the namespace holds a copy of every mount on the node.
func TestDeletionWaitsForAPrivateMountNamespace(t *testing.T) {
	d := sharedPool(t).readyDataset(t, "held", "deletionPolicy: Delete")
	guid, started := d.get(t).Status.GUID, server.tempDir(t, "/run")+"/started"
	leave := server.background(t, fmt.Sprintf("exec unshare --mount --propagation private sh -c 'echo yes >%s; exec sleep infinity'", started))
	server.await(t, "yes", "cat %s", started)

	d.startDeleting(t)
	d.blocked(t, v1alpha1.ReasonBusy)
	assert.Equal(t, guid, d.property(t, "guid"))

	leave()
	d.gone(t)
	trashed := d.trashed(t).Name
	assert.Empty(t, server.sh(t, "grep -lsF -e %s -e %s /proc/[0-9]*/mountinfo || true", d.zfsName(), trashed), "a process keeps the mount")
}

func TestDeletionWaitsForLVMOnAZvol(t *testing.T) {
	needLab(t, "activates a volume group")
	d := sharedPool(t).readyDataset(t, "lvm", "deletionPolicy: Delete, volume: {size: 128Mi, sparse: true}")
	group := unique("vg")
	server.sh(t, "vgcreate -q --setautoactivation n %[1]s %[2]s; lvcreate -q --yes --size 4M --name inner %[1]s", group, d.device())
	deactivate := server.later(t, "vgchange -q --activate n %s", group)

	d.startDeleting(t)
	d.blocked(t, v1alpha1.ReasonBusy)
	assert.True(t, d.exists(t))
	for _, entry := range znode(server).get(t).Status.Disks {
		assert.NotRegexp(t, `/zd\d|zvol|dm-`, entry.ID, "a zvol is listed as a disk")
	}

	deactivate()
	d.gone(t)
	d.trashed(t)
}

func TestDeletionOfAChildLeavesNoDirectoryInItsParentsShare(t *testing.T) {
	t.Parallel()
	needClient(t)
	parent := sharedPool(t).readyDataset(t, "parent", openShare)
	child := parent.pool.datasetAt(t, "child", parent.path+"/child")
	child.apply(t, "deletionPolicy: Delete")
	mountpoint := child.ready(t).Status.Mountpoint
	require.Contains(t, client.sh(t, "ls -l %s 2>&1 || true", parent.mount(t).dir), "child")

	child.delete(t)
	child.trashed(t)
	assert.Empty(t, server.sh(t, "ls -A %s", path.Dir(mountpoint)))
}

func TestDeletionOfAShareWithAnOpenFile(t *testing.T) {
	t.Parallel()
	needClient(t)
	d := sharedPool(t).readyDataset(t, "open", "deletionPolicy: Delete, "+openShare)
	m := d.mount(t)
	m.file().write(t)
	holder := client.sh(t, "setsid sleep 900 <%s >/dev/null 2>&1 & echo $!", m.file().path)
	client.later(t, "kill %s", holder)

	d.startDeleting(t)
	d.gone(t)
	d.trashed(t)
}
