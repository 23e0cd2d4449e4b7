package mounts

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSystemDirectories(t *testing.T) {
	for path, system := range map[string]bool{
		"/": true, "/etc": true, "/usr/local/absent": true, "/var/lib/absent": true, "/var/mnt-absent": true,
		"/etcetera-absent": false, "/var/mnt/absent": false, "/srv/absent": false,
	} {
		cause, err := obstacle(path, false)
		require.NoError(t, err)
		assert.Equal(t, system, cause == "that is a system directory", path)
	}
}

func TestObstaclesOnDisk(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	for _, dir := range []string{"empty", "skeleton/a/b", "deep/a"} {
		require.NoError(t, os.MkdirAll(filepath.Join(root, dir), 0o755))
	}
	require.NoError(t, os.WriteFile(root+"/deep/a/.file", nil, 0o600))
	require.NoError(t, os.Symlink("empty", root+"/link"))
	require.NoError(t, os.Symlink("absent", root+"/dangling"))

	for _, c := range []struct {
		path     string
		skeleton bool
		want     string
	}{
		{"/absent/below", false, "^$"},
		{"/empty", false, "^$"},
		{"/skeleton", true, "^$"},
		{"/skeleton", false, `"a" would be hidden`},
		{"/deep", true, `".file" would be hidden`},
		{"/deep/a/.file/below", true, "file is not a directory"},
		{"/link", true, "link is a symbolic link"},
		{"/link/below", true, "link is a symbolic link"},
		{"/dangling", true, "dangling is a symbolic link"},
	} {
		cause, err := obstacleOnDisk(root+c.path, c.skeleton)
		require.NoError(t, err)
		assert.Regexp(t, c.want, cause, c.path)
	}
	cause, err := obstacleOnDisk("/proc", true)
	require.NoError(t, err)
	assert.Equal(t, "something else is mounted at /proc", cause)
}
