package node

import (
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

func TestGroupIsAppliedToClaimsOnlyAndWithholdsNothing(t *testing.T) {
	for static, steps := range map[bool][]string{false: {"chgrp 2000", "warn GroupNotApplied"}, true: nil} {
		w := newWorld(t, v1alpha1.NFS)
		w.access.Static, w.groupErr, w.capability.GetMount().VolumeMountGroup = static, unix.EDQUOT, "2000"
		w.given(w.stage())
		require.NoError(t, w.publish("pod", false))
		assert.Equal(t, steps, append([]string(nil), w.steps[:len(w.steps)-1]...))
		assert.Equal(t, []netip.Addr{netip.MustParseAddr("2001:db8::1")}, w.guarded)
	}
}

func TestSetGroupFollowsNoLinkAndEndsAtTheTop(t *testing.T) {
	dir, outside := t.TempDir(), filepath.Join(t.TempDir(), "file")
	require.NoError(t, errors.Join(os.WriteFile(outside, nil, 0o600), os.Symlink(outside, dir+"/link"), os.Mkdir(dir+"/a", 0o700), os.WriteFile(dir+"/a/b", nil, 0o400)))
	require.NoError(t, hostMounter{}.SetGroup(dir, os.Getgid()))
	for path, mode := range map[string]fs.FileMode{outside: 0o600, dir + "/a/b": 0o660, dir + "/a": fs.ModeDir | fs.ModeSetgid | 0o770} {
		info, err := os.Stat(path)
		require.NoError(t, err)
		assert.Equal(t, mode, info.Mode(), path)
	}
}
