//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/hack/vmlab"
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

// shareWithChild shares a filesystem that has the file top, and a child Dataset films with the file inside.
func shareWithChild(t *testing.T, share string) Dataset {
	t.Helper()
	top := SharedPool(t).ReadyDataset(t, "family", "")
	films := top.Child(t, "films")
	films.Apply(t, "")
	Server.Sh(t, "echo secret >%s/inside; echo top >%s/top", films.Ready(t).Status.Mountpoint, top.Dir())
	top.Apply(t, "%s", share)
	top.Ready(t)
	return top
}

func TestChildIsHiddenFromSMB(t *testing.T) {
	t.Parallel()
	NeedClient(t)
	m := alice.mount(t, shareWithChild(t, smbShare(t, "", alice)))
	assert.Equal(t, "top", Client.Sh(t, "cd %s; cat top; [ ! -e films/inside ] || cat films/inside", m.Dir))
}

func TestChildHidesNoWriteBeneathItsMountpoint(t *testing.T) {
	t.Parallel()
	NeedClient(t)
	m := shareWithChild(t, OpenShare).Mount(t)
	assert.Equal(t, "new", Client.Sh(t, "cd %s; for file in films/new new; do ! touch $file 2>/dev/null || echo $file; done", m.Dir))
}

func TestChildrenOfAShare(t *testing.T) {
	t.Parallel()
	NeedCSI(t)
	const shares = "nfs: {children: %[1]t, clients: [{network: 192.0.2.0/24, rootSquash: false}]}, owner: {uid: 1000, gid: 1000}, %[2]s"
	top := SharedPool(t).ReadyDataset(t, "family", fmt.Sprintf(shares, false, smbShare(t, "", alice)))
	films, keyed, own := top.Child(t, "films"), top.Child(t, "keyed"), top.Child(t, "own")
	films.Apply(t, "deletionPolicy: Delete")
	keyed.Apply(t, "%s", NewHexKey(t).Field())
	own.Apply(t, "nfs: {clients: [{network: 198.51.100.0/24}]}")
	for _, d := range []Dataset{films, keyed, own} {
		Server.Sh(t, "echo secret >%s/inside", d.Ready(t).Status.Mountpoint)
	}
	Server.Sh(t, "zfs create %[1]s/byhand; echo secret >%[2]s/byhand/inside; echo top >%[2]s/top; zfs snapshot %[1]s@s", top.ZFSName(), top.Dir())
	Server.Await(t, "sealed", "grep -q byhand /var/lib/zfs-operator/sealed/%s.json && echo sealed", top.Name)

	const look = `cd %s; for dir in byhand films keyed own; do [ ! -e $dir/inside ] || echo $dir; done`
	const write = `cd %s; for dir in byhand films keyed own; do ! touch $dir/new 2>/dev/null || echo $dir; done; rm -f new; touch new`
	byNFS, bySMB := top.MountWith(t, "noac,lookupcache=none"), alice.mount(t, top)
	user := StartPods(t, PodOn(Server, top.StaticClaim(t, corev1.ReadWriteOnce)).AsRoot())[0]
	for _, script := range []string{look, write} {
		assert.Empty(t, Client.Sh(t, script, byNFS.Dir), "by NFS: %s", script)
		assert.Empty(t, Client.Sh(t, script, bySMB.Dir), "by SMB: %s", script)
		assert.Empty(t, user.Sh(t, script, user.Claims[0].Path()), "in a pod: %s", script)
	}
	assert.Contains(t, alice.smbclient(t, top.Get(t).Status.SMB[0], "allinfo top"), "@GMT-")
	DeleteAll(t, user)
	AwaitDetached(t, user.Claims...)
	bySMB.Unmount()
	byNFS.Unmount()

	top.Apply(t, shares, true, smbShare(t, "children: true", alice))
	user = StartPods(t, user)[0]
	assert.Equal(t, "byhand\nfilms", user.Sh(t, look, user.Claims[0].Path()))
	DeleteAll(t, user)
	for _, m := range []Mount{top.Mount(t), top.MountWith(t, "vers=3"), alice.mount(t, top)} {
		Client.Await(t, "byhand\nfilms", look, m.Dir)
		Client.Sh(t, "umount --recursive %s", m.Dir)
	}
	films.Delete(t)
	assert.Equal(t, "byhand\nkeyed\nnew\nown\ntop", Server.Sh(t, "ls %s", top.Dir()))
}

func TestChildrenAppliedLongBeforeTheirEncryptedParent(t *testing.T) {
	t.Parallel()
	NeedClient(t)
	key := NewHexKey(t)
	parent := SharedPool(t).NewDataset(t, "vault")
	files, lun, deep := parent.Child(t, "files"), parent.Child(t, "lun"), parent.Pool.DatasetAt(t, "deep", parent.Path+"/files/a/b")
	files.Apply(t, "properties: {recordsize: 64K}, %s", OpenShare)
	lun.Apply(t, "volume: {size: 32Mi}")
	deep.Apply(t, "")
	export := lun.ReadyExport(t, AdmitClient)
	files.Ready(t)
	deep.Ready(t)
	sums, id, fsid := []string{files.File().Write(t), lun.Blocks().Write(t), deep.File().Write(t)}, export.Identity(t), files.FSID(t)
	Server.Sh(t, "zfs snapshot %s@before", files.ZFSName())

	session := export.Login(t)
	parent.Apply(t, "%s", key.Field())
	parent.Refused(t, v1alpha1.ReasonBusy, vmlab.Storage2.Initiator())
	session.Logout()
	parent.Poke(t)
	AwaitKeyOf(t, parent.Object, key)
	for _, d := range []Dataset{files, lun, deep} {
		d.Await(t, "encrypted", func(obj *v1alpha1.Dataset) bool {
			return obj.Status.Encryption.Root == parent.ZFSName() && Holds(obj, v1alpha1.Ready)
		})
	}
	Server.Await(t, "", "zfs list -Hr -t all -o name %s | grep -e /.clear- -e -copy || true", parent.Pool.Name)
	files.AwaitShared(t)
	assert.Equal(t, sums, []string{files.Mount(t).File().Read(t), export.Login(t).Read(t), deep.File().Read(t)})
	assert.Equal(t, []string{"before"}, files.Snapshots(t))
	assert.Equal(t, []any{id, fsid, "65536"}, []any{export.Identity(t), files.FSID(t), files.Property(t, "recordsize")})
	assert.NotEqual(t, "0", lun.Property(t, "refreservation"))
}
