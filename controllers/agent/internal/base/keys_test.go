package base_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/testutil/fakenode"
	"github.com/zfs-operator/zfs-operator/internal/testutil/testenv"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

const firstKey, secondKey, thirdKey = "first sesame", "second sesame", "third sesame"

var (
	hexKey = strings.Repeat("5e", 32)
	locked = verdict{stalled, v1alpha1.ReasonKeyNotLoaded}
	// lockedOut is what shares another object's key.
	lockedOut = verdict{waiting, v1alpha1.ReasonKeyNotLoaded}
	atRisk    = verdict{readyStalled, v1alpha1.ReasonKeyAtRisk}
)

// keySecret creates a Secret whose name starts with the node's.
func (r *rig) keySecret(name, entry, key string) *corev1.Secret {
	r.t.Helper()
	s := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: r.nodeName + "-" + name}, StringData: map[string]string{entry: key}}
	require.NoError(r.t, r.env.Client.Create(r.t.Context(), s))
	return s
}

func (r *rig) setPassphrase(s *corev1.Secret, key string) {
	r.patch(s, fmt.Sprintf("stringData: {passphrase: %q}", key))
}

// loseSecret deletes it past the finalizer.
func (r *rig) loseSecret(s *corev1.Secret) {
	r.delete(s)
	r.patch(s, "metadata: {finalizers: null}")
	r.awaitGone(s)
}

func (r *rig) encryptedBy(secret string) string {
	return fmt.Sprintf("encryption: {secretName: %s-%s}", r.nodeName, secret)
}

func (r *rig) rotate(obj client.Object, from, to string) {
	r.patch(obj, fmt.Sprintf("spec: {encryption: {secretName: %s-%s, previousSecretName: %[1]s-%[3]s}}", r.nodeName, to, from))
}

func (r *rig) awaitHeld(s *corev1.Secret, held bool) {
	r.t.Helper()
	r.until(s, func(c *assert.CollectT) { assert.Equal(c, held, slices.Contains(s.Finalizers, v1alpha1.KeyFinalizer)) })
}

// awaitNeeded returns once exactly one pool has noted on the Secret that its data needs it.
func (r *rig) awaitNeeded(s *corev1.Secret) {
	r.t.Helper()
	r.until(s, func(c *assert.CollectT) { assert.Len(c, s.Annotations, 1) })
}

// awaitPasses returns once a pass over the shared Dataset has begun and ended.
func (r *rig) awaitPasses(d *v1alpha1.Dataset) {
	before := len(r.Calls("nfs serve " + d.Name))
	testenv.Eventually(r.t, func(c *assert.CollectT) {
		r.poke(d)
		assert.GreaterOrEqual(c, len(r.Calls("nfs serve "+d.Name)), before+3)
	})
}

func TestEncryptedDatasetWaitsForAGoodSecretAndChecksItOnce(t *testing.T) {
	r := newRig(t)
	r.tank()
	d := r.dataset("safe", "deep/safe", r.encryptedBy("key")+", "+shared)
	bad := verdict{stalled, v1alpha1.ReasonBadSecret}
	assert.Contains(t, r.await(d, bad), "there is no Secret "+r.nodeName+"-key")
	s := r.keySecret("key", "password", firstKey)
	for _, step := range [][2]string{
		{"{}", "no entry named passphrase or hex"},
		{"{passphrase: sesame}", "8 to 512 bytes"},
		{"{hex: " + hexKey + "}", "both passphrase and hex"},
	} {
		r.patch(s, "stringData: "+step[0])
		r.until(d, func(c *assert.CollectT) { assert.Contains(c, fmt.Sprint(d.Status.Conditions), step[1]) })
	}
	assert.Empty(t, r.Calls("zfs create"))

	r.patch(s, fmt.Sprintf("{data: {hex: null}, stringData: {passphrase: %q}}", firstKey+"\n"))
	r.await(d, available)
	assert.Equal(t, firstKey, r.KeyOf("POOL/deep/safe"))
	assert.Equal(t, v1alpha1.EncryptionStatus{Key: v1alpha1.KeyLoaded, Root: poolName + "/deep/safe", Format: "passphrase", SecretName: s.Name}, d.Status.Encryption)
	assert.NotContains(t, fmt.Sprint(r.Calls(""), d), "sesame")

	r.awaitHeld(s, true)
	settled := d.Status
	r.whileStopped(func() {})
	r.awaitPasses(d)
	r.patch(s, "metadata: {labels: {touched: 'yes'}}")
	r.reread()
	r.awaitPasses(d)
	assert.Len(t, r.Calls("zfs load-key"), 1)
	assert.Empty(t, r.Changes())
	assert.Equal(t, settled, d.Status)
}

