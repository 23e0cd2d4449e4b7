//go:build e2e

package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

// TestPromotionAfterTheLossOfANode has the server off from the promotion until the clean-up.
func TestPromotionAfterTheLossOfANode(t *testing.T) {
	needPowerCut(t)
	needCSI(t)
	moveManager(t, client)
	p, backup := sharedPool(t), readyBackupPool(t)
	original := p.newClaims(t, v1alpha1.ISCSI)[0]
	secret := p.readyDataset(t, "secret", newHexKey(t).field()+", "+openShare)
	onShare := secret.file().write(t)
	writer := startPod(t, server, original)
	replicated := writer.write(t)
	r := backup.replicate(t, original.dataset(t), secret)
	writer.write(t)

	powerOn := once(func() {
		ctx, cancel := bounded()
		defer cancel()
		assert.NoError(t, lab.PowerCut(ctx, server.vm()))
		awaitAgent(t, "")
	})
	t.Cleanup(powerOn)
	require.NoError(t, lab.PowerOff(t.Context(), server.vm()))

	heir, share := original.like(""), poolNamed(backup.name).datasetNamed(unique("heir"))
	share.removeLater(t)
	t.Cleanup(func() { deleteClaims(t, heir) })
	plugin(t, "promote", r.name, tenant+"/"+original.name, "--claim", tenant+"/"+heir.name)
	plugin(t, "promote", r.name, secret.name, "--name", share.name)
	assert.Equal(t, replicated, startPod(t, client, heir).read(t))
	assert.Equal(t, onShare, share.mount(t).file().read(t))
	place{on: client, path: share.dir() + "/new"}.roundTrip(t)
}

func TestPromotionOfACopyThatInheritsAKey(t *testing.T) {
	t.Parallel()
	needClient(t)
	d, backup := sharedPool(t).readyDataset(t, "plain", openShare), readyBackupPool(t)
	sum := d.file().write(t)
	vault := poolNamed(backup.name).datasetNamed(unique("vault"))
	key := newHexKey(t)
	vault.removeLater(t)
	vault.apply(t, "%s", key.field())
	vault.ready(t)
	heir, misplaced := vault.pool.datasetNamed(unique("heir")), vault.pool.datasetNamed(unique("misplaced"))
	heir.removeLater(t)
	misplaced.removeLater(t)
	r := backup.newReplication(t, d)
	r.apply(t, "target: {pool: %s, path: %s/copies}", backup.name, vault.name)
	r.awaitSync(t, d, time.Time{})

	misplaced.apply(t, "source: {copy: {name: %s/copies/%s}}", vault.zfsName(), d.name)
	misplaced.refused(t, v1alpha1.ReasonSourceNotReady, "cannot leave")
	plugin(t, "promote", r.name, d.name, "--name", heir.name)
	assert.Equal(t, sum, heir.mount(t).file().read(t))
}
