package nfs

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/zfs-operator/zfs-operator/internal/serve"
)

// serving returns a host that serves these exports and has run no command yet.
func serving(t *testing.T, exports ...Export) (*fakeHost, *Server) {
	h := newFakeHost(t, t.TempDir())
	h.mount(exports...)
	s := h.server()
	for _, e := range exports {
		require.NoError(t, s.Serve(t.Context(), e))
	}
	h.commands = nil
	return h, s
}

func TestASettledExportCostsNothing(t *testing.T) {
	a := share("a", "192.0.2.0/24", "::/0 ro")
	h, s := serving(t, a, share("nobody"))
	assert.Equal(t, []string{"/tank/a 192.0.2.0/24 rw", "/tank/a ::/:: ro"}, h.admitted())
	before := h.files()
	for _, s := range []*Server{s, h.server()} {
		require.NoError(t, s.Serve(t.Context(), a))
		require.NoError(t, s.Serve(t.Context(), share("nobody")))
		require.NoError(t, s.Withdraw(t.Context(), "unknown"))
		require.NoError(t, s.Restore(t.Context()))
	}
	assert.Empty(t, h.commands)
	assert.Equal(t, before, h.files())
}

func TestAnEditAddsBeforeItRemoves(t *testing.T) {
	h, s := serving(t, share("a", "192.0.2.0/24", "2001:db8::1/128"))
	require.NoError(t, s.Serve(t.Context(), share("a", "192.0.0.0/16", "2001:db8::1/128 ro")))
	assert.Equal(t, []string{
		"exportfs -- [2001:db8::1]:/tank/a 192.0.0.0/16:/tank/a 192.0.0.0/16:/tank/a/.zfs/snapshot",
		"exportfs -u -- 192.0.2.0/24:/tank/a 192.0.2.0/24:/tank/a/.zfs/snapshot",
	}, h.commands)
}

func TestDriftIsPutBack(t *testing.T) {
	edit := func(from, to string) func(*fakeHost) {
		return func(h *fakeHost) {
			h.write(ownFile, strings.Replace(h.read(ownFile), from, to, 1))
			h.reexport()
		}
	}
	for name, drift := range map[string]func(*fakeHost){
		"unexported":   func(h *fakeHost) { h.write(etabFile, "") },
		"file removed": func(h *fakeHost) { h.remove(ownFile) },
		"record lost":  func(h *fakeHost) { h.remove("state") },
		"writable":     edit("(ro,", "(rw,"),
		"crossmnt":     edit(",sync", ",sync,crossmnt"),
		"wildcard":     edit(" # a", " *(rw) # a"),
		"another line": edit(header, header+"/srv *(rw)\n"),
	} {
		t.Run(name, func(t *testing.T) {
			a := share("a", "192.0.2.0/24 ro")
			h, s := serving(t, a)
			file, etab := h.read(ownFile), h.read(etabFile)
			drift(h)
			require.NoError(t, s.Serve(t.Context(), a))
			assert.Equal(t, file, h.read(ownFile))
			assert.Equal(t, etab, h.read(etabFile))
			assert.NotEmpty(t, h.read("state/nfs/a.json"))
		})
	}
}

func TestEtabDecidesAndNotTheExitCode(t *testing.T) {
	h, s := serving(t, share("a", "192.0.2.0/24"))
	h.complaint = "Failed to stat /away"
	require.NoError(t, s.Serve(t.Context(), share("a", "192.0.2.1/32")))

	h.broken = "exportfs"
	assert.ErrorContains(t, s.Serve(t.Context(), share("a", "192.0.2.1/32 ro")), "not exported to 192.0.2.1")
	err := s.Withdraw(t.Context(), "a")
	assert.ErrorContains(t, err, "still exported to 192.0.2.1")
	assert.ErrorContains(t, err, "out of order")

	h.broken = ""
	require.NoError(t, s.Withdraw(t.Context(), "a"))
	assert.Empty(t, h.admitted())
}

