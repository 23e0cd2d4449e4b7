package zfs

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func seedFile(f *testing.F, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(f, err)
	return string(text)
}

func seedPaths(f *testing.F, pattern string) []string {
	paths, err := filepath.Glob(filepath.Join("testdata", "*", pattern))
	require.NoError(f, err)
	require.NotEmpty(f, paths)
	return paths
}

func FuzzPool(f *testing.F) {
	for _, path := range seedPaths(f, "*.get") {
		stem := strings.TrimSuffix(path, "get")
		f.Add(seedFile(f, path), seedFile(f, stem+"list"), seedFile(f, stem+"guids"), seedFile(f, stem+"paths"))
	}
	f.Fuzz(func(t *testing.T, get, list, byGUID, byPath string) {
		if pool, err := parsePool(get, list, byGUID, byPath); err == nil {
			assert.NotEmpty(t, pool.GUID)
		}
	})
}

// FuzzListings gives each parser every text. None may take what it cannot read for an empty or nameless result.
func FuzzListings(f *testing.F) {
	for _, name := range []string{"importable", "version", "events"} {
		for _, path := range seedPaths(f, name) {
			f.Add(seedFile(f, path))
		}
	}
	f.Add("tank\tguid\t-\t1\ntank/a\tguid\t-\t2\ntank/a\tuser:note\tlocal\ttwo\nlines\n")
	f.Add("incremental\ta\ttank/a@b\t624\nsize\t624\n")
	f.Fuzz(func(t *testing.T, out string) {
		if datasets, err := parseDatasets("tank", out); err == nil {
			assert.Contains(t, datasets, "tank")
			for name, d := range datasets {
				assert.True(t, d.GUID != "" && strings.HasPrefix(name+"/", "tank/"), name)
			}
		}
		if pools, err := parseImportable(out); err == nil {
			for _, p := range pools {
				assert.NotEmpty(t, p.GUID)
			}
		}
		assert.NotPanics(t, func() {
			_, _ = parseVersions(out)
			_, _ = parseSnapshots(out)
			_, _ = parseLineages(out)
			_, _ = parseEstimate(out)
			take := eventParser(func(Event) {})
			for line := range strings.SplitSeq(out, "\n") {
				take(line)
			}
		})
	})
}

func FuzzStreamHeader(f *testing.F) {
	f.Add(append([]byte("\x00\x00\x00\x00\x00\x00\x00\x00\xac\xcb\xba\xf5\x02\x00\x00\x00\x01"), make([]byte, 400)...))
	f.Fuzz(func(t *testing.T, stream []byte) {
		if _, rest, err := ReadStreamHeader(bytes.NewReader(stream)); err == nil {
			passed, err := io.ReadAll(rest)
			require.NoError(t, err)
			assert.Equal(t, stream, passed)
		}
	})
}
