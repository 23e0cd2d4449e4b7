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
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

func TestShareSnapshotsAreReadByNFS(t *testing.T) {
	t.Parallel()
	NeedClient(t)
	d := SharedPool(t).ReadyDataset(t, "snapshots", OpenShare+", deletionPolicy: Delete")
	for _, version := range []string{"3", "4"} {
		m := d.MountWith(t, "vers="+version)
		Server.Sh(t, "echo %[1]s >%[2]s/file; zfs snapshot %[3]s@v%[1]s; echo later >%[2]s/file", version, d.Dir(), d.ZFSName())
		assert.Equal(t, version, Client.Sh(t, "cat %s/.zfs/snapshot/v%s/file", m.Dir, version))
		m.Unmount()
	}
	d.Delete(t)
	assert.Empty(t, Server.Sh(t, "grep %s /var/lib/nfs/etab || true", d.Name))
}

func TestShareAdmitsAnUnprivilegedPortOnRequest(t *testing.T) {
	t.Parallel()
	NeedClient(t)
	d := SharedPool(t).ReadyDataset(t, "player", OpenShare)
	// NFSv4 would share the connection of the client's other mounts.
	const options = "retry=0,vers=3,noresvport"
	_, err := TryMountAs(t, d.Get(t).Status.NFS[0], "nfs", options)
	require.Error(t, err)
	d.Apply(t, "nfs: {clients: [{network: 192.0.2.0/24, rootSquash: false, insecure: true}]}")
	d.MountWith(t, options).File().RoundTrip(t)
}

func TestShareFreesTheLocksOfADroppedClient(t *testing.T) {
	t.Parallel()
	NeedClient(t)
	p := SharedPool(t)
	d, other := p.ReadyDataset(t, "locked", OpenShare), p.ReadyDataset(t, "other", OpenShare)
	w := other.Mount(t).File().StartWriter(t)
	release := Client.HoldLock(t, d.Mount(t).File().Path)
	const tryLock = `python3 -c 'import fcntl; fcntl.lockf(open("%s", "a"), fcntl.LOCK_EX | fcntl.LOCK_NB)' 2>/dev/null && echo free || echo held`
	require.Equal(t, "held", Server.Sh(t, tryLock, d.File().Path))

	d.Apply(t, "nfs: {clients: [{network: 198.51.100.0/24}]}")
	d.Ready(t)
	assert.Equal(t, "free", Server.Sh(t, tryLock, d.File().Path))
	release()
	w.Finish(t)
}

func TestShareEditsLeaveAPodUndisturbed(t *testing.T) {
	t.Parallel()
	NeedCSI(t)
	const owner = `owner: {uid: 1000, gid: 1000, mode: "0775"}`
	const squashed = owner + ", nfs: {clients: [{network: 192.0.2.0/24}]}"
	p := SharedPool(t)
	gains, loses := p.ReadyDataset(t, "gains", owner), p.ReadyDataset(t, "loses", squashed)
	Server.Sh(t, "install -m 600 -o 1000 -g 1000 /dev/null %s/private", gains.Dir())
	user := PodOn(Client, gains.StaticClaim(t, corev1.ReadWriteMany), loses.StaticClaim(t, corev1.ReadWriteMany))
	// The kubelet makes it as root.
	user.SubPath = "made"
	StartPods(t, user)
	assert.Equal(t, "600 1000", Server.Sh(t, "stat -c '%%a %%g' %s/private", gains.Dir()), "fsGroup has changed a static volume")
	assert.Contains(t, loses.NFSRules(t)["192.0.2.0/24"], "root_squash")
	Server.Sh(t, "chown 1000 %s/made %s/made", gains.Dir(), loses.Dir())
	Client.DropCaches(t)
	Eventually(t, "the pod to see its directories' new owner", func() error {
		_, err := user.Try("touch %s/a %s/a", user.Claims[0].Path(), user.Claims[1].Path())
		return err
	})
	sums := user.Write(t)

	gains.Apply(t, squashed)
	loses.Apply(t, owner)
	gains.Ready(t)
	loses.Ready(t)
	Client.DropCaches(t)
	assert.Equal(t, sums, user.Read(t))
	assert.Equal(t, user.Write(t), user.Read(t))
}

