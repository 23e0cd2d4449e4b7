package mounts_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/internal/zfs/mounts"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

func TestNothingIsMountedInsideALockedFilesystem(t *testing.T) {
	h := withPool(t, "zfs create -o mountpoint=/POOL/safe/guest POOL/guest", "zfs unmount POOL/guest", "zfs create POOL/safer", "zfs unmount POOL/safer")
	h.ByHandWithKey("open sesame", "zfs create -o encryption=on -o keyformat=passphrase POOL/safe")
	h.ByHand("zfs create POOL/safe/child")
	h.UnloadKeys()
	node := h.Start()

	require.NoError(t, node.Mounts.MountAll(t.Context(), pool))
	guest, err := node.Catalog.Get(t.Context(), pool+"/guest")
	require.NoError(t, err)
	var locked *mounts.LockedError
	_, err = node.Mounts.Ensure(t.Context(), guest)
	require.ErrorAs(t, err, &locked)
	assert.Equal(t, pool+"/safe", locked.Root)
	assert.Equal(t, []string{"zfs mount " + pool + "/safer"}, h.Changes())
	root, err := node.Catalog.Get(t.Context(), pool+"/safe")
	require.NoError(t, err)
	_, err = node.Mounts.Reserve(pool+"/new", "/"+pool+"/safe/new")
	require.ErrorAs(t, err, &locked)

	// What was unmounted for another reason stays so.
	h.ByHand("zfs unmount POOL/safer")
	h.ForgetCalls()
	key, err := zfs.ParsePassphrase("open sesame")
	require.NoError(t, err)
	fits, err := node.Unlock(t.Context(), root, key)
	require.NoError(t, err)
	assert.True(t, fits)
	assert.Equal(t, []string{
		"zfs load-key -L prompt " + pool + "/safe", "zfs mount " + pool + "/safe", "zfs mount " + pool + "/safe/child", "zfs mount " + pool + "/guest",
	}, h.Changes())
}
