package pool_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/internal/zfs"
	"github.com/zfs-operator/zfs-operator/internal/zfs/mounts"
)

func TestNothingIsMountedInsideALockedFilesystem(t *testing.T) {
	h := withPool(t, "zfs create -o mountpoint=/POOL/safe/guest POOL/guest", "zfs unmount POOL/guest", "zfs create POOL/safer", "zfs unmount POOL/safer")
	h.ByHandWithKey("open sesame", "zfs create -o encryption=on -o keyformat=passphrase POOL/safe")
	h.ByHand("zfs create POOL/safe/child")
	h.UnloadKeys()
	pools := h.Start().Pools
	p := pools.Of(poolName)

	require.NoError(t, pools.MountAll(t.Context(), poolName))
	guest, err := p.Get(t.Context(), poolName+"/guest")
	require.NoError(t, err)
	var locked *mounts.LockedError
	_, err = p.Mount(t.Context(), guest)
	require.ErrorAs(t, err, &locked)
	assert.Equal(t, poolName+"/safe", locked.Root)
	assert.Equal(t, []string{"zfs mount " + poolName + "/safer"}, h.Changes())
	root, err := p.Get(t.Context(), poolName+"/safe")
	require.NoError(t, err)
	_, err = p.ReserveMountpoint(t.Context(), poolName+"/new", zfs.Properties{"mountpoint": "/" + poolName + "/safe/new"})
	require.ErrorAs(t, err, &locked)

	// What was unmounted for another reason stays so.
	h.ByHand("zfs unmount POOL/safer")
	h.ForgetCalls()
	key, err := zfs.ParsePassphrase("open sesame")
	require.NoError(t, err)
	_, fits, err := p.LoadKey(t.Context(), root, key)
	require.NoError(t, err)
	assert.True(t, fits)
	assert.Equal(t, []string{
		"zfs load-key -L prompt " + poolName + "/safe", "zfs mount " + poolName + "/safe", "zfs mount " + poolName + "/safe/child", "zfs mount " + poolName + "/guest",
	}, h.Changes())
}
