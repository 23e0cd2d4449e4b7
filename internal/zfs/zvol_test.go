package zfs

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

func TestOnlyZvolsWithoutALinkAreAnnounced(t *testing.T) {
	root := t.TempDir()
	require.NoError(t, os.CopyFS(root, fstest.MapFS{
		"block/zd0/uevent": {}, "block/zd16/uevent": {}, "block/sda/uevent": {},
		"zvol/tank/a": {Mode: fs.ModeSymlink, Data: []byte("../../zd0")},
	}))
	announceUnlinked(filepath.Join(root, "block"), filepath.Join(root, "zvol"))
	for device, want := range map[string]string{"zd0": "", "zd16": "change", "sda": ""} {
		event, err := os.ReadFile(filepath.Join(root, "block", device, "uevent"))
		require.NoError(t, err)
		require.Equal(t, want, string(event), device)
	}
}
