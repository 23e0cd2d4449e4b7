package props

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

func TestWhatRealZFSReadsBackNeedsNoSecondWrite(t *testing.T) {
	files, err := filepath.Glob("testdata/*/readback")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	targets := map[string]Target{"filesystem": Filesystem, "zvol": Volume, "pool": Pool}
	for _, file := range files {
		series := zfs.Version(filepath.Base(filepath.Dir(file))).Series()
		data, err := os.ReadFile(file)
		require.NoError(t, err)
		for line := range strings.Lines(string(data)) {
			f := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
			name, value, _ := strings.Cut(f[1], "=")
			spec, have := map[string]text{}, zfs.Properties{}
			if value != "" {
				spec[name] = text(value)
			}
			if f[3] != "" && (f[2] == "local" || native[name].fixed) {
				have[name] = f[3]
			}
			w, err := Parse(spec, targets[f[0]], series)
			require.NoError(t, err, line)
			change, err := w.Diff(have, zfs.Properties{w.mark(): name})
			require.NoError(t, err, line)
			assert.Empty(t, change.Set, "%s: %s", series, line)
		}
	}
}
