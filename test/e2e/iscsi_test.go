//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

// newVolume starts a parallel test that logs in to one zvol.
func newVolume(t *testing.T, label string) dataset {
	t.Helper()
	t.Parallel()
	needClient(t)
	return sharedPool(t).readyDataset(t, label, smallVolume)
}

func TestISCSIInitiatorList(t *testing.T) {
	d := newVolume(t, "acl")
	e := d.readyExport(t, "")
	_, err := e.tryLogin(t)
	require.ErrorContains(t, err, loginRefused, "an empty list admits nobody")

	e.apply(t, "initiators: %s", yamlList(strings.ToUpper(client.vm().Initiator())))
	s := e.login(t, "timeo.replacement_timeout", "2")
	sum := s.roundTrip(t)
	e.poke(t)
	e.await(t, "naming the client", func(e *v1alpha1.ZVolExport) bool {
		return slices.Equal(e.Status.ConnectedInitiators, []string{client.vm().Initiator()})
	})

	e.apply(t, `initiators: ["iqn.2026-01.test.lab:somebody-else"]`)
	e.ready(t)
	_, err = s.tryWrite()
	assert.Error(t, err, "a dropped initiator is cut off")
	assert.Equal(t, sum, d.blocks().read(t))
}

func TestISCSIAuthentication(t *testing.T) {
	e, secret := newVolume(t, "auth").newExport(t), unique("chap")
	e.apply(t, "%s, auth: {secretName: %s}", admitClient, secret)
	if target := e.notReady(t, v1alpha1.ReasonBadSecret, secret, namespace).Status.Target; target != "" {
		assert.NotContains(t, targets(t), target, "served without its Secret")
	}
	applySecret(t, secret, "username: alice")
	e.notReady(t, v1alpha1.ReasonBadSecret, "password")

	applySecret(t, secret, "username: alice, password: correct-horse, mutualUsername: server, mutualPassword: battery-staple")
	mutual := func(password string) []string {
		return append(chap("alice", "correct-horse"), "auth.username_in", "server", "auth.password_in", password)
	}
	_, err := e.tryLogin(t, chap("alice", "wrong-password")...)
	require.ErrorContains(t, err, loginRefused)
	_, err = e.tryLogin(t, mutual("some-other-server")...)
	require.ErrorContains(t, err, "Could not login", "the client takes the target for an impostor")
	s := e.login(t, mutual("battery-staple")...)
	sum := s.roundTrip(t)
	s.logout()

	applySecret(t, secret, "username: alice, password: rotated-password")
	server.await(t, "rotated-password", "cat %s/%s/tpgt_*/acls/*/auth/password", targetsDir, e.identity(t).target)
	assert.Equal(t, sum, e.login(t, chap("alice", "rotated-password")...).read(t))
	assert.NotContains(t, describe(e.get(t)), "rotated-password")
}

func TestISCSIReadOnly(t *testing.T) {
	d := newVolume(t, "readonly")
	sum := d.blocks().write(t)
	s := d.readyExport(t, admitClient+", readOnly: true").login(t)
	assert.Equal(t, sum, s.read(t))
	assert.Equal(t, "1", client.sh(t, "blockdev --getro %s", s.path))
	// A raw command gets past the client's own check, so it is the target that refuses.
	_, err := client.try("sg_raw --send=512 --infile=/dev/urandom --readonly %s 2a 00 00 00 80 00 00 00 01 00", s.path)
	assert.ErrorContains(t, err, "Write protected")
	assert.Equal(t, sum, d.blocks().read(t))
}

func TestISCSIDiscardFreesSpace(t *testing.T) {
	d := newVolume(t, "discard")
	s := d.readyExport(t, admitClient).login(t)
	const holdsData = `zpool sync %s; if [ $(zfs get -Hp -o value referenced %s) -gt 2000000 ]; then echo yes; else echo no; fi`
	client.sh(t, "dd if=/dev/urandom of=%s bs=1M count=4 iflag=fullblock oflag=direct conv=fsync,nocreat status=none", s.path)
	server.await(t, "yes", holdsData, d.pool.name, d.zfsName())
	client.sh(t, "blkdiscard %s", s.path)
	server.await(t, "no", holdsData, d.pool.name, d.zfsName())
}

