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
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

func TestDeletionRetainsByDefault(t *testing.T) {
	t.Parallel()
	NeedClient(t)
	d := SharedPool(t).ReadyDataset(t, "retain", OpenShare)
	guid, fsid, sum := d.Get(t).Status.GUID, d.FSID(t), d.File().Write(t)

	d.Delete(t)
	assert.Empty(t, d.NFSRules(t))
	assert.Equal(t, sum, d.File().Read(t))

	d.Apply(t, OpenShare)
	assert.Equal(t, guid, d.Ready(t).Status.GUID)
	assert.Equal(t, fsid, d.FSID(t))
}

func TestDeletionTrashExpires(t *testing.T) {
	t.Parallel()
	p := ReadyPool(t, "trash", NewDisks(t, 1)[0], "trashRetention: 15s")
	plain := p.ReadyDataset(t, "plain", "deletionPolicy: Delete, "+SmallVolume)
	snapshotted := p.ReadyDataset(t, "snapshotted", "deletionPolicy: Delete")
	Server.Sh(t, "zfs snapshot %s@by-hand", snapshotted.ZFSName())
	plain.Delete(t)
	snapshotted.Delete(t)

	kept := snapshotted.Trashed(t).Name
	p.Await(t, "left with the blocked dataset", func(p *v1alpha1.ZPool) bool {
		item, _ := snapshotted.InTrash(p)
		return p.Status.Trash.Count == 1 && strings.Contains(item.BlockedBy, "@by-hand")
	})
	const list = "zfs list -Hr -t all -o name %s"
	assert.ElementsMatch(t, []string{p.Name, kept, kept + "@by-hand"}, strings.Fields(Server.Sh(t, list, p.Name)))

	Server.Sh(t, "zfs destroy %s@by-hand", kept)
	snapshotted.LeftTrash(t)
	assert.Equal(t, p.Name, Server.Sh(t, list, p.Name))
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
	NeedLab(t, "slows a command")
	p := ReadyPool(t, "race", NewDisks(t, 1)[0], "trashRetention: 15s")
	d := p.ReadyDataset(t, "origin", "deletionPolicy: Delete")
	snap := Object[*v1alpha1.DatasetSnapshot]{Name: Unique("snapshot"), Base: "dataset: " + d.Name}
	snap.RemoveLater(t)
	snap.Apply(t, "deletionPolicy: Delete")
	snap.Ready(t)

	releasing := Server.TempDir(t, "/run") + "/releasing"
	Server.Later(t, "rm -f /usr/local/sbin/zfs")
	Server.Sh(t, "cd /usr/local/sbin; printf %%s %s >zfs.new; chmod +x zfs.new; mv zfs.new zfs", Quote(fmt.Sprintf(slowRelease, releasing)))
	snap.StartDeleting(t)
	Server.Await(t, releasing, "ls %s", releasing)
	d.Delete(t)
	snap.Gone(t)

	require.Empty(t, Server.Sh(t, "zfs list -Hr -t snapshot -o name %s", p.Name))
	Server.Await(t, p.Name, "zfs list -Hr -o name %s", p.Name)
}

func TestDeletionWaitsForChildren(t *testing.T) {
	t.Parallel()
	p := SharedPool(t)
	parent := p.ReadyDataset(t, "parent", "deletionPolicy: Delete")
	child := p.DatasetAt(t, "child", parent.Path+"/child")
	child.Apply(t, "deletionPolicy: Delete")
	child.Ready(t)
	sum := child.File().Write(t)

	parent.StartDeleting(t)
	parent.Blocked(t, v1alpha1.ReasonHasChildren, child.Path)
	assert.Equal(t, sum, child.File().Read(t))

	child.Delete(t)
	parent.Gone(t)
	parent.Trashed(t)
	assert.False(t, parent.Exists(t))
}

func TestDeletionTakesEmptyParentsAlong(t *testing.T) {
	t.Parallel()
	const deletes = "deletionPolicy: Delete"
	p := SharedPool(t)
	top := p.ReadyDataset(t, "top", deletes)
	leaf := p.DatasetAt(t, "leaf", top.Path+"/year/month/leaf")
	leaf.Apply(t, deletes)
	leaf.Ready(t)
	sum := leaf.File().Write(t)
	leaf.Delete(t)

	Server.Sh(t, "echo kept >%s/year/file", top.Dir())
	top.StartDeleting(t)
	top.Blocked(t, v1alpha1.ReasonHasChildren, top.Path+"/year")
	assert.Equal(t, "kept", Server.Sh(t, "cat %[1]s/year/file; rm %[1]s/year/file", top.Dir()))
	top.Poke(t)
	top.Gone(t)

	for _, d := range []Dataset{top, leaf} {
		d.Apply(t, deletes)
		d.Ready(t)
	}
	assert.Equal(t, sum, leaf.File().Read(t))
}

