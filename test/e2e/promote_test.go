//go:build e2e

package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

// TestPromotionAfterTheLossOfANode has the server off from the promotion until the clean-up.
func TestPromotionAfterTheLossOfANode(t *testing.T) {
	NeedPowerCut(t)
	NeedCSI(t)
	MoveManager(t, Client)
	p, backup := SharedPool(t), ReadyBackupPool(t)
	original := p.NewClaims(t, v1alpha1.ISCSI)[0]
	secret := p.ReadyDataset(t, "secret", NewHexKey(t).Field()+", "+OpenShare)
	onShare := secret.File().Write(t)
	writer := StartPod(t, Server, original)
	replicated := writer.Write(t)
	r := backup.Replicate(t, original.Dataset(t), secret)
	writer.Write(t)

	powerOn := Once(func() {
		ctx, cancel := Bounded()
		defer cancel()
		assert.NoError(t, Lab.PowerCut(ctx, Server.VM()))
		AwaitAgent(t, "")
	})
	t.Cleanup(powerOn)
	require.NoError(t, Lab.PowerOff(t.Context(), Server.VM()))

	heir, share := original.Like(""), PoolNamed(backup.Name).DatasetNamed(Unique("heir"))
	share.RemoveLater(t)
	t.Cleanup(func() { DeleteClaims(t, heir) })
	Plugin(t, "promote", r.Name, Tenant+"/"+original.Name, "--claim", Tenant+"/"+heir.Name)
	Plugin(t, "promote", r.Name, secret.Name, "--name", share.Name)
	assert.Equal(t, replicated, StartPod(t, Client, heir).Read(t))
	assert.Equal(t, onShare, share.Mount(t).File().Read(t))
	Place{On: Client, Path: share.Dir() + "/new"}.RoundTrip(t)
}

func TestPromotionOfACopyThatInheritsAKey(t *testing.T) {
	t.Parallel()
	NeedClient(t)
	d, backup := SharedPool(t).ReadyDataset(t, "plain", OpenShare), ReadyBackupPool(t)
	sum := d.File().Write(t)
	vault := PoolNamed(backup.Name).DatasetNamed(Unique("vault"))
	key := NewHexKey(t)
	vault.RemoveLater(t)
	vault.Apply(t, "%s", key.Field())
	vault.Ready(t)
	heir, misplaced := vault.Pool.DatasetNamed(Unique("heir")), vault.Pool.DatasetNamed(Unique("misplaced"))
	heir.RemoveLater(t)
	misplaced.RemoveLater(t)
	r := backup.NewReplication(t, d)
	r.Apply(t, "target: {pool: %s, path: %s/copies}", backup.Name, vault.Name)
	r.AwaitSync(t, d, time.Time{})

	misplaced.Apply(t, "source: {copy: {name: %s/copies/%s}}", vault.ZFSName(), d.Name)
	misplaced.Refused(t, v1alpha1.ReasonSourceNotReady, "cannot leave")
	Plugin(t, "promote", r.Name, d.Name, "--name", heir.Name)
	assert.Equal(t, sum, heir.Mount(t).File().Read(t))
}
