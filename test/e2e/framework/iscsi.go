//go:build e2e

package framework

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/hack/vmlab"
)

const (
	// TargetsDir holds the kernel's iSCSI targets.
	TargetsDir = "/sys/kernel/config/target/iscsi"
	// LoginRefused is how iscsiadm tells a refusal from a target that cannot be reached.
	LoginRefused = "exit status 24"
)

// AdmitClient is the spec of a ZVolExport that admits the client's iSCSI initiator.
var AdmitClient = "initiators: " + YAMLList(vmlab.Storage2.Initiator())

// Export is a ZVolExport.
type Export struct{ Object[*v1alpha1.ZVolExport] }

// ExportNamed returns a handle on a ZVolExport of the zvol, which nothing removes after the test.
func (d Dataset) ExportNamed(name string) Export {
	return Export{Object[*v1alpha1.ZVolExport]{Name: name, Base: "dataset: " + d.Name}}
}

// NewExport reserves a name for a ZVolExport of the zvol, which is deleted after the test.
func (d Dataset) NewExport(t testing.TB) Export {
	e := d.ExportNamed(Unique("export"))
	e.RemoveLater(t)
	return e
}

// ReadyExport makes a NewExport with the spec, and waits until it is Ready.
func (d Dataset) ReadyExport(t testing.TB, spec string) Export {
	t.Helper()
	e := d.NewExport(t)
	e.Apply(t, "%s", spec)
	e.Ready(t)
	return e
}

// Identity is what an initiator knows a disk by.
type Identity struct {
	Target, Serial string
	LUN            int32
}

// Identity waits until the export is Ready, and returns the identity in its status.
func (e Export) Identity(t testing.TB) Identity {
	t.Helper()
	status := e.Ready(t).Status
	require.NotNil(t, status.LUN, "status.lun of %s", e)
	return Identity{status.Target, status.Serial, *status.LUN}
}

// Session is the client's login to a target, and the disk that it gives.
type Session struct {
	Place
	Logout func()
}

// TryLogin logs the client in as the status says. Settings are pairs of a name below node.session and a value.
func (e Export) TryLogin(t testing.TB, settings ...string) (Session, error) {
	t.Helper()
	id, portals := e.Identity(t), e.Ready(t).Status.Portals
	require.NotEmpty(t, portals, "status.portals of %s", e)
	return TryLoginAt(t, portals[0], id, settings...)
}

// TryLoginAt is TryLogin for any portal and target.
func TryLoginAt(t testing.TB, portal string, id Identity, settings ...string) (Session, error) {
	record := fmt.Sprintf("iscsiadm --mode node --targetname %s --portal %s", id.Target, Quote(portal))
	update := "--name node.session.initial_login_retry_max --value 2"
	for i := 0; i < len(settings); i += 2 {
		update += fmt.Sprintf(" --name node.session.%s --value %s", settings[i], Quote(settings[i+1]))
	}
	s := Session{
		Place: Place{On: Client, Path: fmt.Sprintf("/dev/disk/by-path/ip-%s-iscsi-%s-lun-%d", portal, id.Target, id.LUN)},
		// 21 means that there is no session.
		Logout: Client.Later(t, "%[1]s --logout || [ $? = 21 ]; %[1]s --op delete; udevadm settle", record),
	}
	_, err := Client.Try("%[1]s --op new; %[1]s --op update %[2]s; %[1]s --login; udevadm wait --timeout=120 %[3]s", record, update, Quote(s.Path))
	if err != nil {
		s.Logout()
	}
	return s, err
}

// Login is TryLogin that must succeed.
func (e Export) Login(t testing.TB, settings ...string) Session {
	t.Helper()
	s, err := e.TryLogin(t, settings...)
	require.NoError(t, err)
	return s
}

// CHAP returns the settings of a login with these credentials.
func CHAP(username, password string) []string {
	return []string{"auth.authmethod", "CHAP", "auth.username", username, "auth.password", password}
}

// Serial returns the disk's serial number. It asks the target, not the client's cache.
func (s Session) Serial(t *testing.T) string {
	t.Helper()
	_, serial, found := strings.Cut(Client.Sh(t, "sg_turs %[1]s >/dev/null || true; sg_vpd --page=sn %[1]s", Quote(s.Path)), " serial number:")
	require.True(t, found, "%s has no serial", s.Path)
	return strings.TrimSpace(serial)
}

// AwaitSize rescans the disk until it has the size.
func (s Session) AwaitSize(t *testing.T, bytes int64) {
	t.Helper()
	Client.Await(t, fmt.Sprint(bytes), `device=$(readlink -f %s); echo 1 >/sys/block/${device##*/}/device/rescan; blockdev --getsize64 $device`, Quote(s.Path))
}

// Targets lists what the server has in TargetsDir.
func Targets(t *testing.T) []string {
	t.Helper()
	return strings.Fields(Server.Sh(t, "[ ! -d %[1]s ] || ls %[1]s", TargetsDir))
}

// ClearTarget is a script that takes a target and its backstores out of the kernel.
func ClearTarget(target string) string {
	return fmt.Sprintf(`for tpg in %[1]s/%[2]s/tpgt_*; do
			[ -d $tpg ] || continue
			[ "$(cat $tpg/enable)" = 0 ] || echo 0 >$tpg/enable
			stores=$(find $tpg/lun -type l -exec readlink -f {} +)
			find $tpg/acls $tpg/lun -type l -delete
			for dir in $tpg/acls/*/lun_* $tpg/acls/* $tpg/np/* $tpg/lun/* $stores $tpg; do [ ! -d $dir ] || rmdir $dir; done
		done
		[ ! -d %[1]s/%[2]s ] || rmdir %[1]s/%[2]s`, TargetsDir, target)
}
