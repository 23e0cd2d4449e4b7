package base_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/testutil/fakenode"
)

func TestEncryptedPoolComesBackOnlyWithItsKey(t *testing.T) {
	r := newRig(t)
	pool := r.zpool("tank", mirror+", "+r.encryptedBy("key"))
	r.await(pool, verdict{stalled, v1alpha1.ReasonBadSecret})
	assert.Empty(t, r.Changes())
	s := r.keySecret("key", "passphrase", firstKey+"\n")
	r.await(pool, available)
	assert.Equal(t, firstKey, r.KeyOf("POOL"))
	media := r.dataset("media", "deep/media", shared)
	r.await(media, available)
	want := v1alpha1.EncryptionStatus{Key: v1alpha1.KeyLoaded, Root: poolName, Format: "passphrase", SecretName: s.Name}
	assert.Equal(t, want, pool.Status.Encryption)
	assert.Equal(t, want, media.Status.Encryption)
	assert.NotContains(t, fmt.Sprint(r.Calls(""), pool), "sesame")

	r.whileStopped(func() {
		r.UnloadKeys()
		r.ByHand("zpool export POOL")
		r.loseSecret(s)
	})
	assert.Contains(t, r.await(pool, locked), "there is no Secret "+s.Name)
	assert.Equal(t, "ONLINE", pool.Status.Health)
	r.await(media, lockedOut)
	assert.Empty(t, media.Status.NFS)
	assert.Equal(t, v1alpha1.KeyLocked, media.Status.Encryption.Key)
	s = r.keySecret("key", "passphrase", secondKey)
	r.until(pool, func(c *assert.CollectT) { assert.Contains(c, fmt.Sprint(pool.Status.Conditions), "does not fit") })
	assert.Empty(t, slices.Concat(r.Calls("zfs mount"), r.Calls("nfs serve")))

	r.ForgetCalls()
	r.setPassphrase(s, firstKey)
	r.await(pool, available)
	r.await(media, available)
	calls := r.Calls("")
	assert.IsIncreasing(t, []int{
		-1, slices.Index(calls, "zfs load-key -L prompt "+poolName), slices.Index(calls, "zfs mount "+poolName),
		slices.Index(calls, "zfs mount "+poolName+"/deep/media"), slices.Index(calls, "nfs serve "+media.Name),
	})
	assert.Len(t, r.Calls("zfs load-key"), 1)
}

func TestEncryptedPoolIsRotatedAndRekeyedByPlan(t *testing.T) {
	r := newRig(t)
	old, next := r.keySecret("old", "hex", hexKey), r.keySecret("new", "passphrase", firstKey)
	pool := r.zpool("tank", mirror+", "+r.encryptedBy("old"))
	media := r.readyDataset("media", shared)
	r.rotate(pool, "old", "new")
	r.until(pool, func(c *assert.CollectT) { assert.Equal(c, next.Name, pool.Status.Encryption.SecretName) })
	assert.Equal(t, firstKey, r.KeyOf("POOL"))
	r.patch(pool, "spec: {encryption: {previousSecretName: null}}")
	r.awaitHeld(old, false)

	r.setPassphrase(next, secondKey)
	assert.Contains(t, r.await(pool, atRisk), "the next reboot will lock "+poolName)
	r.await(media, available)
	require.NotNil(t, pool.Status.Plan)
	assert.Equal(t, firstKey, r.KeyOf("POOL"))
	r.approve(pool, pool.Status.Plan.ID)
	r.await(pool, available)
	assert.Nil(t, pool.Status.Plan)
	assert.Equal(t, secondKey, r.KeyOf("POOL"))
	assert.Len(t, r.Calls("zfs change-key"), 2)
}

func TestTakeoverAndEncryption(t *testing.T) {
	takeOver := func(r *rig, fields string) *v1alpha1.ZPool {
		read, err := r.Start().ZFS.ReadPool(r.t.Context(), poolName)
		require.NoError(r.t, err)
		r.UnloadKeys()
		r.ByHand("zpool export POOL")
		return r.zpool("tank", fmt.Sprintf("import: {guid: %q}, %s", read.GUID, fields))
	}
	t.Run("encrypted", func(t *testing.T) {
		r := newRig(t)
		r.keySecret("key", "passphrase", firstKey)
		r.ByHandWithKey(firstKey, "zpool create -O encryption=on -O keyformat=passphrase POOL "+fakenode.Mirror("D0", "D1"))
		pool := takeOver(r, "")
		assert.Contains(t, r.await(pool, locked), "spec.encryption")
		r.patch(pool, "spec: {"+r.encryptedBy("key")+"}")
		r.await(pool, available)
		assert.True(t, r.onDisk("").Mounted)
		assert.Empty(t, r.Calls("zfs change-key"))
	})
	t.Run("in clear", func(t *testing.T) {
		r := newRig(t)
		r.ByHand("zpool create POOL " + fakenode.Mirror("D0", "D1"))
		pool := takeOver(r, r.encryptedBy("key"))
		r.await(pool, verdict{stalled, v1alpha1.ReasonCannotEncrypt})
		assert.Empty(t, r.onDisk("").Owner())
		r.patch(pool, "spec: {encryption: null}")
		r.await(pool, available)
	})
}