func TestShareDropsClientsWithoutItsZPoolOrSecret(t *testing.T) {
	t.Parallel()
	NeedClient(t)
	p := ReadyPool(t, "pruned", NewDisks(t, 1)[0], "")
	carol, dave := smbUser{"carol", "one-more-secret"}, smbUser{"dave", "yet-another-one"}
	smb := smbShare(t, "users: [{name: carol}, {name: dave}]", carol, dave)
	d := p.ReadyDataset(t, "share", OpenShare+", "+smb)
	m, address := d.Mount(t), d.Get(t).Status.SMB[0]
	m.File().RoundTrip(t)

	p.Delete(t)
	Kubectl(t, "delete", "secret", "--namespace", Namespace, d.Get(t).Spec.SMB.SecretName)
	d.Apply(t, "nfs: {clients: [{network: 198.51.100.0/24}]}, %s", strings.Replace(smb, ", {name: dave}", "", 1))
	Client.Await(t, "refused", "touch %s/new 2>/dev/null || echo refused", m.Dir)
	Client.Await(t, "refused", "%s >/dev/null || echo refused", dave.command(address, "ls"))
	assert.Contains(t, carol.smbclient(t, address, "ls"), "sample")
	assert.Empty(t, d.NFSRules(t), "a client was admitted to a dataset that nobody has checked")
}

func TestShareBySMBSeesWhatTheServerWrites(t *testing.T) {
	t.Parallel()
	NeedClient(t)
	d := SharedPool(t).ReadyDataset(t, "cached", smbShare(t, "", alice))
	m := alice.mount(t, d)
	Server.Sh(t, "echo old >%s/file", d.Dir())
	Client.Background(t, "exec sleep 900 <"+m.Dir+"/file")
	require.Equal(t, "old", Client.Sh(t, "cat %s/file", m.Dir))
	Server.Sh(t, "echo new | dd of=%s/file conv=notrunc status=none", d.Dir())
	assert.Equal(t, "new", Client.Sh(t, "cat %s/file", m.Dir))
}

func TestShareTakesOrdinaryNames(t *testing.T) {
	t.Parallel()
	NeedClient(t)
	d := SharedPool(t).ReadyDataset(t, "names", OpenShare+", "+smbShare(t, "", alice))
	tree := Client.TempDir(t, "/var/tmp")
	Client.Sh(t, `cd %s; mkdir -p .git/refs 'Photos 2026' Library; cp -r /usr/lib/python3*/json venv
		for name in .git/HEAD .DS_Store ._report.pdf Library/._Prefs aux.c con "$(printf 'Icon\r')" 'Photos 2026/café 12:30:05.jpg' \
			"$(printf 'cafe\314\201.jpg')" 'why?.txt' 'a "b" <c> *|.txt' 'dot.' 'space '; do echo "$name" >"$name"; done`, tree)
	byNFS, bySMB := d.Mount(t), alice.mount(t, d)
	Client.Sh(t, "cp -r %[1]s %[2]s/nfs; cp -r %[1]s %[3]s/smb", tree, byNFS.Dir, bySMB.Dir)
	// SMB has no name that ends in a dot or a space. A client's stand-ins for those are the same only to SMB clients.
	const across = "-x 'dot*' -x 'space*' "
	for _, copied := range []string{byNFS.Dir + "/nfs", bySMB.Dir + "/smb", across + byNFS.Dir + "/smb", across + bySMB.Dir + "/nfs"} {
		assert.Empty(t, Client.Sh(t, "diff -r %s %s 2>&1 || true", copied, tree), copied)
	}
	out := Client.TempDir(t, "/var/tmp")
	alice.smbclient(t, d.Get(t).Status.SMB[0], fmt.Sprintf("recurse; prompt; mkdir c; cd c; lcd %s; mput Library; mput aux.c; lcd %s; mget *", tree, out))
	assert.Equal(t, "Library/._Prefs\naux.c", Client.Sh(t, "cd %s; cat Library/._Prefs aux.c", out))
}