func TestConflictsChangeNothing(t *testing.T) {
	a := share("a", "192.0.2.0/24")
	for _, c := range []struct{ file, text, says string }{
		{"/etc/exports", `"/tank/a/" nas(rw)`, "/etc/exports: remove it there"},
		{exportsDir + "/zfs.exports", "/tank/a *(rw)\n", "sharenfs=off tank/a"},
		{etabFile, "/tank/a\t192.0.2.9(rw)\n", "exportfs -u '192.0.2.9:/tank/a'"},
	} {
		h, s := serving(t)
		h.mount(a)
		h.write(c.file, c.text)
		before := h.files()
		requireRefusal(t, s.Serve(t.Context(), a), serve.Conflict, c.says)
		assert.Equal(t, before, h.files())
	}

	h, s := serving(t, a, share("b"))
	before := h.files()
	samePath, sameFSID := a, share("b", "192.0.2.0/24")
	samePath.Owner, samePath.FSID, sameFSID.FSID = "c", share("c").FSID, strings.ToUpper(a.FSID)
	requireRefusal(t, s.Serve(t.Context(), samePath), serve.Conflict, "a already exports /tank/a")
	requireRefusal(t, s.Serve(t.Context(), sameFSID), serve.Conflict, "a already uses the fsid")
	assert.Equal(t, before, h.files())
}

func TestFilesThatExportfsIgnoresAreNoConflict(t *testing.T) {
	a := share("a", "192.0.2.0/24")
	h, s := serving(t, a)
	h.write("/etc/exports", "# /tank/a *(rw)\n/tank/ab *(rw)\n")
	h.write(exportsDir+"/old.exports.bak", "/tank/a *(rw)\n")
	h.write(exportsDir+"/.hidden.exports", "/tank/a *(rw)\n")
	assert.NoError(t, s.Serve(t.Context(), a))
}

func TestWithdrawLeavesOtherPeoplesExports(t *testing.T) {
	h, s := serving(t, share("a", "192.0.2.0/24"))
	h.write("/etc/exports", "/tank/a 198.51.100.1(ro)\n")
	h.reexport()
	h.write(etabFile, h.read(etabFile)+"/by-hand\t198.51.100.2(rw)\n")

	require.NoError(t, s.Withdraw(t.Context(), "a"))
	assert.Equal(t, []string{"/by-hand 198.51.100.2 rw", "/tank/a 198.51.100.1 ro"}, h.admitted())
	assert.NoFileExists(t, filepath.Join(h.root, ownFile))
	saved, err := h.server().Saved("a")
	require.NoError(t, err)
	assert.Nil(t, saved)
}

func TestAnUnmountedDatasetIsRefused(t *testing.T) {
	h, s := serving(t)
	before := h.files()
	requireRefusal(t, s.Serve(t.Context(), share("a", "192.0.2.0/24")), serve.Unavailable, "not mounted")
	assert.Equal(t, before, h.files())
}

func TestTheServerIsStartedWhenNeeded(t *testing.T) {
	a := share("a", "192.0.2.0/24")
	h, s := serving(t, a, share("nobody"))
	h.remove(threadsFile)
	require.NoError(t, s.Serve(t.Context(), share("nobody")))
	assert.Empty(t, h.commands)

	require.NoError(t, s.Serve(t.Context(), a))
	assert.Equal(t, []string{"systemctl start nfs-server.service"}, h.commands)

	h.write(threadsFile, "0\n")
	h.activeUnit = true
	require.NoError(t, s.Serve(t.Context(), a))
	assert.Equal(t, "systemctl restart nfs-server.service", h.commands[2])

	h.write(threadsFile, "0\n")
	h.broken = "systemctl"
	requireRefusal(t, s.Serve(t.Context(), a), serve.Unavailable, "journalctl -u nfs-server")

	s.lookPath = func(string) (string, error) { return "", exec.ErrNotFound }
	requireRefusal(t, s.Serve(t.Context(), a), serve.Unavailable, "install nfs-kernel-server")
}

