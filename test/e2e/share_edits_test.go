//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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

// tryLock is a script that tells whether a file is locked, in the way in which the NFS server locks it for a client.
const tryLock = `python3 -c 'import fcntl; fcntl.lockf(open("%s", "a"), fcntl.LOCK_EX | fcntl.LOCK_NB)' 2>/dev/null && echo free || echo held`

func TestShareFreesTheLocksOfADroppedClient(t *testing.T) {
	t.Parallel()
	NeedClient(t)
	p := SharedPool(t)
	d, other := p.ReadyDataset(t, "locked", OpenShare), p.ReadyDataset(t, "other", OpenShare)
	w := other.Mount(t).File().StartWriter(t)
	release := Client.HoldLock(t, d.Mount(t).File().Path)
	require.Equal(t, "held", Server.Sh(t, tryLock, d.File().Path))

	d.Apply(t, "nfs: {clients: [{network: 198.51.100.0/24}]}")
	d.Ready(t)
	assert.Equal(t, "free", Server.Sh(t, tryLock, d.File().Path))
	release()
	w.Finish(t)
}

// TestShareFreesTheLocksOfADetachedNode holds the lock through a mount that outlasts the attachment, as a fenced node's does.
func TestShareFreesTheLocksOfADetachedNode(t *testing.T) {
	t.Parallel()
	NeedCSI(t)
	d := SharedPool(t).ReadyDataset(t, "fenced", "nfs: {clients: [{network: 198.51.100.0/24}]}")
	user := StartPods(t, PodOn(Client, d.StaticClaim(t, corev1.ReadWriteOnce)).AsRoot())[0]
	Client.HoldLock(t, d.Mount(t).File().Path)
	require.Equal(t, "held", Server.Sh(t, tryLock, d.File().Path))

	DeleteAll(t, user)
	AwaitDetached(t, user.Claims...)
	assert.Equal(t, "free", Server.Sh(t, tryLock, d.File().Path))
}

// ownedByPods is the spec of a filesystem that the tests' pods may write to, and squashedShare shares it as the quickstart does.
const (
	ownedByPods   = `owner: {uid: 1000, gid: 1000, mode: "0775"}`
	squashedShare = ownedByPods + ", nfs: {clients: [{network: 192.0.2.0/24}]}"
)

func TestShareThatSquashesRootTakesASubPath(t *testing.T) {
	t.Parallel()
	NeedCSI(t)
	p := SharedPool(t)
	plain, shared := p.ReadyDataset(t, "plain", ownedByPods), p.ReadyDataset(t, "shared", squashedShare)
	Server.Sh(t, "install -m 600 -o 1000 -g 1000 /dev/null %s/private", plain.Dir())
	user := PodOn(Client, plain.StaticClaim(t, corev1.ReadWriteMany), shared.StaticClaim(t, corev1.ReadWriteMany))
	// The kubelet makes it as root.
	user.SubPath = "made"
	StartPods(t, user)
	assert.Equal(t, "600 1000", Server.Sh(t, "stat -c '%%a %%g' %s/private", plain.Dir()), "fsGroup has changed a static volume")
	assert.Contains(t, shared.NFSRules(t)["192.0.2.0/24"], "root_squash")
	Server.Sh(t, "chown 1000 %s/made %s/made", plain.Dir(), shared.Dir())
	Client.DropCaches(t)
	Eventually(t, "the pod to see its directories' new owner", func() error {
		_, err := user.Try("touch %s/a %s/a", user.Claims[0].Path(), user.Claims[1].Path())
		return err
	})
	assert.Equal(t, user.Write(t), user.Read(t))
}

func TestShareEditsLeaveAPodUndisturbed(t *testing.T) {
	t.Parallel()
	NeedCSI(t)
	p := SharedPool(t)
	gains, loses := p.ReadyDataset(t, "gains", ownedByPods), p.ReadyDataset(t, "loses", squashedShare)
	user := PodOn(Client, gains.StaticClaim(t, corev1.ReadWriteMany), loses.StaticClaim(t, corev1.ReadWriteMany))
	user.Security = "runAsUser: 1000, runAsGroup: 1000"
	sums := StartPods(t, user)[0].Write(t)

	gains.Apply(t, squashedShare)
	loses.Apply(t, ownedByPods)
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
	// The edit ends every connection once, and smbclient does not connect again.
	Client.Await(t, "1", "%s | grep -c sample || true", carol.command(address, "ls"))
	assert.Empty(t, d.NFSRules(t), "a client was admitted to a dataset that nobody has checked")
}