func TestDeletionWaitsForAnExport(t *testing.T) {
	t.Parallel()
	NeedClient(t)
	const spec = "deletionPolicy: Delete, " + SmallVolume
	d := SharedPool(t).ReadyDataset(t, "exported", spec)
	e := d.ReadyExport(t, AdmitClient)
	id, s := e.Identity(t), e.Login(t)

	d.StartDeleting(t)
	d.Blocked(t, v1alpha1.ReasonBusy, e.Name)
	sum := s.RoundTrip(t)

	s.Logout()
	e.Delete(t)
	d.Gone(t)
	assert.NotContains(t, Targets(t), id.Target)
	Server.Sh(t, "udevadm settle; test ! -e %s; test ! -e /dev/zvol/%s", d.Device(), d.Trashed(t).Name)

	d.Apply(t, spec)
	d.Ready(t)
	assert.Equal(t, sum, d.Blocks().Read(t))
}

// Not parallel: the namespace holds a copy of every mount on the node.
func TestDeletionWaitsForAPrivateMountNamespace(t *testing.T) {
	d := SharedPool(t).ReadyDataset(t, "held", "deletionPolicy: Delete")
	guid, started := d.Get(t).Status.GUID, Server.TempDir(t, "/run")+"/started"
	leave := Server.Background(t, fmt.Sprintf("exec unshare --mount --propagation private sh -c 'echo yes >%s; exec sleep infinity'", started))
	Server.Await(t, "yes", "cat %s", started)

	d.StartDeleting(t)
	d.Blocked(t, v1alpha1.ReasonBusy)
	assert.Equal(t, guid, d.Property(t, "guid"))

	leave()
	d.Gone(t)
	trashed := d.Trashed(t).Name
	assert.Empty(t, Server.Sh(t, "grep -lsF -e %s -e %s /proc/[0-9]*/mountinfo || true", d.ZFSName(), trashed), "a process keeps the mount")
}

func TestDeletionWaitsForLVMOnAZvol(t *testing.T) {
	NeedLab(t, "activates a volume group")
	d := SharedPool(t).ReadyDataset(t, "lvm", "deletionPolicy: Delete, volume: {size: 128Mi, sparse: true}")
	group := Unique("vg")
	Server.Sh(t, "vgcreate -q --setautoactivation n %[1]s %[2]s; lvcreate -q --yes --size 4M --name inner %[1]s", group, d.Device())
	deactivate := Server.Later(t, "vgchange -q --activate n %s", group)

	d.StartDeleting(t)
	d.Blocked(t, v1alpha1.ReasonBusy)
	assert.True(t, d.Exists(t))
	for _, entry := range ZNode(Server).Get(t).Status.Disks {
		assert.NotRegexp(t, `/zd\d|zvol|dm-`, entry.ID, "a zvol is listed as a disk")
	}

	deactivate()
	d.Gone(t)
	d.Trashed(t)
}

func TestDeletionOfAChildLeavesNoDirectoryInItsParentsShare(t *testing.T) {
	t.Parallel()
	NeedClient(t)
	parent := SharedPool(t).ReadyDataset(t, "parent", OpenShare)
	child := parent.Pool.DatasetAt(t, "child", parent.Path+"/child")
	child.Apply(t, "deletionPolicy: Delete")
	mountpoint := child.Ready(t).Status.Mountpoint
	require.Contains(t, Client.Sh(t, "ls -l %s 2>&1 || true", parent.Mount(t).Dir), "child")

	child.Delete(t)
	child.Trashed(t)
	assert.Empty(t, Server.Sh(t, "ls -A %s", path.Dir(mountpoint)))
}

func TestDeletionOfAShareWithAnOpenFile(t *testing.T) {
	t.Parallel()
	NeedClient(t)
	d := SharedPool(t).ReadyDataset(t, "open", "deletionPolicy: Delete, "+OpenShare)
	m := d.Mount(t)
	m.File().Write(t)
	holder := Client.Sh(t, "setsid sleep 900 <%s >/dev/null 2>&1 & echo $!", m.File().Path)
	Client.Later(t, "kill %s", holder)

	d.StartDeleting(t)
	d.Gone(t)
	d.Trashed(t)
}