func TestLockedDatasetServesNothingUntilItsKeyFits(t *testing.T) {
	r := newRig(t)
	r.tank()
	s := r.keySecret("key", "passphrase", firstKey)
	r.keySecret("inner", "hex", hexKey)
	safe := r.readyDataset("safe", r.encryptedBy("key")+", "+shared)
	lun, inner := r.dataset("lun", "safe/lun", "volume: {size: 1Mi}"), r.dataset("inner", "safe/inner", r.encryptedBy("inner")+", "+shared)
	export := r.export("export", "lun", "initiators: ["+initiator+"]")
	r.await(export, available)
	r.await(inner, available)
	r.ByHand("zfs create POOL/safe/foreign")

	r.whileStopped(func() {
		r.UnloadKeys()
		r.loseSecret(s)
	})
	late := r.dataset("late", "safe/below/late", "")
	assert.Contains(t, r.await(safe, locked), "there is no Secret "+s.Name)
	for _, d := range []*v1alpha1.Dataset{lun, inner, late} {
		assert.Contains(t, r.await(d, lockedOut), poolName+"/safe")
		assert.Empty(t, d.Status.Mountpoint+d.Status.Device+strings.Join(d.Status.NFS, ""))
	}
	r.await(export, verdict{waiting, v1alpha1.ReasonDatasetNotReady})

	s = r.keySecret("key", "passphrase", secondKey)
	r.until(safe, func(c *assert.CollectT) { assert.Contains(c, fmt.Sprint(safe.Status.Conditions), "does not fit") })
	assert.Equal(t, v1alpha1.KeyLocked, safe.Status.Encryption.Key)
	assert.Nil(t, safe.Status.Plan)
	assert.Empty(t, slices.Concat(r.Calls("zfs mount"), r.Calls("zfs create"), r.Calls("nfs serve"), r.Calls("iscsi serve")))

	r.ForgetCalls()
	r.setPassphrase(s, firstKey)
	for _, obj := range []v1alpha1.Object{safe, lun, inner, late, export} {
		r.await(obj, available)
	}
	calls := r.Calls("")
	load, mount := slices.Index(calls, "zfs load-key -L prompt "+poolName+"/safe"), slices.Index(calls, "zfs mount "+poolName+"/safe")
	assert.IsIncreasing(t, []int{-1, load, mount, slices.Index(calls, "nfs serve "+safe.Name)})
	assert.Greater(t, slices.Index(calls, "zfs mount "+poolName+"/safe/inner"), mount)
	assert.True(t, r.onDisk("safe/foreign").Mounted)
	assert.Equal(t, poolName+"/safe", late.Status.Encryption.Root)
}

func TestRotationSurvivesACrashAtEachCommand(t *testing.T) {
	for _, command := range []string{"zfs change-key", "zfs set " + zfs.MarkKeySecret} {
		for _, took := range []bool{false, true} {
			t.Run(fmt.Sprint(command, " took effect ", took), func(t *testing.T) {
				r := newRig(t)
				r.tank()
				old, next := r.keySecret("old", "passphrase", firstKey), r.keySecret("new", "hex", hexKey)
				d := r.readyDataset("safe", r.encryptedBy("old"))
				var crashed atomic.Bool
				r.Intercept(func(call string, run func() error) error {
					switch {
					case crashed.Load():
						return errors.New("killed")
					case !strings.HasPrefix(call, command):
						return run()
					case took:
						assert.NoError(t, run())
					}
					crashed.Store(true)
					return errors.New("killed")
				})
				r.rotate(d, "old", "new")
				testenv.Eventually(t, func(c *assert.CollectT) { assert.True(c, crashed.Load()) })
				r.whileStopped(func() {
					r.Intercept(nil)
					r.UnloadKeys()
				})
				r.until(d, func(c *assert.CollectT) { assert.Equal(c, next.Name, d.Status.Encryption.SecretName) })
				r.await(d, available)
				assert.Equal(t, hexKey, r.KeyOf("POOL/safe"))
				assert.Equal(t, "hex", d.Status.Encryption.Format)
				assert.True(t, r.onDisk("safe").Mounted)

				r.awaitHeld(old, true)
				r.patch(d, "spec: {encryption: {previousSecretName: null}}")
				r.awaitHeld(old, false)
				r.awaitHeld(next, true)
			})
		}
	}
}

