//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

// newVolume starts a parallel test that logs in to one zvol.
func newVolume(t *testing.T, label string) Dataset {
	t.Helper()
	t.Parallel()
	NeedClient(t)
	return SharedPool(t).ReadyDataset(t, label, SmallVolume)
}

func TestISCSIInitiatorList(t *testing.T) {
	d := newVolume(t, "acl")
	e := d.ReadyExport(t, "")
	_, err := e.TryLogin(t)
	require.ErrorContains(t, err, LoginRefused, "an empty list admits nobody")

	e.Apply(t, "initiators: %s", YAMLList(strings.ToUpper(Client.VM().Initiator())))
	s := e.Login(t, "timeo.replacement_timeout", "2")
	sum := s.RoundTrip(t)
	e.Poke(t)
	e.Await(t, "naming the client", func(e *v1alpha1.ZVolExport) bool {
		return slices.Equal(e.Status.ConnectedInitiators, []string{Client.VM().Initiator()})
	})

	e.Apply(t, `initiators: ["iqn.2026-01.test.lab:somebody-else"]`)
	e.Ready(t)
	_, err = s.TryWrite()
	assert.Error(t, err, "a dropped initiator is cut off")
	assert.Equal(t, sum, d.Blocks().Read(t))
}

func TestISCSIDiscoveryListsWhatAdmitsTheAsker(t *testing.T) {
	t.Parallel()
	NeedClient(t)
	p, asker := SharedPool(t), "iqn.2026-01.test.lab:"+Unique("asker")
	open := p.ReadyDataset(t, "open", SmallVolume).ReadyExport(t, "initiators: "+YAMLList(asker)).Identity(t).Target
	closed := p.ReadyDataset(t, "closed", SmallVolume).ReadyExport(t, AdmitClient).Identity(t).Target
	// Unlike iscsiadm, it leaves no records on the client.
	listed := Client.Sh(t, "iscsi-ls --initiator-name=%s iscsi://%s", asker, Server.VM().IP())
	assert.Contains(t, listed, open)
	assert.NotContains(t, listed, closed)
}

func TestISCSIAuthentication(t *testing.T) {
	e, secret := newVolume(t, "auth").NewExport(t), Unique("chap")
	e.Apply(t, "%s, auth: {secretName: %s}", AdmitClient, secret)
	if target := e.NotReady(t, v1alpha1.ReasonBadSecret, secret, Namespace).Status.Target; target != "" {
		assert.NotContains(t, Targets(t), target, "served without its Secret")
	}
	ApplySecret(t, secret, "username: alice")
	e.NotReady(t, v1alpha1.ReasonBadSecret, "password")

	ApplySecret(t, secret, "username: alice, password: correct-horse, mutualUsername: server, mutualPassword: battery-staple")
	mutual := func(password string) []string {
		return append(CHAP("alice", "correct-horse"), "auth.username_in", "server", "auth.password_in", password)
	}
	_, err := e.TryLogin(t, CHAP("alice", "wrong-password")...)
	require.ErrorContains(t, err, LoginRefused)
	_, err = e.TryLogin(t, mutual("some-other-server")...)
	require.ErrorContains(t, err, "Could not login", "the client takes the target for an impostor")
	s := e.Login(t, mutual("battery-staple")...)
	sum := s.RoundTrip(t)
	s.Logout()

	ApplySecret(t, secret, "username: alice, password: rotated-password")
	Server.Await(t, "rotated-password", "cat %s/%s/tpgt_*/acls/*/auth/password", TargetsDir, e.Identity(t).Target)
	assert.Equal(t, sum, e.Login(t, CHAP("alice", "rotated-password")...).Read(t))
	assert.NotContains(t, Describe(e.Get(t)), "rotated-password")
}

func TestISCSIReadOnly(t *testing.T) {
	d := newVolume(t, "readonly")
	sum := d.Blocks().Write(t)
	s := d.ReadyExport(t, AdmitClient+", readOnly: true").Login(t)
	assert.Equal(t, sum, s.Read(t))
	assert.Equal(t, "1", Client.Sh(t, "blockdev --getro %s", s.Path))
	// A raw command gets past the client's own check, so it is the target that refuses.
	_, err := Client.Try("sg_raw --send=512 --infile=/dev/urandom --readonly %s 2a 00 00 00 80 00 00 00 01 00", s.Path)
	assert.ErrorContains(t, err, "Write protected")
	assert.Equal(t, sum, d.Blocks().Read(t))
}

