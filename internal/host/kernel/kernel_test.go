package kernel

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/zfs-operator/zfs-operator/internal/host"
)

const running = "6.12.9-amd64"

type files = map[string]string

func rootWith(sets ...files) fs.FS {
	all := files{"proc/sys/kernel/osrelease": running + "\n"}
	for _, set := range sets {
		maps.Copy(all, set)
	}
	root := fstest.MapFS{}
	for name, text := range all {
		root[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return root
}

// installed is a kernel with the recorded modules, less those whose line holds without.
func installed(release, without string) files {
	dir := "lib/modules/" + release + "/"
	set := files{"boot/vmlinuz-" + release: "", dir + "modules.builtin": fixture("modules.builtin")}
	for line := range strings.Lines(fixture("modules.dep")) {
		if without == "" || !strings.Contains(line, without) {
			file, _, _ := strings.Cut(line, ":")
			set[dir+file] = ""
			set[dir+"modules.dep"] += line
		}
	}
	return set
}

// modprobe answers every command with one error.
type modprobe struct {
	err error
	ran []string
}

func (m *modprobe) Run(_ context.Context, c host.Command) ([]byte, error) {
	m.ran = append(m.ran, c.String())
	return nil, m.err
}

func (m *modprobe) Follow(context.Context, host.Command, func(string)) error {
	return errors.New("nothing is followed")
}

func TestLoadZFSRunsModprobeOnlyWhenNeeded(t *testing.T) {
	run := &modprobe{}
	require.NoError(t, loadZFS(t.Context(), run, rootWith(files{"sys/module/zfs/version": ""})))
	assert.Empty(t, run.ran)
	require.NoError(t, loadZFS(t.Context(), run, rootWith()))
	assert.Equal(t, []string{"modprobe zfs"}, run.ran)

	run.err = host.ErrStuck
	assert.ErrorIs(t, loadZFS(t.Context(), run, rootWith()), host.ErrStuck)
}

func TestLoadZFSSaysWhy(t *testing.T) {
	notFound := fixture("modprobe-not-found")
	// The lab has no Secure Boot. These are kmod's message with the C library's text for each errno.
	const refused = "modprobe: ERROR: could not insert 'zfs': "
	source := files{"usr/src/zfs-2.3.9/dkms.conf": ""}
	for _, c := range []struct {
		stderr string
		root   fs.FS
		cause  Cause
		says   string
	}{
		{notFound, rootWith(), NotInstalled, "zfsutils-linux"},
		{notFound, rootWith(source), HeadersMissing, "linux-headers-" + running},
		{notFound, rootWith(source, files{"lib/modules/" + running + "/build/Makefile": ""}), NotBuilt, "dkms autoinstall"},
		{refused + "Key was rejected by service", rootWith(source), SecureBoot, "mokutil"},
		{refused + "Required key not available", rootWith(), SecureBoot, "mokutil"},
		{refused + "Operation not permitted", rootWith(files{"sys/kernel/security/lockdown": "none [integrity] confidentiality\n"}), SecureBoot, "mokutil"},
		{refused + "Operation not permitted", rootWith(files{"sys/kernel/security/lockdown": fixture("lockdown")}), LoadFailed, "not permitted"},
		{refused + "Exec format error", rootWith(source), LoadFailed, "Exec format error"},
	} {
		var got *LoadError
		require.ErrorAs(t, loadZFS(t.Context(), &modprobe{err: &host.ExitError{Code: 1, Stderr: c.stderr}}, c.root), &got)
		assert.Equal(t, c.cause, got.Cause, c.stderr)
		assert.ErrorContains(t, got, c.says)
	}
}

func TestNextKernelLacksZFS(t *testing.T) {
	const newer = "6.12.48+deb13-amd64"
	leftover, unindexed, stale := installed(newer, "zfs"), installed(newer, ""), installed(newer, "")
	delete(leftover, "boot/vmlinuz-"+newer)
	delete(unindexed, "lib/modules/"+newer+"/modules.dep")
	maps.DeleteFunc(stale, func(name, _ string) bool { return strings.Contains(name, "zfs.ko") })
	for name, c := range map[string]struct {
		other   files
		release string
		lacks   bool
	}{
		"only the running kernel":     {nil, running, false},
		"newer with ZFS":              {installed(newer, ""), newer, false},
		"newer without":               {installed(newer, "zfs"), newer, true},
		"older without":               {installed("6.9.12-amd64", "zfs"), running, false},
		"leftover directory":          {leftover, running, false},
		"depmod has not run":          {unindexed, newer, true},
		"indexed but the file's gone": {stale, newer, true},
	} {
		release, lacks, err := nextKernelLacksZFS(rootWith(installed(running, ""), c.other))
		require.NoError(t, err, name)
		assert.Equal(t, c.release, release, name)
		assert.Equal(t, c.lacks, lacks, name)
	}

	release, lacks, err := nextKernelLacksZFS(rootWith())
	require.NoError(t, err)
	assert.Empty(t, release)
	assert.False(t, lacks)
}

func TestReleasesAreOrderedAsVersions(t *testing.T) {
	ordered := []string{
		"5.14.0-70.13.1.el9_0.x86_64", "5.14.0-427.el9.x86_64", "5.14.0-427.13.1.el9_4.x86_64",
		"6.8.0-99-generic", "6.8.0-100-generic", "6.12.9-amd64", "6.12.48+deb13-amd64", "6.13.0-rc2", "6.13.0-rc10", "6.13.0",
	}
	for i, a := range ordered {
		for j, b := range ordered {
			assert.Equal(t, cmp.Compare(i, j), compareReleases(a, b), "%s and %s", a, b)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		numbers := rapid.SliceOfN(rapid.IntRange(0, 120), 4, 4)
		a, b := numbers.Draw(t, "a"), numbers.Draw(t, "b")
		release := func(n []int) string { return fmt.Sprintf("%d.%d.%d-%d-generic", n[0], n[1], n[2], n[3]) }
		require.Equal(t, slices.Compare(a, b), compareReleases(release(a), release(b)))
	})
}

func TestMissingModules(t *testing.T) {
	root := rootWith(installed(running, "iscsi_target_mod"), files{"sys/module/loaded/refcnt": ""})
	missing, err := missingModules(root, []string{"target_core_mod", "target_core", "iscsi_target_mod", "loaded", "binfmt_script"})
	require.NoError(t, err)
	assert.Equal(t, []string{"target_core", "iscsi_target_mod"}, missing)

	_, err = missingModules(rootWith(), []string{"zfs"})
	assert.ErrorIs(t, err, fs.ErrNotExist)
}

func TestHostID(t *testing.T) {
	const parameter = "sys/module/spl/parameters/spl_hostid"
	file := string(binary.NativeEndian.AppendUint32(nil, 0x00bab10c))
	for _, c := range []struct {
		files files
		want  string
	}{
		{nil, "00000000"},
		{files{"etc/hostid": "ab"}, "00000000"},
		{files{"etc/hostid": file}, "00bab10c"},
		{files{"etc/hostid": file, parameter: fixture("spl_hostid")}, "00bab10c"},
		{files{"etc/hostid": file, parameter: "3735928559\n"}, "deadbeef"},
	} {
		got, err := hostID(rootWith(c.files))
		require.NoError(t, err)
		assert.Equal(t, c.want, got)
	}
	_, err := hostID(rootWith(files{parameter: "?"}))
	assert.Error(t, err)
}