func TestRotationWaitsForTheNewSecret(t *testing.T) {
	r := newRig(t)
	r.tank()
	r.keySecret("old", "passphrase", firstKey)
	d := r.readyDataset("safe", r.encryptedBy("old")+", "+shared)
	r.rotate(d, "old", "new")
	r.await(d, verdict{readyStalled, v1alpha1.ReasonBadSecret})
	r.pause(d, true)
	r.awaitSummary(d, v1alpha1.ReasonPaused)
	next := r.keySecret("new", "passphrase", secondKey)
	r.awaitHeld(next, true)
	assert.Equal(t, firstKey, r.KeyOf("POOL/safe"))

	r.pause(d, false)
	r.until(d, func(c *assert.CollectT) { assert.Equal(c, next.Name, d.Status.Encryption.SecretName) })
	assert.Equal(t, secondKey, r.KeyOf("POOL/safe"))

	// With the rotation still in the spec.
	r.setPassphrase(next, thirdKey)
	r.await(d, atRisk)
	assert.Equal(t, secondKey, r.KeyOf("POOL/safe"))
}

func TestEditedSecretRekeysOnlyByItsOwnApproval(t *testing.T) {
	r := newRig(t)
	r.tank()
	s := r.keySecret("key", "passphrase", firstKey)
	d := r.readyDataset("safe", r.encryptedBy("key")+", "+shared)
	r.awaitNeeded(s)
	r.setPassphrase(s, secondKey)
	assert.Contains(t, r.await(d, atRisk), "the next reboot will lock "+poolName+"/safe")
	assert.Equal(t, v1alpha1.KeyAtRisk, d.Status.Encryption.Key)
	assert.NotEmpty(t, d.Status.NFS)
	require.NotNil(t, d.Status.Plan)
	stale := d.Status.Plan.ID

	r.whileStopped(func() {
		r.setPassphrase(s, thirdKey)
		r.approve(d, stale)
	})
	r.until(d, func(c *assert.CollectT) { assert.NotContains(c, []string{stale, ""}, d.Status.Plan.ID) })
	r.awaitPasses(d)
	assert.Equal(t, firstKey, r.KeyOf("POOL/safe"))
	assert.Len(t, r.Calls("zfs load-key"), 1, "a key that does not fit is not tried again")

	commands := d.Status.Plan.Steps[0].Commands
	r.approve(d, d.Status.Plan.ID)
	r.await(d, available)
	assert.Nil(t, d.Status.Plan)
	assert.Equal(t, thirdKey, r.KeyOf("POOL/safe"))

	// The approval is still there.
	r.setPassphrase(s, secondKey)
	r.await(d, atRisk)
	r.awaitPasses(d)
	assert.Equal(t, commands, r.Calls("zfs change-key"))
	r.setPassphrase(s, thirdKey)
	r.await(d, available)
	assert.Nil(t, d.Status.Plan)
}

func TestSecretIsHeldUntilItsLastUserHasGone(t *testing.T) {
	r := newRig(t)
	other := newRigOn(t, r.env)
	pool := r.tank()
	other.tank()
	s := r.keySecret("key", "passphrase", firstKey)
	here, there := r.readyDataset("safe", r.encryptedBy("key")), other.readyDataset("safe", r.encryptedBy("key"))

	// The Secret that fits is kept through a slip in the spec.
	other.patch(there, "spec: {encryption: {secretName: typo}}")
	assert.Contains(t, other.await(there, atRisk), s.Name+", which fitted last")
	r.delete(s)
	assert.Contains(t, r.await(here, atRisk), "was deleted")
	r.remove(here)
	spare := r.keySecret("spare", "passphrase", firstKey)
	r.patch(spare, "metadata: {finalizers: ["+v1alpha1.KeyFinalizer+"]}")
	r.awaitHeld(spare, false)
	r.awaitHeld(s, true)

	assert.Contains(t, r.await(r.dataset("new", "new", r.encryptedBy("key")), verdict{stalled, v1alpha1.ReasonBadSecret}), "is being deleted")
	r.remove(&v1alpha1.Dataset{ObjectMeta: metav1.ObjectMeta{Name: r.nodeName + "-new"}})
	other.patch(there, "spec: {"+r.encryptedBy("spare")+"}")
	other.await(there, available)
	// The retained data is its last user.
	r.awaitNeeded(s)
	r.awaitHeld(s, true)
	r.whileStopped(func() { r.ByHand("zfs destroy POOL/safe") })
	r.poke(pool)
	r.awaitGone(s)
	assert.Empty(t, other.Calls("zfs change-key"))
}

