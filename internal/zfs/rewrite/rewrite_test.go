package rewrite

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

const limit = 64 << 10

// tree has names whose order as paths differs from their order in a walk.
func tree(t *testing.T) (top string, want []string) {
	top = t.TempDir()
	for name, size := range map[string]int{
		"a/b/one": 40 << 10, "a/large": 2*limit + 8192, "a-b": 40 << 10, "a.b/-rf": 40 << 10, "empty": 0, "z\xff": 40 << 10, ".zfs/snapshot/old": 1,
	} {
		data := make([]byte, size)
		_, _ = rand.Read(data)
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(top, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(top, name), data, 0o600))
	}
	require.NoError(t, os.Symlink("a", filepath.Join(top, "link")))
	return top, []string{"a/b/one 0", "a/large 0", "a/large 65536", "a/large 131072", "a-b 0", "a.b/-rf 0", "empty 0", "z\xff 0"}
}

func TestWalkCoversEachFileOnceHoweverItIsInterrupted(t *testing.T) {
	top, want := tree(t)
	for _, mode := range []string{"straight", "stopping", "failing"} {
		var (
			got      []string
			commands int
			at       Position
		)
		for finished, rounds := false, 0; !finished; rounds++ {
			require.Less(t, rounds, 20, mode)
			walk := Walk{Top: top, limit: limit, Enough: func() bool { return mode == "stopping" }, Run: func(r zfs.Rewrite) (int, string, error) {
				if commands++; mode == "failing" && commands%2 == 0 {
					return 0, "", errors.New("interrupted")
				}
				for _, path := range r.Paths {
					got = append(got, fmt.Sprint(strings.TrimPrefix(path, top+"/"), " ", r.Offset))
				}
				return 0, "", nil
			}}
			var err error
			at, finished, err = walk.From(at)
			assert.True(t, err == nil || mode == "failing", err)
		}
		assert.Equal(t, want, got, mode)
		assert.EqualValues(t, 6, at.Files, mode)
		assert.InDelta(t, 4*40<<10+2*limit+8192, at.Bytes, 16<<10, mode)
	}
}

func TestWalkGoesOnPastFilesThatCannotBeRewritten(t *testing.T) {
	top, _ := tree(t)
	walk := Walk{Top: top, limit: limit, Enough: func() bool { return false }, Run: func(r zfs.Rewrite) (int, string, error) {
		if r.Length > 0 {
			return 1, "immutable", nil
		}
		return 0, "", nil
	}}
	at, finished, err := walk.From(Position{Path: "a/deleted/file"})
	require.NoError(t, err)
	assert.True(t, finished)
	assert.Equal(t, Position{Path: "z\xff", Bytes: at.Bytes, Files: 4, Skipped: 1, SkipCause: "immutable"}, at)
}
