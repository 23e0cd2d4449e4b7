//go:build e2e

package e2e

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

func TestKeyOutlivesAPrune(t *testing.T) {
	t.Parallel()
	p := sharedPool(t)
	retainedKey, trashedKey := newHexKey(t), newHexKey(t)
	retained, trashed := p.readyDataset(t, "retained", retainedKey.field()), p.readyDataset(t, "trashed", trashedKey.field()+", deletionPolicy: Delete")
	child := retained.child(t, "child")
	child.apply(t, "")
	child.ready(t)
	sum := retained.file().write(t)
	_, err := tryPlugin(t, "", "release-key", retainedKey.name, "--yes")
	require.ErrorContains(t, err, "delete that object first")

	kubectl(t, "delete", "secret", "--namespace", namespace, "--wait=false", retainedKey.name, trashedKey.name)
	retained.delete(t)
	trashed.delete(t)
	item := trashed.trashed(t)
	server.await(t, "unavailable", "zfs get -H -o value keystatus %s", item.Name)
	assert.Equal(t, "available", retained.property(t, "keystatus"), "its child still has a Dataset")
	child.delete(t)
	retained.awaitProperty(t, "keystatus", "unavailable")
	retainedKey.awaitHeld(t, true)
	trashedKey.awaitHeld(t, true)

	retained.apply(t, "%s", retainedKey.field())
	retained.stalledButReady(t, v1alpha1.ReasonKeyAtRisk)
	assert.Equal(t, sum, retained.file().read(t))
	retained.delete(t)
	plugin(t, "release-key", retainedKey.name, "--yes")
	server.sh(t, "zfs destroy %s", item.Name)
	eventually(t, "the Secrets to go", func() error {
		left, err := tryKubectl("", "get", "secret", "--namespace", namespace, "--ignore-not-found", retainedKey.name, trashedKey.name)
		if left != "" {
			return errors.New(left)
		}
		return err
	})
}
