//go:build e2e

package e2e

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

func TestKeyOfADeletedDatasetIsUnloaded(t *testing.T) {
	t.Parallel()
	d := SharedPool(t).ReadyDataset(t, "unloaded", NewHexKey(t).Field())
	d.Delete(t)
	d.AwaitProperty(t, "keystatus", "unavailable")
}

func TestKeyOfADatasetIsNotReleased(t *testing.T) {
	t.Parallel()
	key := NewHexKey(t)
	SharedPool(t).ReadyDataset(t, "keyed", key.Field())
	key.AwaitHeld(t, true)
	_, err := TryPlugin(t, "", "release-key", key.Name, "--yes")
	require.ErrorContains(t, err, "delete that object first")
}

func TestKeyOfACopyOutlivesItsSource(t *testing.T) {
	t.Parallel()
	NeedClient(t)
	key := NewHexKey(t)
	d := SharedPool(t).ReadyDataset(t, "copied", key.Field())
	r := ReadyBackupPool(t).Replicate(t, d)
	r.Delete(t)
	d.Delete(t)
	Server.Sh(t, "%s", UntilIdle("zfs destroy -r "+d.ZFSName()))
	Kubectl(t, "delete", "secret", key.Name, "--namespace", Namespace, "--wait=false")
	Eventually(t, "the source's pool to let go of the Secret", func() error {
		held, err := TryKubectl("", "get", "secret", key.Name, "--namespace", Namespace, "--output=jsonpath={.metadata.annotations}")
		if strings.Contains(held, d.ZFSName()) {
			return errors.New(held)
		}
		return err
	})
	key.AwaitHeld(t, true)
	Client.Sh(t, "printf %%s %s | zfs load-key -n %s", key.Text, r.CopyOf(d))
	Plugin(t, "release-key", key.Name, "--yes")
}

func TestKeyOutlivesAPrune(t *testing.T) {
	t.Parallel()
	p := SharedPool(t)
	retainedKey, trashedKey := NewHexKey(t), NewHexKey(t)
	retained, trashed := p.ReadyDataset(t, "retained", retainedKey.Field()), p.ReadyDataset(t, "trashed", trashedKey.Field()+", deletionPolicy: Delete")
	child := retained.Child(t, "child")
	child.Apply(t, "")
	child.Ready(t)
	sum := retained.File().Write(t)

	Kubectl(t, "delete", "secret", "--namespace", Namespace, "--wait=false", retainedKey.Name, trashedKey.Name)
	retained.Delete(t)
	trashed.Delete(t)
	item := trashed.Trashed(t)
	trashedKey.AwaitHeld(t, true)
	Server.Await(t, "unavailable", "zfs get -H -o value keystatus %s", item.Name)
	assert.Equal(t, "available", retained.Property(t, "keystatus"), "its child still has a Dataset")
	child.Delete(t)
	retained.AwaitProperty(t, "keystatus", "unavailable")
	retainedKey.AwaitHeld(t, true)
	trashedKey.AwaitHeld(t, true)

	retained.Apply(t, "%s", retainedKey.Field())
	retained.StalledButReady(t, v1alpha1.ReasonKeyAtRisk)
	assert.Equal(t, sum, retained.File().Read(t))
	retained.Delete(t)
	Plugin(t, "release-key", retainedKey.Name, "--yes")
	Server.Sh(t, "zfs destroy %s", item.Name)
	Eventually(t, "the Secrets to go", func() error {
		left, err := TryKubectl("", "get", "secret", "--namespace", Namespace, "--ignore-not-found", retainedKey.Name, trashedKey.Name)
		if left != "" {
			return errors.New(left)
		}
		return err
	})
}
