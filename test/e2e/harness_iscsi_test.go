//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/hack/vmlab"
)

const (
	targetsDir = "/sys/kernel/config/target/iscsi"
	// loginRefused is how iscsiadm tells a refusal from a target that cannot be reached.
	loginRefused = "exit status 24"
)

var admitClient = "initiators: " + yamlList(vmlab.Storage2.Initiator())

type export struct{ object[*v1alpha1.ZVolExport] }

func (d dataset) exportNamed(name string) export {
	return export{object[*v1alpha1.ZVolExport]{name: name, base: "dataset: " + d.name}}
}

func (d dataset) newExport(t testing.TB) export {
	e := d.exportNamed(unique("export"))
	e.removeLater(t)
	return e
}

func (d dataset) readyExport(t testing.TB, spec string) export {
	t.Helper()
	e := d.newExport(t)
	e.apply(t, "%s", spec)
	e.ready(t)
	return e
}

// identity is what an initiator knows a disk by.
type identity struct {
	target, serial string
	lun            int32
}

func (e export) identity(t testing.TB) identity {
	t.Helper()
	status := e.ready(t).Status
	require.NotNil(t, status.LUN, "status.lun of %s", e)
	return identity{status.Target, status.Serial, *status.LUN}
}

// session is the client's login to a target, and the disk that it gives.
type session struct {
	place
	logout func()
}

// tryLogin uses what the status says. Settings are pairs of a name below node.session and a value.
func (e export) tryLogin(t testing.TB, settings ...string) (session, error) {
	t.Helper()
	id, portals := e.identity(t), e.ready(t).Status.Portals
	require.NotEmpty(t, portals, "status.portals of %s", e)
	return tryLoginAt(t, portals[0], id, settings...)
}

func tryLoginAt(t testing.TB, portal string, id identity, settings ...string) (session, error) {
	record := fmt.Sprintf("iscsiadm --mode node --targetname %s --portal %s", id.target, quote(portal))
	update := "--name node.session.initial_login_retry_max --value 2"
	for i := 0; i < len(settings); i += 2 {
		update += fmt.Sprintf(" --name node.session.%s --value %s", settings[i], quote(settings[i+1]))
	}
	s := session{
		place: place{on: client, path: fmt.Sprintf("/dev/disk/by-path/ip-%s-iscsi-%s-lun-%d", portal, id.target, id.lun)},
		// 21 means that there is no session.
		logout: client.later(t, "%[1]s --logout || [ $? = 21 ]; %[1]s --op delete; udevadm settle", record),
	}
	_, err := client.try("%[1]s --op new; %[1]s --op update %[2]s; %[1]s --login; udevadm wait --timeout=120 %[3]s", record, update, quote(s.path))
	if err != nil {
		s.logout()
	}
	return s, err
}

func (e export) login(t testing.TB, settings ...string) session {
	t.Helper()
	s, err := e.tryLogin(t, settings...)
	require.NoError(t, err)
	return s
}

func chap(username, password string) []string {
	return []string{"auth.authmethod", "CHAP", "auth.username", username, "auth.password", password}
}

// serial asks the target, not the client's cache.
func (s session) serial(t *testing.T) string {
	t.Helper()
	_, serial, found := strings.Cut(client.sh(t, "sg_turs %[1]s >/dev/null || true; sg_vpd --page=sn %[1]s", quote(s.path)), " serial number:")
	require.True(t, found, "%s has no serial", s.path)
	return strings.TrimSpace(serial)
}

// awaitSize rescans the disk until it has the size.
func (s session) awaitSize(t *testing.T, bytes int64) {
	t.Helper()
	client.await(t, fmt.Sprint(bytes), `device=$(readlink -f %s); echo 1 >/sys/block/${device##*/}/device/rescan; blockdev --getsize64 $device`, quote(s.path))
}

func targets(t *testing.T) []string {
	t.Helper()
	return strings.Fields(server.sh(t, "[ ! -d %[1]s ] || ls %[1]s", targetsDir))
}

// clearTarget is a script that takes a target and its backstores out of the kernel.
func clearTarget(target string) string {
	return fmt.Sprintf(`for tpg in %[1]s/%[2]s/tpgt_*; do
			[ -d $tpg ] || continue
			[ "$(cat $tpg/enable)" = 0 ] || echo 0 >$tpg/enable
			stores=$(find $tpg/lun -type l -exec readlink -f {} +)
			find $tpg/acls $tpg/lun -type l -delete
			for dir in $tpg/acls/*/lun_* $tpg/acls/* $tpg/np/* $tpg/lun/* $stores $tpg; do [ ! -d $dir ] || rmdir $dir; done
		done
		[ ! -d %[1]s/%[2]s ] || rmdir %[1]s/%[2]s`, targetsDir, target)
}
