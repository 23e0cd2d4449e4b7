package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestStoreKeepsRecordsApart(t *testing.T) {
	s := Store[string]{Dir: filepath.Join(t.TempDir(), "new")}
	none, err := s.List()
	require.NoError(t, err)
	assert.Empty(t, none)

	long := strings.Repeat("n", 252)
	keys := []string{"a", long + "1", long + "2"}
	for _, key := range keys {
		require.NoError(t, s.Put(key, key))
	}
	all, err := s.List()
	require.NoError(t, err)
	assert.ElementsMatch(t, keys, all)

	for _, key := range keys {
		got, err := s.Get(key)
		require.NoError(t, err)
		assert.Equal(t, &key, got)
		require.NoError(t, s.Delete(key))
		require.NoError(t, s.Delete(key))
		got, err = s.Get(key)
		require.NoError(t, err)
		assert.Nil(t, got)
	}
}

func TestDamagedRecordIsNotAbsentAndHidesNoOther(t *testing.T) {
	s := Store[string]{Dir: t.TempDir()}
	require.NoError(t, s.Put("good", "kept"))
	for _, name := range []string{"bad.json", ".good.json123"} {
		require.NoError(t, os.WriteFile(filepath.Join(s.Dir, name), []byte(`"cut`), 0o600))
	}
	_, err := s.Get("bad")
	require.ErrorContains(t, err, "bad.json is damaged")
	all, err := s.List()
	require.ErrorContains(t, err, "bad.json is damaged")
	assert.NotContains(t, err.Error(), "good")
	assert.Equal(t, []string{"kept"}, all)
}

func TestFilesArePrivateAndReplacedOnlyWhenTheyDiffer(t *testing.T) {
	s := Store[string]{Dir: t.TempDir()}
	target, source := s.path("record"), filepath.Join(s.Dir, "source")
	for name, write := range map[string]func(string) error{
		"Put": func(text string) error { return s.Put("record", text) },
		"CopyFile": func(text string) error {
			require.NoError(t, os.WriteFile(source, []byte(text), 0o644))
			return CopyFile(source, target, 0o600)
		},
	} {
		after := func(text string) os.FileInfo {
			require.NoError(t, write(text))
			info, err := os.Stat(target)
			require.NoError(t, err)
			return info
		}
		first := after("one")
		assert.Equal(t, os.FileMode(0o600), first.Mode(), name)
		assert.True(t, os.SameFile(first, after("one")), name)
		assert.False(t, os.SameFile(first, after("two")), name)
	}
}

func TestOnlyDamageIsPassedOver(t *testing.T) {
	damaged := fmt.Errorf("a.json is %w", ErrDamaged)
	require.NoError(t, IgnoreDamaged(errors.Join(damaged, damaged)))
	require.ErrorIs(t, IgnoreDamaged(errors.Join(damaged, fs.ErrPermission)), fs.ErrPermission)
}
