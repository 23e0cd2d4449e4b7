package zfs_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

func TestDatasetIOGivesANameToTheLaterKstat(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "tank"), 0o755))
	objset := func(id string, created int, name string, writes int) {
		text := fmt.Sprintf("36 1 0x01 7 2160 %d 99999\n%-31s type data\n%-31s 7    %s\n%-31s 4    %d\nnwritten 4 20\nreads 4 30\nnread 4 40\n",
			created, "name", "dataset_name", name, "writes", writes)
		require.NoError(t, os.WriteFile(filepath.Join(dir, "tank", "objset-"+id), []byte(text), 0o644))
	}
	objset("0x1", 200, "tank/vol", 1)
	objset("0x2", 100, "tank/vol", 2)
	objset("0x3", 100, "tank/two  spaces", 3)
	// It is gone between the listing and the read.
	require.NoError(t, os.Symlink("gone", filepath.Join(dir, "tank", "objset-0x4")))

	counts, err := zfs.New(nil, dir).DatasetIO("tank")
	require.NoError(t, err)
	assert.Equal(t, map[string]zfs.DatasetIO{
		"tank/vol":         {Writes: 1, WrittenBytes: 20, Reads: 30, ReadBytes: 40},
		"tank/two  spaces": {Writes: 3, WrittenBytes: 20, Reads: 30, ReadBytes: 40},
	}, counts)
}
