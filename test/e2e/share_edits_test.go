//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

func TestShareSnapshotsAreReadByNFS(t *testing.T) {
	t.Parallel()
	needClient(t)
	d := sharedPool(t).readyDataset(t, "snapshots", openShare+", deletionPolicy: Delete")
	for _, version := range []string{"3", "4"} {
		m := d.mountWith(t, "vers="+version)
		server.sh(t, "echo %[1]s >%[2]s/file; zfs snapshot %[3]s@v%[1]s; echo later >%[2]s/file", version, d.dir(), d.zfsName())
		assert.Equal(t, version, client.sh(t, "cat %s/.zfs/snapshot/v%s/file", m.dir, version))
		m.unmount()
	}
	d.delete(t)
	assert.Empty(t, server.sh(t, "grep %s /var/lib/nfs/etab || true", d.name))
}

func TestShareAdmitsAnUnprivilegedPortOnRequest(t *testing.T) {
	t.Parallel()
	needClient(t)
	d := sharedPool(t).readyDataset(t, "player", openShare)
	// NFSv4 would share the connection of the client's other mounts.
	const options = "retry=0,vers=3,noresvport"
	_, err := tryMountAs(t, d.get(t).Status.NFS[0], "nfs", options)
	require.Error(t, err)
	d.apply(t, "nfs: {clients: [{network: 192.0.2.0/24, rootSquash: false, insecure: true}]}")
	d.mountWith(t, options).file().roundTrip(t)
}

func TestShareFreesTheLocksOfADroppedClient(t *testing.T) {
	t.Parallel()
	needClient(t)
	p := sharedPool(t)
	d, other := p.readyDataset(t, "locked", openShare), p.readyDataset(t, "other", openShare)
	w := other.mount(t).file().startWriter(t)
	release := client.holdLock(t, d.mount(t).file().path)
	const tryLock = `python3 -c 'import fcntl; fcntl.lockf(open("%s", "a"), fcntl.LOCK_EX | fcntl.LOCK_NB)' 2>/dev/null && echo free || echo held`
	require.Equal(t, "held", server.sh(t, tryLock, d.file().path))

	d.apply(t, "nfs: {clients: [{network: 198.51.100.0/24}]}")
	d.ready(t)
	assert.Equal(t, "free", server.sh(t, tryLock, d.file().path))
	release()
	w.finish(t)
}

func TestShareEditsLeaveAPodUndisturbed(t *testing.T) {
	t.Parallel()
	needCSI(t)
	const owner = `owner: {uid: 1000, gid: 1000, mode: "0775"}`
	const squashed = owner + ", nfs: {clients: [{network: 192.0.2.0/24}]}"
	p := sharedPool(t)
	gains, loses := p.readyDataset(t, "gains", owner), p.readyDataset(t, "loses", squashed)
	server.sh(t, "install -m 600 -o 1000 -g 1000 /dev/null %s/private", gains.dir())
	user := podOn(client, gains.staticClaim(t, corev1.ReadWriteMany), loses.staticClaim(t, corev1.ReadWriteMany))
	// The kubelet makes it as root.
	user.subPath = "made"
	startPods(t, user)
	assert.Equal(t, "600 1000", server.sh(t, "stat -c '%%a %%g' %s/private", gains.dir()), "fsGroup has changed a static volume")
	assert.Contains(t, loses.nfsRules(t)["192.0.2.0/24"], "root_squash")
	server.sh(t, "chown 1000 %s/made %s/made", gains.dir(), loses.dir())
	client.dropCaches(t)
	eventually(t, "the pod to see its directories' new owner", func() error {
		_, err := user.try("touch %s/a %s/a", user.claims[0].path(), user.claims[1].path())
		return err
	})
	sums := user.write(t)

	gains.apply(t, squashed)
	loses.apply(t, owner)
	gains.ready(t)
	loses.ready(t)
	client.dropCaches(t)
	assert.Equal(t, sums, user.read(t))
	assert.Equal(t, user.write(t), user.read(t))
}

func TestShareDropsClientsWithoutItsZPoolOrSecret(t *testing.T) {
	t.Parallel()
	needClient(t)
	p := readyPool(t, "pruned", newDisks(t, 1)[0], "")
	carol, dave := smbUser{"carol", "one-more-secret"}, smbUser{"dave", "yet-another-one"}
	smb := smbShare(t, "users: [{name: carol}, {name: dave}]", carol, dave)
	d := p.readyDataset(t, "share", openShare+", "+smb)
	m, address := d.mount(t), d.get(t).Status.SMB[0]
	m.file().roundTrip(t)

	p.delete(t)
	kubectl(t, "delete", "secret", "--namespace", namespace, d.get(t).Spec.SMB.SecretName)
	d.apply(t, "nfs: {clients: [{network: 198.51.100.0/24}]}, %s", strings.Replace(smb, ", {name: dave}", "", 1))
	client.await(t, "refused", "touch %s/new 2>/dev/null || echo refused", m.dir)
	client.await(t, "refused", "%s >/dev/null || echo refused", dave.command(address, "ls"))
	assert.Contains(t, carol.smbclient(t, address, "ls"), "sample")
	assert.Empty(t, d.nfsRules(t), "a client was admitted to a dataset that nobody has checked")
}

func TestShareBySMBSeesWhatTheServerWrites(t *testing.T) {
	t.Parallel()
	needClient(t)
	d := sharedPool(t).readyDataset(t, "cached", smbShare(t, "", alice))
	m := alice.mount(t, d)
	server.sh(t, "echo old >%s/file", d.dir())
	client.background(t, "exec sleep 900 <"+m.dir+"/file")
	require.Equal(t, "old", client.sh(t, "cat %s/file", m.dir))
	server.sh(t, "echo new | dd of=%s/file conv=notrunc status=none", d.dir())
	assert.Equal(t, "new", client.sh(t, "cat %s/file", m.dir))
}

