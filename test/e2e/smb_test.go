//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

type smbUser struct{ name, password string }

var (
	alice = smbUser{"alice", "correct-horse"}
	bob   = smbUser{"bob", "battery-staple"}
)

// smbShare makes a Secret of the users, and spells a share of it with further fields.
func smbShare(t *testing.T, fields string, users ...smbUser) string {
	secret := Unique("smb")
	ApplySecret(t, secret, strings.Join(Mapped(users, func(u smbUser) string { return fmt.Sprintf("%s: %q", u.name, u.password+"\n") }), ", "))
	return fmt.Sprintf("smb: {secretName: %s, %s}", secret, fields)
}

func (u smbUser) command(address, script string) string {
	return fmt.Sprintf("smbclient %s --user %s --command %s", Quote(address), Quote(u.name+"%"+u.password), Quote(script))
}

// smbclient returns what it prints, which has its errors too.
func (u smbUser) smbclient(t *testing.T, address, script string) string {
	t.Helper()
	return Client.Sh(t, "%s 2>&1 || true", u.command(address, script))
}

// mount has the kernel mount what the status says to.
func (u smbUser) mount(t *testing.T, d Dataset) Mount {
	t.Helper()
	addresses := d.Ready(t).Status.SMB
	require.NotEmpty(t, addresses, "status.smb of %s", d)
	m, err := TryMountAs(t, addresses[0], "cifs", "username="+u.name+",password="+u.password)
	require.NoError(t, err)
	return m
}

var previousVersion = regexp.MustCompile(`@GMT-[-.\d]+`)

func TestSmokeSMB(t *testing.T) {
	NeedClient(t)
	share := smbShare(t, "name: Family Files, users: [{name: Alice}, {name: bob, readOnly: true}]", alice, bob)
	d := SharedPool(t).ReadyDataset(t, "smb", share+", "+OpenShare)
	address, m := d.Get(t).Status.SMB[0], alice.mount(t, d)

	sum := m.File().RoundTrip(t)
	assert.Equal(t, sum, d.File().Read(t))
	assert.Equal(t, sum, d.Mount(t).File().Read(t), "by NFS")
	const put = "put /etc/hostname note; get note -"
	assert.Contains(t, alice.smbclient(t, address, put), string(Client))
	out := bob.smbclient(t, address, put)
	assert.True(t, HasAll(out, "NT_STATUS_ACCESS_DENIED", string(Client)), "a read-only user reads, and cannot write: %s", out)
	assert.Contains(t, smbUser{alice.name, bob.password}.smbclient(t, address, "ls"), "NT_STATUS_LOGON_FAILURE")

	t.Run("previous versions", func(t *testing.T) {
		Server.Sh(t, "echo first >%[1]s/note; zfs snapshot %[2]s@by-hand; echo second >%[1]s/note", d.Dir(), d.ZFSName())
		var version string
		Eventually(t, "a previous version", func() error {
			out := bob.smbclient(t, address, "allinfo note")
			if version = previousVersion.FindString(out); version == "" {
				return fmt.Errorf("allinfo prints %s", out)
			}
			return nil
		})
		out := bob.smbclient(t, address, "get "+version+"/note -; ls "+version+"/*")
		assert.True(t, HasAll(out, "first", "sample"), out)
	})

	d.Patch(t, `{"spec": {"smb": {"users": [{"name": "bob"}]}}}`)
	d.Ready(t)
	_, err := m.File().TryWrite()
	assert.Error(t, err, "a user who was dropped is cut off")
	m.Unmount()
	assert.NotContains(t, bob.smbclient(t, address, put), "NT_STATUS")
}

func TestSMBOfSomebodyElseIsLeftAlone(t *testing.T) {
	NeedClient(t)
	carol, name := smbUser{Unique("carol"), "her-own"}, Unique("theirs")
	dir := Server.TempDir(t, "/srv")
	Server.Later(t, `pdbedit -x %[1]s; userdel %[1]s; sed -i '/^\[%[2]s]/,+1d' /etc/samba/smb.conf`, carol.name, name)
	Server.Sh(t, `useradd %[1]s; printf '%[2]s\n%[2]s\n' | pdbedit -a -t -u %[1]s; echo hers >%[3]s/note
		printf '[%[4]s]\npath = %[3]s\n' >>/etc/samba/smb.conf`, carol.name, carol.password, dir, name)

	d := SharedPool(t).NewDataset(t, "smb")
	d.Apply(t, "%s", smbShare(t, "name: "+strings.ToUpper(name), alice))
	d.Refused(t, v1alpha1.ReasonConflict, "already has a share")
	d.Apply(t, "%s", smbShare(t, "", smbUser{carol.name, "another"}))
	d.Refused(t, v1alpha1.ReasonConflict, "already has a user")

	d.Apply(t, `%s, owner: {uid: 1234, gid: 4321, mode: "0770"}, deletionPolicy: Delete`, smbShare(t, "users: [{name: alice, uid: 2345}]", alice))
	m := alice.mount(t, d)
	m.File().RoundTrip(t)
	assert.Equal(t, "2345 4321", Server.Sh(t, "stat -c '%%u %%g' %s", d.File().Path))
	assert.Contains(t, carol.smbclient(t, d.Get(t).Status.SMB[0], "ls"), "NT_STATUS_ACCESS_DENIED")

	// The client that is still connected does not hold up the deletion.
	d.Delete(t)
	assert.Contains(t, carol.smbclient(t, "//"+Server.VM().IP()+"/"+name, "get note -"), "hers")
	assert.NotContains(t, Server.Sh(t, "pdbedit -L"), alice.name)
}

func TestSMBPasswordOpensNoOtherShare(t *testing.T) {
	t.Parallel()
	NeedClient(t)
	p := SharedPool(t)
	dave, namesake := smbUser{Unique("dave"), "the-first"}, smbUser{password: "the-second"}
	namesake.name = dave.name
	older := p.ReadyDataset(t, "older", "")
	newer := p.ReadyDataset(t, "newer", smbShare(t, "", dave))
	older.Apply(t, "%s", smbShare(t, "", namesake))
	older.Refused(t, v1alpha1.ReasonConflict, newer.Name, "another password")
	address := newer.Ready(t).Status.SMB[0]
	assert.Contains(t, namesake.smbclient(t, address, "ls"), "NT_STATUS_LOGON_FAILURE")
	assert.NotContains(t, dave.smbclient(t, address, "ls"), "NT_STATUS")
}