func TestDatasetThatOutlivesItsRootsObjectIsStillUnlocked(t *testing.T) {
	r := newRig(t)
	r.tank()
	s := r.keySecret("key", "passphrase", firstKey)
	safe := r.readyDataset("safe", r.encryptedBy("key"))
	child := r.dataset("child", "safe/child", shared)
	r.await(child, available)
	r.remove(safe)

	r.whileStopped(r.UnloadKeys)
	r.awaitPasses(child)
	assert.True(t, r.onDisk("safe/child").Mounted)
	r.awaitHeld(s, true)
	r.setPassphrase(s, secondKey)
	r.await(child, atRisk)
	assert.Nil(t, child.Status.Plan)
	r.remove(child)
	r.until(s, func(c *assert.CollectT) { assert.True(c, r.onDisk("safe").Locked) })
	r.awaitHeld(s, true)
}

func TestUndeleteOfLockedTrash(t *testing.T) {
	r := newRig(t)
	r.tank()
	s := r.keySecret("key", "hex", hexKey)
	spec := r.encryptedBy("key") + ", deletionPolicy: Delete"
	d := r.readyDataset("safe", spec)
	guid := d.Status.GUID
	r.remove(d)
	r.awaitNeeded(s)
	r.whileStopped(r.UnloadKeys)
	assert.Equal(t, guid, r.readyDataset("safe", spec).Status.GUID)
	assert.True(t, r.onDisk("safe").Mounted)
}

// Below a parent in clear the children are copied, which takes real ZFS.
func TestParentAppliedAfterItsChildGetsAKeyOfItsOwn(t *testing.T) {
	r := newRig(t)
	r.tank()
	r.keySecret("outer", "passphrase", firstKey)
	r.keySecret("key", "hex", hexKey)
	r.readyDataset("outer", r.encryptedBy("outer"))
	child := r.dataset("child", "outer/vault/child", "")
	r.await(child, available)
	r.await(r.dataset("vault", "outer/vault", r.encryptedBy("key")), available)
	assert.Equal(t, poolName+"/outer/vault", r.onDisk("outer/vault/child").EncryptionRoot)
	r.await(child, available)
}

func TestAdoptionAndEncryption(t *testing.T) {
	r := newRig(t)
	r.tank()
	r.keySecret("key", "hex", hexKey)
	r.whileStopped(func() {
		r.ByHandWithKey(strings.Repeat("\x5e", 32), "zfs create -o encryption=on -o keyformat=raw POOL/raw")
		r.ByHandWithKey(firstKey, "zfs create -o encryption=on -o keyformat=passphrase POOL/manual")
		r.ByHand("zfs create POOL/clear", "zfs create POOL/raw/child")
		r.UnloadKeys()
	})
	cannot := verdict{stalled, v1alpha1.ReasonCannotEncrypt}
	adopt := "adopt: true, " + r.encryptedBy("key")
	assert.Contains(t, r.await(r.dataset("clear", "clear", adopt), cannot), "is not encrypted")
	assert.Empty(t, r.onDisk("clear").Owner())
	r.await(r.dataset("below", "clear/below", ""), verdict{waiting, v1alpha1.ReasonParentNotReady})
	assert.Contains(t, r.await(r.dataset("child", "raw/child", adopt), cannot), "shares the key of "+poolName+"/raw")

	raw := r.dataset("raw", "raw", "adopt: true")
	r.await(raw, locked)
	r.patch(raw, "spec: {"+adopt+"}")
	r.await(raw, available)
	assert.Equal(t, "raw", raw.Status.Encryption.Format)

	manual := r.dataset("manual", "manual", "adopt: true")
	r.await(manual, locked)
	r.ByHandWithKey(firstKey, "zfs load-key POOL/manual")
	r.poke(manual)
	r.await(manual, available)
	assert.Equal(t, v1alpha1.KeyUnmanaged, manual.Status.Encryption.Key)

	plain := r.readyDataset("plain", "")
	r.patch(plain, "spec: {"+adopt+"}")
	r.await(plain, verdict{readyStalled, v1alpha1.ReasonCannotEncrypt})
	assert.Empty(t, r.Calls("zfs change-key"))
}

func TestApprovedRekeyResumesAfterAFailure(t *testing.T) {
	r := newRig(t)
	r.tank()
	s := r.keySecret("key", "passphrase", firstKey)
	d := r.readyDataset("safe", r.encryptedBy("key"))
	r.awaitNeeded(s)
	r.setPassphrase(s, secondKey)
	r.await(d, atRisk)
	r.Fail("zfs change-key", fakenode.Refusal("Key change error: pool is read-only"))
	r.approve(d, d.Status.Plan.ID)
	assert.Contains(t, r.await(d, verdict{readyStalled, v1alpha1.ReasonFailed}), "read-only")
	assert.Equal(t, v1alpha1.KeyAtRisk, d.Status.Encryption.Key)

	r.whileStopped(func() { r.Intercept(nil) })
	r.await(d, available)
	assert.Equal(t, secondKey, r.KeyOf("POOL/safe"))
}