func TestShareTakesOrdinaryNames(t *testing.T) {
	t.Parallel()
	needClient(t)
	d := sharedPool(t).readyDataset(t, "names", openShare+", "+smbShare(t, "", alice))
	tree := client.tempDir(t, "/var/tmp")
	client.sh(t, `cd %s; mkdir -p .git/refs 'Photos 2026' Library; cp -r /usr/lib/python3*/json venv
		for name in .git/HEAD .DS_Store ._report.pdf Library/._Prefs aux.c con "$(printf 'Icon\r')" 'Photos 2026/café 12:30:05.jpg' \
			"$(printf 'cafe\314\201.jpg')" 'why?.txt' 'a "b" <c> *|.txt' 'dot.' 'space '; do echo "$name" >"$name"; done`, tree)
	byNFS, bySMB := d.mount(t), alice.mount(t, d)
	client.sh(t, "cp -r %[1]s %[2]s/nfs; cp -r %[1]s %[3]s/smb", tree, byNFS.dir, bySMB.dir)
	// SMB has no name that ends in a dot or a space. A client's stand-ins for those are the same only to SMB clients.
	const across = "-x 'dot*' -x 'space*' "
	for _, copied := range []string{byNFS.dir + "/nfs", bySMB.dir + "/smb", across + byNFS.dir + "/smb", across + bySMB.dir + "/nfs"} {
		assert.Empty(t, client.sh(t, "diff -r %s %s 2>&1 || true", copied, tree), copied)
	}
	out := client.tempDir(t, "/var/tmp")
	alice.smbclient(t, d.get(t).Status.SMB[0], fmt.Sprintf("recurse; prompt; mkdir c; cd c; lcd %s; mput Library; mput aux.c; lcd %s; mget *", tree, out))
	assert.Equal(t, "Library/._Prefs\naux.c", client.sh(t, "cd %s; cat Library/._Prefs aux.c", out))
}

func TestShareUserReachesNothingElse(t *testing.T) {
	needClient(t)
	open := server.tempDir(t, "/srv")
	server.later(t, "sed -i '/^.e2e-open.$/,+1d' /etc/samba/smb.conf")
	server.sh(t, `sed -i 's|^.homes.$|[e2e-open]\n\tpath = %s\n&|' /etc/samba/smb.conf`, open)
	d := sharedPool(t).readyDataset(t, "only", smbShare(t, "", alice))
	for _, share := range []string{"e2e-open", alice.name} {
		assert.Contains(t, alice.smbclient(t, "//"+server.vm().IP()+"/"+share, "ls"), "NT_STATUS_ACCESS_DENIED", share)
	}
	assert.Contains(t, client.sh(t, "smbclient --list %s --user %s", server.vm().IP(), quote(alice.name+"%"+alice.password)), d.name)
}

func TestShareIsServedOnTheStorageNetworkOnly(t *testing.T) {
	needClient(t)
	const storage = "192.0.2.111"
	require.NoError(t, releaseSharedPool())
	server.later(t, "ip address delete %s/24 dev eth0", storage)
	server.sh(t, "ip address add %s/24 dev eth0", storage)
	d := sharedPool(t).readyDataset(t, "confined", openShare+", "+smbShare(t, "", alice))
	n := znode(server)
	t.Cleanup(func() {
		n.patch(t, `{"spec": {"addresses": null}}`)
		n.ready(t)
	})
	n.patch(t, `{"spec": {"addresses": ["`+storage+`"]}}`)
	d.await(t, "moved", func(obj *v1alpha1.Dataset) bool {
		return len(obj.Status.SMB) > 0 && strings.Contains(obj.Status.SMB[0], storage)
	})

	const connect = "bash -c '</dev/tcp/%s/2049' 2>/dev/null && echo open || echo refused"
	assert.Equal(t, "refused", client.sh(t, connect, server.vm().IP()))
	assert.Contains(t, alice.smbclient(t, "//"+server.vm().IP()+"/"+d.name, "ls"), "NT_STATUS_BAD_NETWORK_NAME")
	assert.Contains(t, alice.smbclient(t, d.get(t).Status.SMB[0], "ls"), "blocks of size")
	d.mountWith(t, "vers=3").file().roundTrip(t)

	theirs := server.tempDir(t, "/srv")
	server.later(t, "exportfs -u 198.51.100.1:%s", theirs)
	server.sh(t, "exportfs 198.51.100.1:%s", theirs)
	n.poke(t)
	n.await(t, "telling of the other export", func(obj *v1alpha1.ZNode) bool { return strings.Contains(obj.Status.Protocols[0].Message, theirs) })
	assert.Equal(t, "open", client.sh(t, connect, server.vm().IP()))
}

func TestShareClientsAreNamedInAPlan(t *testing.T) {
	t.Parallel()
	needClient(t)
	d := sharedPool(t).readyDataset(t, "rolled", openShare+", "+smbShare(t, "", alice))
	server.sh(t, "echo old >%s/file; zfs snapshot %s@s; echo new >%[1]s/file", d.dir(), d.zfsName())
	stop := client.background(t, "exec sleep 900 <"+d.mount(t).dir+"/file")
	alice.mount(t, d)
	ip := client.vm().IP()
	startTask(t, "action: Rollback, dataset: %s, snapshot: s", d.name).approved(t, ip+" (NFS", ip+" (SMB").succeeds(t)
	stop()
	d.awaitShared(t)
	assert.Equal(t, "old", client.sh(t, "cat %s/file", d.mount(t).dir))
}
