package base_test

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
	"github.com/zfs-operator/zfs-operator/internal/testutil/fakenode"
	"github.com/zfs-operator/zfs-operator/internal/testutil/testenv"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

const deletes = "deletionPolicy: Delete, "

func TestDatasetAppliedAgainGetsItsDataBack(t *testing.T) {
	r := newRig(t)
	r.tank()
	for name, policy := range map[string]string{"retained": "", "deleted": deletes} {
		before := r.readyDataset(name, policy+shared)
		share := r.Shares()[before.Name]
		r.remove(before)
		assert.NotContains(t, r.Shares(), before.Name)
		assert.Equal(t, policy == deletes, r.onDisk(name) == nil)

		after := r.readyDataset(name, shared)
		assert.Equal(t, before.Status.GUID, after.Status.GUID)
		assert.Equal(t, share, r.Shares()[after.Name])
	}
}

func TestParentStaysWhileAChildIsBeingMade(t *testing.T) {
	r := newRig(t)
	r.tank()
	parent := r.readyDataset("parent", deletes)
	making, goOn := make(chan struct{}), make(chan struct{})
	r.Intercept(func(call string, run func() error) error {
		if strings.HasPrefix(call, "zfs create") {
			r.Intercept(nil)
			close(making)
			<-goOn
		}
		return run()
	})
	child := r.dataset("child", "parent/child", "")
	<-making
	r.delete(parent)
	assert.Never(t, func() bool { return len(r.Calls("zfs rename")) > 0 }, time.Second, 20*time.Millisecond)
	close(goOn)
	r.await(child, available)
	r.awaitSummary(parent, v1alpha1.ReasonHasChildren)
}

func TestExpiredTrashGoesOnlyOnceTheHoldIsOver(t *testing.T) {
	r := newRig(t)
	pool := r.tank()
	r.remove(r.readyDataset("media", deletes))
	r.reread()
	r.until(pool, func(c *assert.CollectT) { assert.Len(c, pool.Status.Trash.Items, 1) })
	item := pool.Status.Trash.Items[0]
	assert.Equal(t, "media", item.Path)

	r.ByHand("zfs set " + zfs.MarkExpires + "=2000-01-01T00:00:00Z " + item.Name)
	r.reread()
	r.until(pool, func(c *assert.CollectT) {
		require.Len(c, pool.Status.Trash.Items, 1)
		assert.Equal(c, 2000, pool.Status.Trash.Items[0].Expires.UTC().Year())
	})
	assert.NotNil(t, pool.Status.Trash.HeldUntil)
	assert.Empty(t, r.Calls("zfs destroy"))

	r.whileStopped(func() {
		record, err := r.node.PoolRecords.Get(pool.Name)
		require.NoError(t, err)
		record.TrashHold.Since = record.TrashHold.Since.Add(-25 * time.Hour)
		require.NoError(t, r.node.PoolRecords.Put(pool.Name, *record))
	})
	r.until(pool, func(c *assert.CollectT) { assert.Zero(c, pool.Status.Trash.Count) })
	assert.Equal(t, []string{"zfs destroy " + item.Name}, r.Changes())
}

func TestDeletionWaits(t *testing.T) {
	r := newRig(t)
	pool := r.tank()
	media := r.readyDataset("media", deletes+shared)
	r.pause(media, true)
	r.delete(media)
	r.await(media, verdict{waiting, v1alpha1.ReasonPaused})

	r.ByHand("zfs create POOL/media/child")
	r.pause(media, false)
	assert.Contains(t, r.await(media, verdict{stalled, v1alpha1.ReasonHasChildren}), "media/child")
	assert.Len(t, r.Shares(), 1)

	r.Fail("zfs unmount", fakenode.Refusal("cannot unmount: pool or dataset is busy"))
	r.ByHand("zfs destroy POOL/media/child")
	r.reread()
	r.await(media, verdict{stalled, v1alpha1.ReasonBusy})

	r.whileStopped(func() {
		r.pause(pool, true)
		r.ByHand("zpool export POOL")
	})
	r.await(media, verdict{waiting, v1alpha1.ReasonPoolNotReady})

	r.whileStopped(func() { r.ByHand("zpool create POOL " + fakenode.Mirror("D2", "D3")) })
	r.await(media, verdict{stalled, v1alpha1.ReasonPoolNotReady})

	r.patch(media, "spec: {deletionPolicy: Retain}")
	r.awaitGone(media)
	assert.Empty(t, r.Changes())
}

func TestDeletingTheCRDKeepsTheData(t *testing.T) {
	t.Parallel()
	env := testenv.Empty(t)
	_, err := envtest.InstallCRDs(env.Config, envtest.CRDInstallOptions{Paths: []string{testenv.Path(t, "config", "crd", "bases")}, MaxTime: time.Minute})
	require.NoError(t, err)
	r := newRigOn(t, env)
	r.tank()
	r.readyDataset("media", deletes)
	r.ForgetCalls()
	r.remove(&apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "datasets." + v1alpha1.GroupVersion.Group}})
	assert.Empty(t, r.Changes())
	assert.True(t, r.onDisk("media").Mounted)
}

func TestChildWaitsForAParentThatIsInTheTrash(t *testing.T) {
	r := newRig(t)
	r.tank()
	parent := r.readyDataset("media", deletes)
	guid := parent.Status.GUID
	r.delete(parent)
	r.awaitGone(parent)

	child := r.dataset("films", "media/films", "")
	assert.Contains(t, r.await(child, verdict{waiting, v1alpha1.ReasonParentNotReady}), "trash")
	assert.Equal(t, guid, r.readyDataset("media", "adopt: true").Status.GUID)
	r.await(child, available)
}
