package base_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/csi/attach"
	"github.com/zfs-operator/zfs-operator/internal/serve"
	"github.com/zfs-operator/zfs-operator/internal/serve/iscsi"
	"github.com/zfs-operator/zfs-operator/internal/testutil/testenv"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

const (
	initiator = "iqn.2026-01.org.example:client"
	admits    = "initiators: [" + initiator + "], "
	volume    = "volume: {size: 1M}"
)

func TestIdentityIsFixedAtFirstExport(t *testing.T) {
	r := newRig(t)
	r.tank()
	r.readyDataset("lun", volume)
	r.Fail("iscsi serve", serve.Refuse(serve.Conflict, "the name is taken"))
	refused := r.export("refused", "lun", admits+"identity: {target: 'iqn.2005-10.org.example:taken'}")
	r.await(refused, verdict{stalled, v1alpha1.ReasonConflict})
	r.remove(refused)
	assert.NotContains(t, r.onDisk("lun").Local, zfs.MarkTarget)

	r.Intercept(nil)
	first := r.export("first", "lun", admits+"identity: {serial: abc, lun: 3}")
	r.await(first, available)
	assert.Equal(t, []string{internalIP + ":3260"}, first.Status.Portals)
	target := r.Targets()[first.Name]
	assert.Equal(t, []any{"abc", 3, []string{initiator}}, []any{target.Serial, target.LUN, target.Initiators})

	second := r.export("second", "lun", admits)
	r.await(second, verdict{stalled, v1alpha1.ReasonConflict})
	r.remove(first)
	r.await(second, available)
	target.Owner = second.Name
	assert.Equal(t, map[string]iscsi.Target{second.Name: target}, r.Targets())

	r.remove(second)
	r.await(r.export("third", "lun", admits+"identity: {serial: def}"), verdict{stalled, v1alpha1.ReasonIdentityMismatch})
	assert.Empty(t, r.Targets())
}

func TestExportWritesThroughUnlessSyncIsChosen(t *testing.T) {
	r := newRig(t)
	r.tank()
	r.readyDataset("scratch", "properties: {sync: disabled}")
	r.await(r.dataset("inherits", "scratch/lun", volume), available)
	r.readyDataset("plain", volume)
	chosen := r.readyDataset("chosen", volume+", properties: {sync: standard}")
	for _, name := range []string{"inherits", "plain", "chosen"} {
		r.await(r.export(name, name, admits), available)
	}
	assert.Equal(t, "always", r.onDisk("scratch/lun").Local["sync"])
	assert.Equal(t, "always", r.onDisk("plain").Local["sync"])
	assert.Equal(t, "standard", r.onDisk("chosen").Local["sync"])

	r.patch(chosen, "spec: {properties: null}")
	r.until(chosen, func(c *assert.CollectT) { assert.Equal(c, "always", r.onDisk("chosen").Local["sync"]) })
}

func TestExportIsNeverServedWithoutItsSecret(t *testing.T) {
	r := newRig(t)
	r.tank()
	r.readyDataset("lun", volume)
	export := r.export("export", "lun", admits+"auth: {secretName: "+r.nodeName+"}")
	r.await(export, verdict{stalled, v1alpha1.ReasonBadSecret})
	assert.Empty(t, r.Targets())

	chap := &iscsi.CHAP{User: "user", Password: "twelve-or-more"}
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: r.nodeName},
		StringData: map[string]string{"username": chap.User, "password": chap.Password},
	}
	require.NoError(t, r.env.Client.Create(t.Context(), secret))
	r.await(export, available)

	r.delete(secret)
	r.patch(export, "spec: {initiators: []}")
	r.await(export, verdict{readyStalled, v1alpha1.ReasonBadSecret})
	assert.Equal(t, chap, r.Targets()[export.Name].CHAP)
	assert.Empty(t, r.Targets()[export.Name].Initiators)
}

func TestServedZvolOutlastsItsDeletion(t *testing.T) {
	r := newRig(t)
	r.tank()
	r.readyDataset("media", "")
	r.await(r.export("wrong", "media", admits), verdict{stalled, v1alpha1.ReasonWrongType})
	lun, export := r.readyDataset("lun", deletes+volume), r.export("export", "lun", admits)
	r.await(export, available)
	r.delete(lun)
	assert.Contains(t, r.await(lun, verdict{stalled, v1alpha1.ReasonBusy}), export.Name)

	r.pause(export, true)
	r.delete(export)
	r.await(export, verdict{waiting, v1alpha1.ReasonPaused})
	assert.Len(t, r.Targets(), 1)
	assert.NotNil(t, r.onDisk("lun"))

	r.pause(export, false)
	r.awaitGone(lun)
	assert.Empty(t, r.Targets())
	assert.Nil(t, r.onDisk("lun"))
}

func TestTargetOfAReleasedExportIsTakenOver(t *testing.T) {
	r := newRig(t)
	r.tank()
	r.readyDataset("lun", volume)
	old := r.export("old", "lun", admits)
	r.await(old, available)
	r.whileStopped(func() {
		r.patch(old, "metadata: {finalizers: null}")
		r.remove(old)
	})
	export := r.export("new", "lun", admits)
	r.await(export, available)
	assert.Equal(t, old.Status.Serial, export.Status.Serial)
	assert.NotContains(t, r.Targets(), old.Name)
}

func TestMissingSecretDropsInitiatorsAndAdmitsNoNewOne(t *testing.T) {
	r := newRig(t)
	r.tank()
	r.readyDataset("lun", volume)
	export := r.export("export", "lun", "initiators: [iqn.2026-01.test:kept, iqn.2026-01.test:dropped]")
	r.await(export, available)
	r.patch(export, "spec: {initiators: [iqn.2026-01.test:kept, iqn.2026-01.test:new], auth: {secretName: missing}}")
	r.await(export, verdict{readyStalled, v1alpha1.ReasonBadSecret})
	assert.Equal(t, []string{"iqn.2026-01.test:kept"}, r.Targets()[export.Name].Initiators)
}

func TestDeletedExportIsServedAgainWhileItIsAttached(t *testing.T) {
	r := newRig(t)
	r.tank()
	d := r.readyDataset("lun", volume)
	export := r.export("export", "lun", admits)
	r.await(export, available)
	va := &storagev1.VolumeAttachment{
		ObjectMeta: metav1.ObjectMeta{Name: d.Name, Labels: map[string]string{v1alpha1.NodeLabel: r.nodeName}, Finalizers: []string{v1alpha1.Finalizer}},
		Spec:       storagev1.VolumeAttachmentSpec{Attacher: attach.Driver, NodeName: "worker", Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: new("pv")}},
	}
	attach.SetGrant(va, attach.Grant{Dataset: d.Name, Via: v1alpha1.ISCSI})
	require.NoError(t, r.env.Client.Create(t.Context(), va))
	r.until(va, func(c *assert.CollectT) { assert.True(c, va.Status.Attached) })

	r.whileStopped(func() { r.delete(export) })
	testenv.Eventually(t, func(c *assert.CollectT) { assert.NotEmpty(c, r.Calls("iscsi serve")) })
	r.remove(va)
	r.awaitGone(export)
	assert.Empty(t, r.Targets())
}
