//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/hack/vmlab"
)

func TestChildrenOfAShare(t *testing.T) {
	t.Parallel()
	needCSI(t)
	const shares = "nfs: {children: %[1]t, clients: [{network: 192.0.2.0/24, rootSquash: false}]}, owner: {uid: 1000, gid: 1000}, %[2]s"
	top := sharedPool(t).readyDataset(t, "family", fmt.Sprintf(shares, false, smbShare(t, "", alice)))
	films, keyed, own := top.child(t, "films"), top.child(t, "keyed"), top.child(t, "own")
	films.apply(t, "deletionPolicy: Delete")
	keyed.apply(t, "%s", newHexKey(t).field())
	own.apply(t, "nfs: {clients: [{network: 198.51.100.0/24}]}")
	for _, d := range []dataset{films, keyed, own} {
		server.sh(t, "echo secret >%s/inside", d.ready(t).Status.Mountpoint)
	}
	server.sh(t, "zfs create %[1]s/byhand; echo secret >%[2]s/byhand/inside; echo top >%[2]s/top; zfs snapshot %[1]s@s", top.zfsName(), top.dir())
	server.await(t, "sealed", "grep -q byhand /var/lib/zfs-operator/sealed/%s.json && echo sealed", top.name)

	const look = `cd %s; for dir in byhand films keyed own; do [ ! -e $dir/inside ] || echo $dir; done`
	const write = `cd %s; for dir in byhand films keyed own; do ! touch $dir/new 2>/dev/null || echo $dir; done; rm -f new; touch new`
	byNFS, bySMB := top.mountWith(t, "noac,lookupcache=none"), alice.mount(t, top)
	user := startPods(t, podOn(server, top.staticClaim(t, corev1.ReadWriteOnce)).asRoot())[0]
	for _, script := range []string{look, write} {
		assert.Empty(t, client.sh(t, script, byNFS.dir), "by NFS: %s", script)
		assert.Empty(t, client.sh(t, script, bySMB.dir), "by SMB: %s", script)
		assert.Empty(t, user.sh(t, script, user.claims[0].path()), "in a pod: %s", script)
	}
	assert.Contains(t, alice.smbclient(t, top.get(t).Status.SMB[0], "allinfo top"), "@GMT-")
	deleteAll(t, user)
	awaitDetached(t, user.claims...)
	bySMB.unmount()
	byNFS.unmount()

	top.apply(t, shares, true, smbShare(t, "children: true", alice))
	user = startPods(t, user)[0]
	assert.Equal(t, "byhand\nfilms", user.sh(t, look, user.claims[0].path()))
	deleteAll(t, user)
	for _, m := range []mount{top.mount(t), top.mountWith(t, "vers=3"), alice.mount(t, top)} {
		client.await(t, "byhand\nfilms", look, m.dir)
		client.sh(t, "umount --recursive %s", m.dir)
	}
	films.delete(t)
	assert.Equal(t, "byhand\nkeyed\nnew\nown\ntop", server.sh(t, "ls %s", top.dir()))
}

func TestChildrenAppliedLongBeforeTheirEncryptedParent(t *testing.T) {
	t.Parallel()
	needClient(t)
	key := newHexKey(t)
	parent := sharedPool(t).newDataset(t, "vault")
	files, lun, deep := parent.child(t, "files"), parent.child(t, "lun"), parent.pool.datasetAt(t, "deep", parent.path+"/files/a/b")
	files.apply(t, "properties: {recordsize: 64K}, %s", openShare)
	lun.apply(t, "volume: {size: 32Mi}")
	deep.apply(t, "")
	export := lun.readyExport(t, admitClient)
	files.ready(t)
	deep.ready(t)
	sums, id, fsid := []string{files.file().write(t), lun.blocks().write(t), deep.file().write(t)}, export.identity(t), files.fsid(t)
	server.sh(t, "zfs snapshot %s@before", files.zfsName())

	session := export.login(t)
	parent.apply(t, "%s", key.field())
	parent.refused(t, v1alpha1.ReasonBusy, vmlab.Storage2.Initiator())
	session.logout()
	parent.poke(t)
	awaitKeyOf(t, parent.object, key)
	for _, d := range []dataset{files, lun, deep} {
		d.await(t, "encrypted", func(obj *v1alpha1.Dataset) bool {
			return obj.Status.Encryption.Root == parent.zfsName() && holds(obj, v1alpha1.Ready)
		})
	}
	server.await(t, "", "zfs list -Hr -t all -o name %s | grep -e /.clear- -e -copy || true", parent.pool.name)
	files.awaitShared(t)
	assert.Equal(t, sums, []string{files.mount(t).file().read(t), export.login(t).read(t), deep.file().read(t)})
	assert.Equal(t, []string{"before"}, files.snapshots(t))
	assert.Equal(t, []any{id, fsid, "65536"}, []any{export.identity(t), files.fsid(t), files.property(t, "recordsize")})
	assert.NotEqual(t, "0", lun.property(t, "refreservation"))
}
