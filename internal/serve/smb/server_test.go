package smb

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/internal/host"
	"github.com/zfs-operator/zfs-operator/internal/serve"
)

const theirConfiguration = "[global]\n\tworkgroup = HOME\n[public]\n\tpath = /srv/public\n"

// machine has a running Samba with a share and a user of somebody else's, and tank/media mounted.
type machine struct {
	host.Runner
	t       testing.TB
	root    string
	users   map[string]string
	changes []string
	// failAt makes the change with this number fail after its effect, as a crash would.
	failAt int
}

func newMachine(t testing.TB) *machine {
	m := &machine{t: t, root: t.TempDir(), users: map[string]string{"carol": "Carol"}}
	m.put(mainFile, theirConfiguration)
	m.put("/run/samba/smbd.pid", "7\n")
	m.put("/proc/7/comm", "smbd\n")
	m.mount("2 1 0:9 / /tank/media rw - zfs tank/media rw\n")
	return m
}

func (m *machine) put(path, text string) {
	_, err := host.WriteFile(filepath.Join(m.root, path), []byte(text), 0o644)
	require.NoError(m.t, err)
}

func (m *machine) mount(lines string) {
	m.put("/proc/self/mountinfo", "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n"+lines)
}

func (m *machine) read(path string) string {
	text, _ := os.ReadFile(filepath.Join(m.root, path))
	return string(text)
}

func (m *machine) start() *Server {
	s := newAt(m.root, m, filepath.Join(m.root, "state"))
	s.lookPath = func(program string) (string, error) { return program, nil }
	return s
}

func (m *machine) Run(_ context.Context, c host.Command) ([]byte, error) {
	user := strings.TrimPrefix(c.Args[len(c.Args)-1], "--user=")
	var out string
	switch c.Name + " " + c.Args[0] {
	case "testparm --suppress-prompt":
		if out = m.read(c.Args[1]); strings.Contains(out, "[unclosed") {
			return nil, &host.ExitError{Code: 1, Stderr: "Error loading services."}
		}
	case "pdbedit --list":
		for name, full := range m.users {
			out += name + ":1:" + full + "\n"
		}
	case "pdbedit --create":
		m.users[user] = marker
	case "pdbedit --delete":
		delete(m.users, user)
	case "getent passwd", "getent group":
		if user != "admin" {
			return nil, &host.ExitError{Code: 2}
		}
		out = "admin:x:1000:1000:The admin:/home/admin:/bin/sh"
	}
	if c.Changes {
		if m.changes = append(m.changes, c.String()); len(m.changes) == m.failAt {
			return nil, errors.New("crash")
		}
	}
	return []byte(out), nil
}

func media(users ...User) Share {
	return Share{Owner: "media", Dataset: "tank/media", Path: "/tank/media", Name: "Media", Users: users, UID: 1000, GID: 1000}
}

var (
	alice = User{Name: "alice", Password: "correct horse"}
	bob   = User{Name: "bob", Password: "battery staple", ReadOnly: true}
)

func TestLifeOfAShare(t *testing.T) {
	m := newMachine(t)
	s := m.start()
	require.NoError(t, s.Serve(t.Context(), media(alice, bob)))
	assert.Contains(t, m.read(ownFile), "valid users = alice bob\n\tinvalid users = \n\tadmin users = \n\tread only = yes\n\twrite list = alice\n\tforce user = zfs-user-1000\n")
	assert.True(t, strings.HasPrefix(m.read(mainFile), theirConfiguration))
	assert.NotContains(t, m.read(ownFile)+m.read("state/smb/media.json")+fmt.Sprint(m.changes), alice.Password)

	m.changes = nil
	require.NoError(t, s.Serve(t.Context(), media(alice, bob)))
	assert.Empty(t, m.changes)
	require.NoError(t, s.SetVersions(media(), []Version{{"monday", time.Unix(0, 0)}}))
	link, err := os.Readlink(filepath.Join(m.root, versionsDir("media"), "@GMT-1970.01.01-00.00.00"))
	require.NoError(t, err)
	assert.Equal(t, "/tank/media/.zfs/snapshot/monday", link)

	require.NoError(t, s.Serve(t.Context(), media(alice)))
	assert.Subset(t, m.changes, []string{"smbcontrol smbd close-share Media", "pdbedit --delete --user=bob"})

	require.NoError(t, s.Withdraw(t.Context(), "media"))
	assert.NotContains(t, m.read(ownFile), "Media")
	assert.Equal(t, map[string]string{"carol": "Carol"}, m.users)
	assert.Equal(t, 1, strings.Count(m.read(mainFile), ownFile))
}

func TestOurUsersStayOutOfTheHostsSharesWhileItsConfigurationIsBroken(t *testing.T) {
	m := newMachine(t)
	require.NoError(t, m.start().Serve(t.Context(), media(alice, bob)))
	m.put(mainFile, m.read(mainFile)+"[unclosed\n")

	onlyAlice := func(name string) (admitted, readOnly bool) { return name == alice.Name, false }
	require.NoError(t, m.start().Restrict(t.Context(), "media", onlyAlice))
	assert.Contains(t, m.read(ownFile), "valid users = alice\n")
	assert.Equal(t, 1, strings.Count(m.read(ownFile), "[public]\n\tinvalid users = +"+nameForID(groupPrefix, DefaultID)))
}