func TestISCSIIdentityOfAnOlderServer(t *testing.T) {
	d := newVolume(t, "older")
	older := identity{target: "iqn.2005-10.org.example:" + d.name, serial: "OLD-" + d.name, lun: 3}
	const spec = "%s, identity: {target: %q, serial: %q, lun: %d}"
	e := d.newExport(t)
	e.apply(t, spec, admitClient, older.target, older.serial, older.lun)
	require.Equal(t, older, e.identity(t))
	s := e.login(t)
	assert.Equal(t, older.serial, s.serial(t))
	s.logout()
	e.delete(t)

	e.apply(t, spec, admitClient, older.target, "ANOTHER", older.lun)
	e.refused(t, v1alpha1.ReasonIdentityMismatch, older.serial)
}

func TestISCSIIdentitiesSurviveARebuildInReverseOrder(t *testing.T) {
	first := newVolume(t, "first")
	second, clone := first.pool.readyDataset(t, "second", smallVolume), first.pool.newDataset(t, "clone")
	exports := []export{first.readyExport(t, admitClient), second.readyExport(t, admitClient)}
	server.sh(t, "zfs snapshot %[1]s@base; zfs clone %[1]s@base %[2]s", first.zfsName(), clone.zfsName())
	clone.apply(t, "adopt: true, %s", smallVolume)
	exports = append(exports, clone.readyExport(t, admitClient))

	var before []identity
	for _, e := range exports {
		id := e.identity(t)
		for _, other := range before {
			assert.NotEqual(t, other.target, id.target)
			assert.NotEqual(t, other.serial, id.serial)
		}
		before = append(before, id)
		e.delete(t)
		assert.NotContains(t, targets(t), id.target)
	}
	for i, e := range slices.Backward(exports) {
		e.apply(t, "%s", admitClient)
		assert.Equal(t, before[i], e.identity(t))
	}
	assert.Equal(t, before[2].serial, exports[2].login(t).serial(t))
}

func TestISCSIExportOfTheWrongThing(t *testing.T) {
	d := newVolume(t, "twice")
	first := d.readyExport(t, admitClient)
	second := d.newExport(t)
	second.apply(t, "readOnly: true")
	second.refused(t, v1alpha1.ReasonConflict, first.name)
	second.delete(t)
	first.login(t).roundTrip(t)

	ofFilesystem := d.pool.readyDataset(t, "filesystem", "").newExport(t)
	ofFilesystem.apply(t, "%s", admitClient)
	ofFilesystem.refused(t, v1alpha1.ReasonWrongType, "volume")
}

func TestISCSITargetOfSomebodyElseIsLeftAlone(t *testing.T) {
	d := newVolume(t, "foreign")
	// This also has the agent load the target's modules.
	ours := d.pool.readyDataset(t, "ours", smallVolume).readyExport(t, admitClient)
	target, backing := "iqn.2003-01.org.example:"+d.name, server.tempDir(t, "/run")+"/disk"
	server.later(t, "%s", clearTarget(target))
	server.sh(t, `store=/sys/kernel/config/target/core/fileio_77/%[1]s tpg=%[2]s/%[3]s/tpgt_1
		mkdir -p $store $tpg/lun/lun_0 $tpg/acls/iqn.2003-01.org.example:client
		printf fd_dev_name=%[4]s,fd_dev_size=1048576 >$store/control; echo 1 >$store/enable
		ln -s $store $tpg/lun/lun_0/disk; echo 1 >$tpg/enable`, d.name, targetsDir, target, backing)
	const state = "cd %s/%s; find . | sort; cat tpgt_1/enable tpgt_1/lun/lun_0/disk/enable"
	before := server.sh(t, state, targetsDir, target)

	claimant := d.newExport(t)
	claimant.apply(t, "%s, identity: {target: %q}", admitClient, target)
	claimant.refused(t, v1alpha1.ReasonConflict, target)
	claimant.delete(t)
	ours.delete(t)
	assert.Equal(t, before, server.sh(t, state, targetsDir, target))
}
