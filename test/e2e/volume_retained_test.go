//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

// retainedClaim makes a claim whose volume outlives it, and returns it with its Dataset.
func retainedClaim(t *testing.T, class Class) (Claim, Dataset) {
	t.Helper()
	class.Fields = "reclaimPolicy: Retain"
	c := Create(t, class)[0].Claim()
	return c, bindRetained(t, c)
}

// bindRetained makes a claim of a retaining class, and returns its Dataset. Its PersistentVolume goes after the test.
func bindRetained(t *testing.T, c Claim) Dataset {
	t.Helper()
	d, volume := Create(t, c)[0].Dataset(t), c.VolumeName(t)
	d.RemoveLater(t)
	t.Cleanup(func() {
		DeleteAll(t, c)
		Kubectl(t, "delete", "persistentvolume", volume, "--ignore-not-found")
	})
	return d
}

// deleteWithVolume deletes a retained claim and its PersistentVolume, which leaves the data without an owner.
func deleteWithVolume(t *testing.T, c Claim) {
	t.Helper()
	volume := c.VolumeName(t)
	DeleteAll(t, c)
	Kubectl(t, "delete", "persistentvolume", volume)
}

func TestVolumeFollowsItsClaim(t *testing.T) {
	t.Parallel()
	NeedCSI(t)
	first, d := retainedClaim(t, SharedPool(t).Class(v1alpha1.NFS).With(`rebind: "true"`))
	volume := first.VolumeName(t)
	DeleteAll(t, first)

	Kubectl(t, "patch", "persistentvolume", volume, "--type=merge", "--patch", `{"spec": {"claimRef": null}}`)
	second := Create(t, first.Like("volumeName: "+volume))[0]
	d.AwaitProperty(t, "zfs-operator.io:claim", Tenant+"/"+second.Name)
}

func TestVolumeOfASnapshotIsNotRebound(t *testing.T) {
	t.Parallel()
	NeedCSI(t)
	first, d := retainedClaim(t, SharedPool(t).Class(v1alpha1.NFS).With(`rebind: "true"`))
	Server.Sh(t, "echo early >%s/file", d.Dir())
	saved := TakeSnapshots(t, first)[0]
	Server.Sh(t, "echo late >%s/file", d.Dir())
	deleteWithVolume(t, first)

	restored := saved.Restore()
	restored.Name = first.Name
	assert.Equal(t, "early", Server.Sh(t, "cat %s/file", bindRetained(t, restored).Dir()))
}

func TestVolumeWithoutAnOwnerKeepsItsClaimWaiting(t *testing.T) {
	t.Parallel()
	NeedCSI(t)
	c, earlier := retainedClaim(t, SharedPool(t).Class(v1alpha1.NFS))
	sum := earlier.File().Write(t)
	deleteWithVolume(t, c)

	const startEmpty = "zfs-operator.io/new-volume=true"
	ApplyAll(t, c)
	AwaitWarning(t, c.Name, "kubectl zfs recover "+Tenant+"/"+c.Name, startEmpty)
	var waiting corev1.PersistentVolumeClaim
	require.NoError(t, Fetch(c.Name, &waiting))
	assert.Equal(t, corev1.ClaimPending, waiting.Status.Phase)

	Kubectl(t, "annotate", "--namespace", Tenant, c.String(), startEmpty)
	assert.Empty(t, Server.Sh(t, "ls -A %s", bindRetained(t, c).Dir()))
	assert.Equal(t, sum, earlier.File().Read(t))
}