func TestShareDropsAUserWithoutItsSecret(t *testing.T) {
	t.Parallel()
	NeedClient(t)
	stays, goes := smbUser{Unique("erin"), "hers-to-keep"}, smbUser{Unique("frank"), "his-no-more"}
	d := SharedPool(t).ReadyDataset(t, "pruned", smbShare(t, "", stays, goes))
	obj := d.Get(t)
	address := obj.Status.SMB[0]
	require.Contains(t, goes.smbclient(t, address, "ls"), "blocks of size")

	Kubectl(t, "delete", "secret", "--namespace", Namespace, obj.Spec.SMB.SecretName)
	d.Apply(t, "smb: {secretName: %s, users: [{name: %s}]}", obj.Spec.SMB.SecretName, stays.name)
	Client.Await(t, "refused", "%s >/dev/null || echo refused", goes.command(address, "ls"))
	// The edit ends every connection once, and smbclient does not connect again.
	Client.Await(t, "1", "%s | grep -c 'blocks of size' || true", stays.command(address, "ls"))
}

func TestShareIsServedThoughItsOwnerCannotBeSet(t *testing.T) {
	t.Parallel()
	NeedClient(t)
	d := SharedPool(t).ReadyDataset(t, "archive", "")
	Server.Sh(t, "echo kept >%[1]s/note; chattr +i %[1]s", d.Dir())
	// An SMB share gives an owner to a directory that is still root's.
	d.Apply(t, "%s", smbShare(t, "", alice))
	obj := d.Await(t, "telling of the owner", func(obj *v1alpha1.Dataset) bool {
		return Says(obj, v1alpha1.Stalled, metav1.ConditionTrue, v1alpha1.ReasonFailed, "cannot set the owner", d.Dir())
	})
	require.NotEmpty(t, obj.Status.SMB, "the share is withheld")
	assert.True(t, Holds(obj, v1alpha1.Ready))
	assert.Contains(t, alice.smbclient(t, obj.Status.SMB[0], "get note -"), "kept")

	Server.Sh(t, "chattr -i %s", d.Dir())
	d.Poke(t)
	alice.mount(t, d).File().RoundTrip(t)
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

func TestShareTakesRealTrees(t *testing.T) {
	t.Parallel()
	NeedClient(t)
	d := SharedPool(t).ReadyDataset(t, "trees", OpenShare+", "+smbShare(t, "", alice))
	tree, out := Client.TempDir(t, "/var/tmp"), Client.TempDir(t, "/var/tmp")
	// The certificates have accents and brackets in their names. A Mac leaves ._NAME beside a file that it has copied.
	Client.Sh(t, "cd %s; cp -a /usr/lib/python3*/json /usr/share/ca-certificates/mozilla .; echo fork >json/._tool.py", tree)
	t.Log(alice.smbclient(t, d.Get(t).Status.SMB[0], fmt.Sprintf("recurse; prompt; mkdir smb; cd smb; lcd %s; mput *; lcd %s; mget *", tree, out)))
	byNFS := d.Mount(t)
	for _, copied := range []string{out, byNFS.Dir + "/smb"} {
		assert.Empty(t, Client.Sh(t, "diff -r %s %s 2>&1 || true", copied, tree), copied)
	}

	// NFS also keeps links, owners, modes and times, all of which tar compares.
	Client.Sh(t, "cd %s; python3 -m venv --without-pip venv; tar -cf trees.tar venv json; tar -C %s -xf trees.tar", tree, byNFS.Dir)
	assert.Empty(t, Client.Sh(t, "tar -C %s --compare -f %s/trees.tar 2>&1 || true", byNFS.Dir, tree))

	// rsync writes under a temporary name and renames, and Git's objects are read-only.
	Client.Sh(t, `cd %s; git init -q checkout; cp -a json checkout; git -C checkout add .; git -C checkout -c user.name=e2e -c user.email=e2e@example.com commit -qm json
		mkdir -p photos/Été; cp trees.tar 'photos/Été/12:30 "plage".jpg'; touch photos/.DS_Store photos/._Été`, tree)
	for _, dir := range []string{byNFS.Dir + "/by-nfs", alice.mount(t, d).Dir + "/by-smb"} {
		back := Client.TempDir(t, "/var/tmp")
		Client.Sh(t, "cd %s; rsync -rt checkout photos %s; rsync -rt %[2]s/ %s; git -C %[3]s/checkout fsck", tree, dir, back)
		assert.Empty(t, Client.Sh(t, "for d in checkout photos; do diff -r %s/$d %s/$d 2>&1; done || true", tree, back), dir)
	}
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

const tryNFS = "bash -c '</dev/tcp/%s/2049' 2>/dev/null && echo open || echo refused"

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

	assert.Equal(t, "refused", Client.Sh(t, tryNFS, Server.VM().IP()))
	assert.Contains(t, alice.smbclient(t, "//"+Server.VM().IP()+"/"+d.Name, "ls"), "NT_STATUS_BAD_NETWORK_NAME")
	assert.Contains(t, alice.smbclient(t, d.Get(t).Status.SMB[0], "ls"), "blocks of size")
	d.MountWith(t, "vers=3").File().RoundTrip(t)

	theirs := Server.TempDir(t, "/srv")
	Server.Later(t, "exportfs -u 198.51.100.1:%s", theirs)
	Server.Sh(t, "exportfs 198.51.100.1:%s", theirs)
	n.Poke(t)
	n.Await(t, "telling of the other export", func(obj *v1alpha1.ZNode) bool { return strings.Contains(obj.Status.Protocols[0].Message, theirs) })
	assert.Equal(t, "open", Client.Sh(t, tryNFS, Server.VM().IP()))
}

func TestShareIsServedNowhereWhileTheNodeLacksItsStorageAddress(t *testing.T) {
	NeedClient(t)
	require.NoError(t, ReleaseSharedPool())
	p, n := SharedPool(t), ZNode(Server)
	t.Cleanup(func() {
		n.Patch(t, `{"spec": {"addresses": null}}`)
		n.Ready(t)
	})
	n.Patch(t, `{"spec": {"addresses": ["192.0.2.222"]}}`)
	n.Await(t, "refusing the address", func(obj *v1alpha1.ZNode) bool { return obj.Status.Summary == v1alpha1.ReasonBadAddress })
	// So it is on a node that has had this spec from the start.
	Kubectl(t, "patch", n.String(), "--subresource=status", "--type=merge", "--patch", `{"status": {"addresses": null}}`)
	n.Poke(t)

	d := p.NewDataset(t, "nowhere")
	d.Apply(t, "%s, %s", OpenShare, smbShare(t, "", alice))
	d.NotReady(t, v1alpha1.ReasonBadAddress)
	assert.NotContains(t, alice.smbclient(t, "//"+Server.VM().IP()+"/"+d.Name, "ls"), "blocks of size")
	Client.Await(t, "refused", tryNFS, Server.VM().IP())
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

func TestShareIsWithdrawnDuringARollback(t *testing.T) {
	NeedClient(t)
	d := SharedPool(t).ReadyDataset(t, "withdrawn", OpenShare+", "+smbShare(t, "", alice))
	Server.Sh(t, "echo old >%s/file; zfs snapshot %s@s; echo new >%[1]s/file", d.Dir(), d.ZFSName())
	share, gate := d.Get(t).Status.SMB[0], Server.TempDir(t, "/run")
	// This stands in for zfs, earlier on the agent's PATH, and keeps the rollback waiting.
	const standIn = `#!/bin/sh
[ "$1" != promote ] || until [ -e %[1]s/open ]; do touch %[1]s/reached; sleep 1; done
exec /usr/sbin/zfs "$@"`
	Server.Later(t, "rm /usr/local/sbin/zfs; touch %s/open", gate)
	Server.Sh(t, "echo %s >%s/zfs; install %[2]s/zfs /usr/local/sbin", Quote(fmt.Sprintf(standIn, gate)), gate)

	task := StartTask(t, "action: Rollback, dataset: %s, snapshot: s", d.Name).Approved(t)
	Server.Await(t, "reached", "ls %s | grep reached || true", gate)
	assert.Contains(t, alice.smbclient(t, share, "ls"), "NT_STATUS_BAD_NETWORK_NAME")
	assert.NotContains(t, Client.Sh(t, "showmount --exports %s", Server.VM().IP()), d.Dir())
	Server.Sh(t, "touch %s/open", gate)
	task.Succeeds(t)
	d.AwaitShared(t)
	assert.Equal(t, "old", Client.Sh(t, "cat %s/file", d.Mount(t).Dir))
}

func TestShareClientsAreNamedBeforeTheirPoolLeaves(t *testing.T) {
	t.Parallel()
	NeedClient(t)
	p := ReadyPool(t, "leaving", NewDisks(t, 1)[0], "")
	d := p.ReadyDataset(t, "open", OpenShare+", "+smbShare(t, "", alice))
	Server.Sh(t, "echo open >%s/file", d.Dir())
	Client.Background(t, "exec sleep 900 <"+d.Mount(t).Dir+"/file")
	alice.mount(t, d)
	ip := Client.VM().IP()
	for _, action := range []string{"Export", "Destroy"} {
		task := p.Task(t, "%s", action)
		task.AwaitPlan(t, "zpool "+action, ip+" (NFS, "+d.ZFSName(), ip+" (SMB, "+d.ZFSName())
		task.Delete(t)
	}
	assert.True(t, p.Imported(t))
}
