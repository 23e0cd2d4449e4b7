package keys_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	. "github.com/zfs-operator/zfs-operator/controllers/agent/internal/agenttest"
	"github.com/zfs-operator/zfs-operator/internal/testutil/fakenode"
)

func TestEncryptedPoolComesBackOnlyWithItsKey(t *testing.T) {
	r := NewRig(t)
	pool := r.ZPool("tank", Mirror+", "+r.EncryptedBy("key"))
	r.Await(pool, Stalled.Because(v1alpha1.ReasonBadSecret))
	assert.Empty(t, r.Changes())
	s := r.KeySecret("key", "passphrase", firstKey+"\n")
	r.Await(pool, Available)
	assert.Equal(t, firstKey, r.KeyOf("POOL"))
	media := r.Dataset("media", "deep/media", Shared)
	r.Await(media, Available)
	want := v1alpha1.EncryptionStatus{Key: v1alpha1.KeyLoaded, Root: PoolName, Format: "passphrase", SecretName: s.Name}
	assert.Equal(t, want, pool.Status.Encryption)
	assert.Equal(t, want, media.Status.Encryption)
	assert.NotContains(t, fmt.Sprint(r.Calls(""), pool), "sesame")

	r.WhileStopped(func() {
		r.UnloadKeys()
		r.ByHand("zpool export POOL")
		r.LoseSecret(s)
	})
	assert.Contains(t, r.Await(pool, locked), "there is no Secret "+s.Name)
	assert.Equal(t, "ONLINE", pool.Status.Health)
	r.Await(media, lockedOut)
	assert.Empty(t, media.Status.NFS)
	assert.Equal(t, v1alpha1.KeyLocked, media.Status.Encryption.Key)
	s = r.KeySecret("key", "passphrase", secondKey)
	r.Until(pool, func(c *assert.CollectT) { assert.Contains(c, fmt.Sprint(pool.Status.Conditions), "does not fit") })
	assert.Empty(t, slices.Concat(r.Calls("zfs mount"), r.Calls("nfs serve")))

	r.ForgetCalls()
	r.SetPassphrase(s, firstKey)
	r.Await(pool, Available)
	r.Await(media, Available)
	calls := r.Calls("")
	assert.IsIncreasing(t, []int{
		-1, slices.Index(calls, "zfs load-key -L prompt "+PoolName), slices.Index(calls, "zfs mount "+PoolName),
		slices.Index(calls, "zfs mount "+PoolName+"/deep/media"), slices.Index(calls, "nfs serve "+media.Name),
	})
	assert.Len(t, r.Calls("zfs load-key"), 1)
}

func TestEncryptedPoolIsRotatedAndRekeyedByPlan(t *testing.T) {
	r := NewRig(t)
	old, next := r.KeySecret("old", "hex", hexKey), r.KeySecret("new", "passphrase", firstKey)
	pool := r.ZPool("tank", Mirror+", "+r.EncryptedBy("old"))
	media := r.ReadyDataset("media", Shared)
	r.Rotate(pool, "old", "new")
	r.Until(pool, func(c *assert.CollectT) { assert.Equal(c, next.Name, pool.Status.Encryption.SecretName) })
	assert.Equal(t, firstKey, r.KeyOf("POOL"))
	r.Patch(pool, "spec: {encryption: {previousSecretName: null}}")
	r.AwaitHeld(old, false)

	r.SetPassphrase(next, secondKey)
	assert.Contains(t, r.Await(pool, atRisk), "the next reboot will lock "+PoolName)
	r.Await(media, Available)
	require.NotNil(t, pool.Status.Plan)
	assert.Equal(t, firstKey, r.KeyOf("POOL"))
	r.Approve(pool, pool.Status.Plan.ID)
	r.Await(pool, Available)
	assert.Nil(t, pool.Status.Plan)
	assert.Equal(t, secondKey, r.KeyOf("POOL"))
	assert.Len(t, r.Calls("zfs change-key"), 2)
}

func TestTakeoverAndEncryption(t *testing.T) {
	takeOver := func(r *Rig, fields string) *v1alpha1.ZPool {
		read, err := r.Start().ZFS.ReadPool(r.T.Context(), PoolName)
		require.NoError(r.T, err)
		r.UnloadKeys()
		r.ByHand("zpool export POOL")
		return r.ZPool("tank", fmt.Sprintf("import: {guid: %q}, %s", read.GUID, fields))
	}
	t.Run("encrypted", func(t *testing.T) {
		r := NewRig(t)
		r.KeySecret("key", "passphrase", firstKey)
		r.ByHandWithKey(firstKey, "zpool create -O encryption=on -O keyformat=passphrase POOL "+fakenode.Mirror("D0", "D1"))
		pool := takeOver(r, "")
		assert.Contains(t, r.Await(pool, locked), "spec.encryption")
		r.Patch(pool, "spec: {"+r.EncryptedBy("key")+"}")
		r.Await(pool, Available)
		assert.True(t, r.OnDisk("").Mounted)
		assert.Empty(t, r.Calls("zfs change-key"))
	})
	t.Run("in clear", func(t *testing.T) {
		r := NewRig(t)
		r.ByHand("zpool create POOL " + fakenode.Mirror("D0", "D1"))
		pool := takeOver(r, r.EncryptedBy("key"))
		r.Await(pool, Stalled.Because(v1alpha1.ReasonCannotEncrypt))
		assert.Empty(t, r.OnDisk("").Owner())
		r.Patch(pool, "spec: {encryption: null}")
		r.Await(pool, Available)
	})
}