func TestISCSIDiscardFreesSpace(t *testing.T) {
	d := newVolume(t, "discard")
	s := d.ReadyExport(t, AdmitClient).Login(t)
	const holdsData = `zpool sync %s; if [ $(zfs get -Hp -o value referenced %s) -gt 2000000 ]; then echo yes; else echo no; fi`
	Client.Sh(t, "dd if=/dev/urandom of=%s bs=1M count=4 iflag=fullblock oflag=direct conv=fsync,nocreat status=none", s.Path)
	Server.Await(t, "yes", holdsData, d.Pool.Name, d.ZFSName())
	Client.Sh(t, "blkdiscard %s", s.Path)
	Server.Await(t, "no", holdsData, d.Pool.Name, d.ZFSName())
}

func TestISCSIIdentityOfAnOlderServer(t *testing.T) {
	d := newVolume(t, "older")
	older := Identity{Target: "iqn.2005-10.org.example:" + d.Name, Serial: "OLD-" + d.Name, LUN: 3}
	const spec = "%s, identity: {target: %q, serial: %q, lun: %d}"
	e := d.NewExport(t)
	e.Apply(t, spec, AdmitClient, older.Target, older.Serial, older.LUN)
	require.Equal(t, older, e.Identity(t))
	s := e.Login(t)
	assert.Equal(t, older.Serial, s.Serial(t))
	s.Logout()
	e.Delete(t)

	e.Apply(t, spec, AdmitClient, older.Target, "ANOTHER", older.LUN)
	e.Refused(t, v1alpha1.ReasonIdentityMismatch, older.Serial)
}

func TestISCSIIdentitiesSurviveARebuildInReverseOrder(t *testing.T) {
	first := newVolume(t, "first")
	second, clone := first.Pool.ReadyDataset(t, "second", SmallVolume), first.Pool.NewDataset(t, "clone")
	exports := []Export{first.ReadyExport(t, AdmitClient), second.ReadyExport(t, AdmitClient)}
	Server.Sh(t, "zfs snapshot %[1]s@base; zfs clone %[1]s@base %[2]s", first.ZFSName(), clone.ZFSName())
	clone.Apply(t, "adopt: true, %s", SmallVolume)
	exports = append(exports, clone.ReadyExport(t, AdmitClient))

	var before []Identity
	for _, e := range exports {
		id := e.Identity(t)
		for _, other := range before {
			assert.NotEqual(t, other.Target, id.Target)
			assert.NotEqual(t, other.Serial, id.Serial)
		}
		before = append(before, id)
		e.Delete(t)
		assert.NotContains(t, Targets(t), id.Target)
	}
	for i, e := range slices.Backward(exports) {
		e.Apply(t, "%s", AdmitClient)
		assert.Equal(t, before[i], e.Identity(t))
	}
	assert.Equal(t, before[2].Serial, exports[2].Login(t).Serial(t))
}

func TestISCSIExportOfTheWrongThing(t *testing.T) {
	d := newVolume(t, "twice")
	first := d.ReadyExport(t, AdmitClient)
	second := d.NewExport(t)
	second.Apply(t, "readOnly: true")
	second.Refused(t, v1alpha1.ReasonConflict, first.Name)
	second.Delete(t)
	first.Login(t).RoundTrip(t)

	ofFilesystem := d.Pool.ReadyDataset(t, "filesystem", "").NewExport(t)
	ofFilesystem.Apply(t, "%s", AdmitClient)
	ofFilesystem.Refused(t, v1alpha1.ReasonWrongType, "volume")
}

func TestISCSITargetOfSomebodyElseIsLeftAlone(t *testing.T) {
	d := newVolume(t, "foreign")
	// This also has the agent load the target's modules.
	ours := d.Pool.ReadyDataset(t, "ours", SmallVolume).ReadyExport(t, AdmitClient)
	target, backing := "iqn.2003-01.org.example:"+d.Name, Server.TempDir(t, "/run")+"/disk"
	Server.Later(t, "%s", ClearTarget(target))
	Server.Sh(t, `store=/sys/kernel/config/target/core/fileio_77/%[1]s tpg=%[2]s/%[3]s/tpgt_1
		mkdir -p $store $tpg/lun/lun_0 $tpg/acls/iqn.2003-01.org.example:client
		printf fd_dev_name=%[4]s,fd_dev_size=1048576 >$store/control; echo 1 >$store/enable
		ln -s $store $tpg/lun/lun_0/disk; echo 1 >$tpg/enable`, d.Name, TargetsDir, target, backing)
	const state = "cd %s/%s; find . | sort; cat tpgt_1/enable tpgt_1/lun/lun_0/disk/enable"
	before := Server.Sh(t, state, TargetsDir, target)

	claimant := d.NewExport(t)
	claimant.Apply(t, "%s, identity: {target: %q}", AdmitClient, target)
	claimant.Refused(t, v1alpha1.ReasonConflict, target)
	claimant.Delete(t)
	ours.Delete(t)
	assert.Equal(t, before, Server.Sh(t, state, TargetsDir, target))
}
