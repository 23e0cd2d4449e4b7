package mounts_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/internal/zfs/mounts"
	"github.com/zfs-operator/zfs-operator/internal/testutil/fakenode"
)

const pool = fakenode.Pool

func withPool(t *testing.T, commands ...string) *fakenode.Host {
	h := fakenode.New(t)
	h.ByHand("zpool create POOL " + fakenode.Mirror("D0", "D1"))
	h.ByHand(commands...)
	return h
}

func TestAMountpointHasOneDataset(t *testing.T) {
	node := withPool(t, "zfs create POOL/used", "zfs create -o canmount=off POOL/never").Start()
	require.NoError(t, node.Catalog.Refresh(t.Context(), pool))
	var taken *mounts.Error
	_, err := node.Mounts.Reserve(pool+"/new", "/"+pool+"/used")
	require.ErrorAs(t, err, &taken)
	assert.True(t, taken.Taken)

	release, err := node.Mounts.Reserve(pool+"/first", "/"+pool+"/never")
	require.NoError(t, err)
	_, err = node.Mounts.Reserve(pool+"/second", "/"+pool+"/never")
	require.ErrorContains(t, err, "mountpoint of "+pool+"/first")
	release()
	_, err = node.Mounts.Reserve(pool+"/second", "/"+pool+"/never")
	assert.NoError(t, err)
}

func TestMountAllGoesFromOutsideInAndPastFailures(t *testing.T) {
	h := withPool(t,
		"zfs create -o mountpoint=/POOL/z/inner POOL/a", "zfs create -o mountpoint=/etc POOL/bad", "zfs create POOL/z",
		"zfs create -o canmount=noauto POOL/noauto", "zfs create -o mountpoint=legacy POOL/legacy",
		"zfs create -o keystatus=unavailable POOL/locked", "zfs unmount POOL/locked",
		"zfs unmount POOL/a", "zfs unmount POOL/bad", "zfs unmount POOL/z")
	require.ErrorContains(t, h.Start().Mounts.MountAll(t.Context(), pool), "system directory")
	assert.Equal(t, []string{"zfs mount " + pool + "/z", "zfs mount " + pool + "/a"}, h.Changes())
}

func TestEnsureMountsAncestorsFirst(t *testing.T) {
	h := withPool(t, "zfs create POOL/a", "zfs unmount POOL/a", "zfs unmount POOL")
	node := h.Start()
	d, err := node.Catalog.Get(t.Context(), pool+"/a")
	require.NoError(t, err)
	for range 2 {
		d, err = node.Mounts.Ensure(t.Context(), d)
		require.NoError(t, err)
		assert.True(t, d.Mounted)
	}
	assert.Equal(t, []string{"zfs mount " + pool, "zfs mount " + pool + "/a"}, h.Changes())
}
