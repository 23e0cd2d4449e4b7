package dataset_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	. "github.com/zfs-operator/zfs-operator/controllers/agent/internal/agenttest"
	"github.com/zfs-operator/zfs-operator/internal/testutil/fakenode"
	"github.com/zfs-operator/zfs-operator/internal/testutil/testenv"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

func TestDatasetAppliedAgainGetsItsDataBack(t *testing.T) {
	r := NewRig(t)
	r.Tank()
	for name, policy := range map[string]string{"retained": "", "deleted": Deletes} {
		before := r.ReadyDataset(name, policy+Shared)
		share := r.Shares()[before.Name]
		r.Remove(before)
		assert.NotContains(t, r.Shares(), before.Name)
		assert.Equal(t, policy == Deletes, r.OnDisk(name) == nil)

		after := r.ReadyDataset(name, Shared)
		assert.Equal(t, before.Status.GUID, after.Status.GUID)
		assert.Equal(t, share, r.Shares()[after.Name])
	}
}

func TestParentStaysWhileAChildIsBeingMade(t *testing.T) {
	r := NewRig(t)
	r.Tank()
	parent := r.ReadyDataset("parent", Deletes)
	making, goOn := make(chan struct{}), make(chan struct{})
	r.Intercept(func(call string, run func() error) error {
		if strings.HasPrefix(call, "zfs create") {
			r.Intercept(nil)
			close(making)
			<-goOn
		}
		return run()
	})
	child := r.Dataset("child", "parent/child", "")
	<-making
	r.Delete(parent)
	assert.Never(t, func() bool { return len(r.Calls("zfs rename")) > 0 }, time.Second, 20*time.Millisecond)
	close(goOn)
	r.Await(child, Available)
	r.AwaitSummary(parent, v1alpha1.ReasonHasChildren)
}

func TestRetainedClaimCountsAsAnOrphanBeforeItsDatasetIsGone(t *testing.T) {
	r := NewRig(t)
	pool := r.Tank()
	volume := r.ReadyDataset("volume", "claim: {namespace: shop, name: db, volumeName: pvc-1, protocol: local}, ")
	// The pool's own pass gets no further than its first command.
	goOn := make(chan struct{})
	defer close(goOn)
	r.Intercept(func(call string, run func() error) error {
		if strings.HasPrefix(call, "zpool") {
			<-goOn
		}
		return run()
	})
	r.Remove(volume)
	r.Until(pool, func(c *assert.CollectT) { assert.EqualValues(c, 1, pool.Status.OrphanedVolumes) })
}

func TestExpiredTrashGoesOnlyOnceTheHoldIsOver(t *testing.T) {
	r := NewRig(t)
	pool := r.Tank()
	r.Remove(r.ReadyDataset("media", Deletes))
	r.Reread()
	r.Until(pool, func(c *assert.CollectT) { assert.Len(c, pool.Status.Trash.Items, 1) })
	item := pool.Status.Trash.Items[0]
	assert.Equal(t, "media", item.Path)

	r.ByHand("zfs set " + zfs.MarkExpires + "=2000-01-01T00:00:00Z " + item.Name)
	r.Reread()
	r.Until(pool, func(c *assert.CollectT) {
		require.Len(c, pool.Status.Trash.Items, 1)
		assert.Equal(c, 2000, pool.Status.Trash.Items[0].Expires.UTC().Year())
	})
	assert.NotNil(t, pool.Status.Trash.HeldUntil)
	assert.Empty(t, r.Calls("zfs destroy"))

	r.WhileStopped(func() {
		record, err := r.Node.PoolRecords.Get(pool.Name)
		require.NoError(t, err)
		record.TrashHold.Since = record.TrashHold.Since.Add(-25 * time.Hour)
		require.NoError(t, r.Node.PoolRecords.Put(pool.Name, *record))
	})
	r.Until(pool, func(c *assert.CollectT) { assert.Zero(c, pool.Status.Trash.Count) })
	assert.Equal(t, []string{"zfs destroy " + item.Name}, r.Changes())
}

func TestDeletionWaits(t *testing.T) {
	r := NewRig(t)
	pool := r.Tank()
	media := r.ReadyDataset("media", Deletes+Shared)
	r.Pause(media, true)
	r.Delete(media)
	r.Await(media, Waiting.Because(v1alpha1.ReasonPaused))

	r.ByHand("zfs create POOL/media/child")
	r.Pause(media, false)
	assert.Contains(t, r.Await(media, Stalled.Because(v1alpha1.ReasonHasChildren)), "media/child")
	assert.Len(t, r.Shares(), 1)

	r.Fail("zfs unmount", fakenode.Refusal("cannot unmount: pool or dataset is busy"))
	r.ByHand("zfs destroy POOL/media/child")
	r.Reread()
	r.Await(media, Stalled.Because(v1alpha1.ReasonBusy))

	r.WhileStopped(func() {
		r.Pause(pool, true)
		r.ByHand("zpool export POOL")
	})
	r.Await(media, Waiting.Because(v1alpha1.ReasonPoolNotReady))

	r.WhileStopped(func() { r.ByHand("zpool create POOL " + fakenode.Mirror("D2", "D3")) })
	r.Await(media, Stalled.Because(v1alpha1.ReasonPoolNotReady))

	r.Patch(media, "spec: {deletionPolicy: Retain}")
	r.AwaitGone(media)
	assert.Empty(t, r.Changes())
}

func TestDeletingTheCRDKeepsTheData(t *testing.T) {
	t.Parallel()
	env := testenv.Empty(t)
	_, err := envtest.InstallCRDs(env.Config, envtest.CRDInstallOptions{Paths: []string{testenv.Path(t, "config", "crd", "bases")}, MaxTime: time.Minute})
	require.NoError(t, err)
	r := NewRigOn(t, env)
	r.Tank()
	r.ReadyDataset("media", Deletes)
	r.ForgetCalls()
	r.Remove(&apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "datasets." + v1alpha1.GroupVersion.Group}})
	assert.Empty(t, r.Changes())
	assert.True(t, r.OnDisk("media").Mounted)
}

func TestChildWaitsForAParentThatIsInTheTrash(t *testing.T) {
	r := NewRig(t)
	r.Tank()
	parent := r.ReadyDataset("media", Deletes)
	guid := parent.Status.GUID
	r.Delete(parent)
	r.AwaitGone(parent)

	child := r.Dataset("films", "media/films", "")
	assert.Contains(t, r.Await(child, Waiting.Because(v1alpha1.ReasonParentNotReady)), "trash")
	assert.Equal(t, guid, r.ReadyDataset("media", "adopt: true").Status.GUID)
	r.Await(child, Available)
}

func TestChildWaitsUntilItsUndeletedParentCanBeMounted(t *testing.T) {
	r := NewRig(t)
	r.Tank()
	r.Remove(r.ReadyDataset("parent", Deletes))
	r.Fail("zfs set canmount=on", assert.AnError)
	parent := r.Dataset("parent", "parent", Deletes)
	r.Await(parent, Unknown.Because(v1alpha1.ReasonFailed))
	child := r.Dataset("child", "parent/child", "")
	r.Await(child, Waiting.Because(v1alpha1.ReasonParentNotReady))

	r.Intercept(nil)
	r.Poke(parent)
	r.Await(child, Available)
	assert.True(t, r.OnDisk("parent").Mounted)
}
