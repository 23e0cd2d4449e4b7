package zvolexport_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	. "github.com/zfs-operator/zfs-operator/controllers/agent/internal/agenttest"
	"github.com/zfs-operator/zfs-operator/internal/csi/attach"
	"github.com/zfs-operator/zfs-operator/internal/serve"
	"github.com/zfs-operator/zfs-operator/internal/serve/iscsi"
	"github.com/zfs-operator/zfs-operator/internal/testutil/testenv"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

func TestIdentityIsFixedAtFirstExport(t *testing.T) {
	r := NewRig(t)
	r.Tank()
	r.ReadyDataset("lun", Volume)
	r.Fail("iscsi serve", serve.Refuse(serve.Conflict, "the name is taken"))
	refused := r.Export("refused", "lun", Admits+"identity: {target: 'iqn.2005-10.org.example:taken'}")
	r.Await(refused, Stalled.Because(v1alpha1.ReasonConflict))
	r.Remove(refused)
	assert.NotContains(t, r.OnDisk("lun").Local, zfs.MarkTarget)

	r.Intercept(nil)
	first := r.Export("first", "lun", Admits+"identity: {serial: abc, lun: 3}")
	r.Await(first, Available)
	assert.Equal(t, []string{InternalIP + ":3260"}, first.Status.Portals)
	target := r.Targets()[first.Name]
	assert.Equal(t, []any{"abc", 3, []string{Initiator}}, []any{target.Serial, target.LUN, target.Initiators})

	second := r.Export("second", "lun", Admits)
	r.Await(second, Stalled.Because(v1alpha1.ReasonConflict))
	r.Remove(first)
	r.Await(second, Available)
	target.Owner = second.Name
	assert.Equal(t, map[string]iscsi.Target{second.Name: target}, r.Targets())

	r.Remove(second)
	r.Await(r.Export("third", "lun", Admits+"identity: {serial: def}"), Stalled.Because(v1alpha1.ReasonIdentityMismatch))
	assert.Empty(t, r.Targets())
}

func TestExportWritesThroughUnlessSyncIsChosen(t *testing.T) {
	r := NewRig(t)
	r.Tank()
	r.ReadyDataset("scratch", "properties: {sync: disabled}")
	r.Await(r.Dataset("inherits", "scratch/lun", Volume), Available)
	r.ReadyDataset("plain", Volume)
	chosen := r.ReadyDataset("chosen", Volume+", properties: {sync: standard}")
	for _, name := range []string{"inherits", "plain", "chosen"} {
		r.Await(r.Export(name, name, Admits), Available)
	}
	assert.Equal(t, "always", r.OnDisk("scratch/lun").Local["sync"])
	assert.Equal(t, "always", r.OnDisk("plain").Local["sync"])
	assert.Equal(t, "standard", r.OnDisk("chosen").Local["sync"])

	r.Patch(chosen, "spec: {properties: null}")
	r.Until(chosen, func(c *assert.CollectT) { assert.Equal(c, "always", r.OnDisk("chosen").Local["sync"]) })
}

func TestExportIsNeverServedWithoutItsSecret(t *testing.T) {
	r := NewRig(t)
	r.Tank()
	r.ReadyDataset("lun", Volume)
	export := r.Export("export", "lun", Admits+"auth: {secretName: "+r.NodeName+"}")
	r.Await(export, Stalled.Because(v1alpha1.ReasonBadSecret))
	assert.Empty(t, r.Targets())

	chap := &iscsi.CHAP{User: "user", Password: "twelve-or-more"}
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: r.NodeName},
		StringData: map[string]string{"username": chap.User, "password": chap.Password},
	}
	require.NoError(t, r.Env.Client.Create(t.Context(), secret))
	r.Await(export, Available)

	r.Delete(secret)
	r.Patch(export, "spec: {initiators: []}")
	r.Await(export, ReadyStalled.Because(v1alpha1.ReasonBadSecret))
	assert.Equal(t, chap, r.Targets()[export.Name].CHAP)
	assert.Empty(t, r.Targets()[export.Name].Initiators)
}

func TestServedZvolOutlastsItsDeletion(t *testing.T) {
	r := NewRig(t)
	r.Tank()
	r.ReadyDataset("media", "")
	r.Await(r.Export("wrong", "media", Admits), Stalled.Because(v1alpha1.ReasonWrongType))
	lun, export := r.ReadyDataset("lun", Deletes+Volume), r.Export("export", "lun", Admits)
	r.Await(export, Available)
	r.Delete(lun)
	assert.Contains(t, r.Await(lun, Stalled.Because(v1alpha1.ReasonBusy)), export.Name)

	r.Pause(export, true)
	r.Delete(export)
	r.Await(export, Waiting.Because(v1alpha1.ReasonPaused))
	assert.Len(t, r.Targets(), 1)
	assert.NotNil(t, r.OnDisk("lun"))

	r.Pause(export, false)
	r.AwaitGone(lun)
	assert.Empty(t, r.Targets())
	assert.Nil(t, r.OnDisk("lun"))
}

func TestTargetOfAReleasedExportIsTakenOver(t *testing.T) {
	r := NewRig(t)
	r.Tank()
	r.ReadyDataset("lun", Volume)
	old := r.Export("old", "lun", Admits)
	r.Await(old, Available)
	r.WhileStopped(func() {
		r.Patch(old, "metadata: {finalizers: null}")
		r.Remove(old)
	})
	export := r.Export("new", "lun", Admits)
	r.Await(export, Available)
	assert.Equal(t, old.Status.Serial, export.Status.Serial)
	assert.NotContains(t, r.Targets(), old.Name)
}

func TestMissingSecretDropsInitiatorsAndAdmitsNoNewOne(t *testing.T) {
	r := NewRig(t)
	r.Tank()
	r.ReadyDataset("lun", Volume)
	export := r.Export("export", "lun", "initiators: [iqn.2026-01.test:kept, iqn.2026-01.test:dropped]")
	r.Await(export, Available)
	r.Patch(export, "spec: {initiators: [iqn.2026-01.test:kept, iqn.2026-01.test:new], auth: {secretName: missing}}")
	r.Await(export, ReadyStalled.Because(v1alpha1.ReasonBadSecret))
	assert.Equal(t, []string{"iqn.2026-01.test:kept"}, r.Targets()[export.Name].Initiators)
}

func TestDeletedExportIsServedAgainWhileItIsAttached(t *testing.T) {
	r := NewRig(t)
	r.Tank()
	d := r.ReadyDataset("lun", Volume)
	export := r.Export("export", "lun", Admits)
	r.Await(export, Available)
	va := &storagev1.VolumeAttachment{
		ObjectMeta: metav1.ObjectMeta{Name: d.Name, Labels: map[string]string{v1alpha1.NodeLabel: r.NodeName}, Finalizers: []string{v1alpha1.Finalizer}},
		Spec:       storagev1.VolumeAttachmentSpec{Attacher: attach.Driver, NodeName: "worker", Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: new("pv")}},
	}
	attach.SetGrant(va, attach.Grant{Dataset: d.Name, Via: v1alpha1.ISCSI})
	require.NoError(t, r.Env.Client.Create(t.Context(), va))
	r.Until(va, func(c *assert.CollectT) { assert.True(c, va.Status.Attached) })

	r.WhileStopped(func() { r.Delete(export) })
	testenv.Eventually(t, func(c *assert.CollectT) { assert.NotEmpty(c, r.Calls("iscsi serve")) })
	r.Remove(va)
	r.AwaitGone(export)
	assert.Empty(t, r.Targets())
}