func TestRestoreNeitherBlocksNorDropsUnmountedExports(t *testing.T) {
	h, _ := serving(t, share("a", "192.0.2.0/24"))
	h = newFakeHost(t, h.root)
	h.remove(threadsFile)
	h.remove(ownFile)
	h.remove(etabFile)
	require.NoError(t, h.server().Restore(t.Context()))
	assert.Equal(t, []string{"systemctl start --no-block nfs-server.service"}, h.commands)
	assert.Equal(t, []string{"/tank/a 192.0.2.0/24 rw"}, h.admitted())
}

func TestRestoreWithNothingSavedDoesNothing(t *testing.T) {
	h, s := serving(t)
	h.remove(threadsFile)
	before := h.files()
	require.NoError(t, s.Restore(t.Context()))
	assert.Empty(t, h.commands)
	assert.Equal(t, before, h.files())
}

func TestLostRecordsCutNobodyOff(t *testing.T) {
	a := share("a", "192.0.2.0/24")
	h, _ := serving(t, a, share("b", "192.0.2.0/24"), share("c", "192.0.2.0/24"))
	h.remove("state")
	h.write("state/nfs/c.json", "{")
	s := h.server()
	assert.ErrorContains(t, s.Restore(t.Context()), "c.json is damaged")
	require.NoError(t, s.Serve(t.Context(), a))
	assert.Len(t, h.admitted(), 3)

	require.NoError(t, s.Withdraw(t.Context(), "b"))
	require.NoError(t, s.Withdraw(t.Context(), "c"))
	assert.Equal(t, []string{"/tank/a 192.0.2.0/24 rw"}, h.admitted())
	assert.NoError(t, h.server().Restore(t.Context()))
}

func TestConcurrentCallsAllTakeEffect(t *testing.T) {
	h, s := serving(t)
	var exports []Export
	for i := range 20 {
		exports = append(exports, share(fmt.Sprint("e", i), "192.0.2.0/24"))
	}
	h.mount(exports...)
	var all sync.WaitGroup
	for i, e := range exports {
		all.Go(func() {
			assert.NoError(t, s.Serve(t.Context(), e))
			if i%2 == 0 {
				assert.NoError(t, s.Withdraw(t.Context(), e.Owner))
			}
		})
	}
	all.Wait()
	assert.Len(t, h.admitted(), 10)
}

func TestACrashAroundAnyCommandIsMadeGood(outer *testing.T) {
	ctx := outer.Context()
	rapid.Check(outer, func(t *rapid.T) {
		old, next, other := share("a"), share("a"), share("other", "192.0.2.0/24")
		old.Clients, next.Clients = anyClients().Draw(t, "old"), anyClients().Draw(t, "next")
		h := newFakeHost(t, outer.TempDir())
		h.mount(old, other)
		if rapid.Bool().Draw(t, "moved") {
			next.Path = "/srv/a"
			h.mount(next)
		}
		change := func(s *Server) error { return s.Serve(ctx, next) }
		if rapid.Bool().Draw(t, "withdrawn") {
			change = func(s *Server) error { return s.Withdraw(ctx, "a") }
		}
		s := h.server()
		require.NoError(t, s.Serve(ctx, old))
		require.NoError(t, s.Serve(ctx, other))

		var crashes []*fakeHost
		h.aroundCommand = func() { crashes = append(crashes, h.copyTo(outer.TempDir())) }
		require.NoError(t, change(s))
		want := h.admitted()
		h.reexport()
		require.Equal(t, want, h.admitted(), "the file and etab differ")

		for _, crashed := range crashes {
			if rapid.Bool().Draw(t, "rebooted") {
				crashed.remove(threadsFile)
				require.NoError(t, crashed.server().Restore(ctx))
			} else {
				require.NoError(t, change(crashed.server()))
			}
			require.Equal(t, want, crashed.admitted())
		}
	})
}