func TestADroppedUserIsCutOffAfterACrashAtAnyStep(t *testing.T) {
	for step := 1; ; step++ {
		m := newMachine(t)
		s := m.start()
		require.NoError(t, s.Serve(t.Context(), media(alice, bob)))
		m.changes, m.failAt = nil, step
		if s.Serve(t.Context(), media(alice)) == nil {
			require.Greater(t, step, 3)
			return
		}
		require.NoError(t, m.start().Serve(t.Context(), media(alice)))
		assert.Contains(t, m.changes, "smbcontrol smbd close-share Media")
		assert.NotContains(t, m.users, "bob")
	}
}

func TestAnEmptyDirectoryIsNeverServedAfterAReboot(t *testing.T) {
	m := newMachine(t)
	require.NoError(t, m.start().Serve(t.Context(), media(alice)))
	m.mount("")
	require.NoError(t, m.start().Restore(t.Context()))
	assert.Contains(t, m.read(ownFile), "available = no")
}

func TestOurUsersAreKeptOutOfSharesThatDoNotNameThem(t *testing.T) {
	m := newMachine(t)
	m.put(mainFile, "[global]\n\tinvalid users = root\n[homes]\n\tvalid users = %S\n[open]\n\tinvalid users = eve\n[team]\n\tvalid users = alice\n")
	require.NoError(t, m.start().Serve(t.Context(), media(alice)))
	assert.Contains(t, m.read(ownFile), "[homes]\n\tinvalid users = root +zfs-group-61000\n[open]\n\tinvalid users = eve +zfs-group-61000\n"+
		"[team]\n\tinvalid users = root\n[global]\n\tinvalid users = root +zfs-group-61000\n")
	assert.Contains(t, m.read(ownFile), "[IPC$]\n\tinvalid users = root\n")
}

func TestRestrictNeedsNoMountAndAdmitsNobody(t *testing.T) {
	m := newMachine(t)
	s := m.start()
	require.NoError(t, s.Serve(t.Context(), media(alice, bob)))
	m.mount("")
	require.NoError(t, s.Restrict(t.Context(), "media", func(name string) (bool, bool) { return name != bob.Name, true }))
	assert.Equal(t, []User{{Name: alice.Name, ReadOnly: true}}, shares(t, s)[0].Users)
	assert.Contains(t, m.changes, "smbcontrol smbd close-share Media")

	require.NoError(t, s.Restrict(t.Context(), "media", func(string) (bool, bool) { return false, false }))
	assert.Empty(t, shares(t, s), "to Samba, a share without users admits everybody")
}

func TestPrivateNamesAreFound(t *testing.T) {
	m := newMachine(t)
	m.put("/data/a/12:30.jpg", "")
	assert.False(t, MayHavePrivateNames(m.root+"/data"))
	m.put("/data/a/12\uf02230.jpg", "")
	assert.True(t, MayHavePrivateNames(m.root+"/data"))
	assert.True(t, MayHavePrivateNames(m.root+"/unreadable"))
}

func TestAShareIsWithdrawnWithoutSambasConfiguration(t *testing.T) {
	m := newMachine(t)
	s := m.start()
	require.NoError(t, s.Serve(t.Context(), media(alice)))
	require.NoError(t, os.Remove(filepath.Join(m.root, mainFile)))
	assert.NoError(t, s.Withdraw(t.Context(), "media"))
	assert.ErrorContains(t, s.Serve(t.Context(), media(alice)), "end that file with the line")
	assert.Empty(t, shares(t, s))
}

func TestRefusals(t *testing.T) {
	for want, edit := range map[string]func(*Share){
		"already has a share public": func(s *Share) { s.Name = "PUBLIC" },
		"already has a user carol":   func(s *Share) { s.Users[0].Name = "carol" },
		"own account admin":          func(s *Share) { s.Users[0].Name = "admin" },
		"does not take":              func(s *Share) { s.Name = "Global" },
		"cannot name a user":         func(s *Share) { s.Users[0].Name = "@staff" },
		"is reserved":                func(s *Share) { s.Users[0].Name = "root" },
		"one line":                   func(s *Share) { s.Users[0].Password = "a\nb" },
		"1 to 64 users":              func(s *Share) { s.Users = nil },
		"cannot be told the path":    func(s *Share) { s.Path = "/tank/%U" },
		"is not mounted":             func(s *Share) { s.Path = "/tank/other" },
	} {
		m, share := newMachine(t), media(alice)
		edit(&share)
		refusal, ok := errors.AsType[*serve.Refusal](m.start().Serve(t.Context(), share))
		require.True(t, ok, want)
		assert.Contains(t, refusal.Message, want)
		assert.Equal(t, theirConfiguration, m.read(mainFile), want)
		assert.False(t, slices.ContainsFunc(m.changes, func(line string) bool { return strings.HasPrefix(line, "pdbedit") }), want)
	}
}

func shares(t *testing.T, s *Server) []Share {
	all, err := s.List()
	require.NoError(t, err)
	return all
}