func TestShareUserReachesNothingElse(t *testing.T) {
	NeedClient(t)
	open := Server.TempDir(t, "/srv")
	Server.Later(t, "sed -i '/^.e2e-open.$/,+1d' /etc/samba/smb.conf")
	Server.Sh(t, `sed -i 's|^.homes.$|[e2e-open]\n\tpath = %s\n&|' /etc/samba/smb.conf`, open)
	d := SharedPool(t).ReadyDataset(t, "only", smbShare(t, "", alice))
	for _, share := range []string{"e2e-open", alice.name} {
		assert.Contains(t, alice.smbclient(t, "//"+Server.VM().IP()+"/"+share, "ls"), "NT_STATUS_ACCESS_DENIED", share)
	}
	assert.Contains(t, Client.Sh(t, "smbclient --list %s --user %s", Server.VM().IP(), Quote(alice.name+"%"+alice.password)), d.Name)
}

func TestShareIsServedOnTheStorageNetworkOnly(t *testing.T) {
	NeedClient(t)
	const storage = "192.0.2.111"
	require.NoError(t, ReleaseSharedPool())
	Server.Later(t, "ip address delete %s/24 dev eth0", storage)
	Server.Sh(t, "ip address add %s/24 dev eth0", storage)
	d := SharedPool(t).ReadyDataset(t, "confined", OpenShare+", "+smbShare(t, "", alice))
	n := ZNode(Server)
	t.Cleanup(func() {
		n.Patch(t, `{"spec": {"addresses": null}}`)
		n.Ready(t)
	})
	n.Patch(t, `{"spec": {"addresses": ["`+storage+`"]}}`)
	d.Await(t, "moved", func(obj *v1alpha1.Dataset) bool {
		return len(obj.Status.SMB) > 0 && strings.Contains(obj.Status.SMB[0], storage)
	})

	const connect = "bash -c '</dev/tcp/%s/2049' 2>/dev/null && echo open || echo refused"
	assert.Equal(t, "refused", Client.Sh(t, connect, Server.VM().IP()))
	assert.Contains(t, alice.smbclient(t, "//"+Server.VM().IP()+"/"+d.Name, "ls"), "NT_STATUS_BAD_NETWORK_NAME")
	assert.Contains(t, alice.smbclient(t, d.Get(t).Status.SMB[0], "ls"), "blocks of size")
	d.MountWith(t, "vers=3").File().RoundTrip(t)

	theirs := Server.TempDir(t, "/srv")
	Server.Later(t, "exportfs -u 198.51.100.1:%s", theirs)
	Server.Sh(t, "exportfs 198.51.100.1:%s", theirs)
	n.Poke(t)
	n.Await(t, "telling of the other export", func(obj *v1alpha1.ZNode) bool { return strings.Contains(obj.Status.Protocols[0].Message, theirs) })
	assert.Equal(t, "open", Client.Sh(t, connect, Server.VM().IP()))
}

func TestShareClientsAreNamedInAPlan(t *testing.T) {
	t.Parallel()
	NeedClient(t)
	d := SharedPool(t).ReadyDataset(t, "rolled", OpenShare+", "+smbShare(t, "", alice))
	Server.Sh(t, "echo old >%s/file; zfs snapshot %s@s; echo new >%[1]s/file", d.Dir(), d.ZFSName())
	stop := Client.Background(t, "exec sleep 900 <"+d.Mount(t).Dir+"/file")
	alice.mount(t, d)
	ip := Client.VM().IP()
	StartTask(t, "action: Rollback, dataset: %s, snapshot: s", d.Name).Approved(t, ip+" (NFS", ip+" (SMB").Succeeds(t)
	stop()
	d.AwaitShared(t)
	assert.Equal(t, "old", Client.Sh(t, "cat %s/file", d.Mount(t).Dir))
}
