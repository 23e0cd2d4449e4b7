//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

// TestRecoveryOfADeletedNamespace has the only claims and pods outside the tenant's namespace.
func TestRecoveryOfADeletedNamespace(t *testing.T) {
	needCSI(t)
	p, space := sharedPool(t), unique("shop")
	claims := mapped(create(t, p.class(v1alpha1.NFS), p.class(v1alpha1.ISCSI)), class.claim)
	user := podOn(client, claims...)
	in := func(args ...string) string { return kubectl(t, append([]string{"--namespace", space}, args...)...) }
	start := func(script string) string {
		all := append(mapped(claims, claim.manifest), user.manifest())
		require.NoError(t, tryApply(strings.ReplaceAll(strings.Join(all, "---\n"), "namespace: "+tenant, "namespace: "+space)))
		in("wait", "--for=condition=Ready", "--timeout=4m", user.String())
		return in("exec", user.name, "--", "sh", "-ec", "for v in /volumes/*; do "+script+"; done")
	}
	deleteNamespace := func() {
		volumes := strings.Fields(in("get", "persistentvolumeclaims", "--output=jsonpath={.items[*].spec.volumeName}"))
		kubectl(t, "delete", "namespace", space, "--ignore-not-found")
		for _, name := range volumes {
			awaitVolumes(t, "volume "+name+" to go", func() error {
				return errors.Join(checkAbsent(name, &corev1.PersistentVolume{}), checkAbsent(name, &v1alpha1.Dataset{}))
			})
		}
	}
	kubectl(t, "create", "namespace", space)
	t.Cleanup(deleteNamespace)
	sums := start("head -c 100000 /dev/urandom >$v/sample; sync $v/sample; md5sum $v/sample")

	policy := newPolicy(t)
	policy.apply(t, "claims: {namespaces: [%s]}, keep: {daily: 1}", space)
	policy.await(t, "done with both claims", func(obj *v1alpha1.SnapshotPolicy) bool { return holds(obj, v1alpha1.Ready) && obj.Status.Selected == 2 })
	name := space + "/" + claims[1].name
	snapshot := pluginJSON[struct{ Items []v1alpha1.FoundSnapshot }](t, "snapshots", name).Items[0].Name
	_, err := tryPlugin(t, "", "restore", name+"@"+snapshot, "--in-place", "--yes")
	assert.ErrorContains(t, err, "is attached to node")

	deleteNamespace()
	requireWords(t, plugin(t, "trash"), name)
	plugin(t, "undelete", space+"/*")
	restored := claims[1].like("")
	plugin(t, "restore", name+"@"+snapshot, "--claim", space+"/"+restored.name)
	user.claims = append(user.claims, restored)
	now := start("md5sum $v/sample")
	for line := range strings.Lines(sums) {
		assert.Contains(t, now, strings.TrimSpace(line))
		assert.Contains(t, now, strings.TrimSpace(strings.Replace(line, claims[1].name, restored.name, 1)))
	}
}

func TestRecoveryUnderAnotherName(t *testing.T) {
	t.Parallel()
	p := sharedPool(t)
	d := p.readyDataset(t, "volume", "deletionPolicy: Delete, claim: {namespace: shop, name: db, volumeName: pvc-1, protocol: nfs}")
	sum := d.file().write(t)
	snap := object[*v1alpha1.DatasetSnapshot]{name: unique("snapshot"), base: "dataset: " + d.name}
	snap.removeLater(t)
	snap.apply(t, "deletionPolicy: Delete")
	snap.ready(t)
	d.delete(t)

	other := p.newDataset(t, "other")
	plugin(t, "undelete", d.name, "--name", other.name, "--pool", p.name)
	assert.Equal(t, sum, other.file().read(t))
	other.awaitProperty(t, "zfs-operator.io:claim", "-")
	names := other.snapshots(t)
	require.Len(t, names, 1)
	retained := p.readyDataset(t, "retained", "")
	retained.delete(t)
	_, err := tryPlugin(t, "", "restore", other.name+"@"+names[0], "--name", retained.name)
	assert.ErrorContains(t, err, "has the data of an earlier")
	snap.delete(t)
	other.awaitNoSnapshot(t)
}

// TestRecoveryOfALostCluster must not be parallel: nothing of the old cluster is left.
func TestRecoveryOfALostCluster(t *testing.T) {
	needCSI(t)
	require.NoError(t, releaseSharedPool())
	disks := plugDisks(t, roomy(series(1))...)
	p := readyPool(t, "lost", disks[0], "")
	share, zvol := p.readyDataset(t, "share", openShare), p.readyDataset(t, "zvol", smallVolume)
	export := zvol.readyExport(t, admitClient)
	classes := mapped(allProtocols, func(via v1alpha1.Protocol) class { return p.class(via).with(`rebind: "true"`) })
	// The last claim's class has no rebind.
	classes = create(t, append(classes, p.class(v1alpha1.NFS))...)
	claims := createClaims(t, mapped(classes, class.claim)...)
	pods := startPods(t, podOn(server, claims[0]), podOn(client, claims[1:]...))
	read := func(do func(pod, *testing.T) []string) []string { return append(do(pods[0], t), do(pods[1], t)...) }
	sums, lun, mounted := read(pod.write), export.login(t), share.mount(t)
	onLUN, onShare, id, fsid := lun.write(t), mounted.file().write(t), export.identity(t), share.fsid(t)

	task := p.task(t, "Clear")
	task.succeeds(t, "cleared")
	server.await(t, "listed", `[ "$(zfs get -H -o source zfs-operator.io:tasks %s)" != local ] || echo listed`, p.name)

	require.NoError(t, lab.ResetControlPlane(t.Context()))
	require.NoError(t, lab.Install(t.Context()))
	needCSI(t)
	applyAll(t, classes...)
	applyAll(t, claims[:4]...)
	awaitWarning(t, claims[1].name, "there is no ZPool "+p.name)

	p.apply(t, "%s", stripe(disks...))
	share.apply(t, openShare)
	zvol.apply(t, smallVolume)
	export.apply(t, "%s", admitClient)
	for _, c := range claims[:4] {
		c.bound(t)
	}
	applyAll(t, claims[4])
	awaitWarning(t, claims[4].name, "kubectl zfs recover "+tenant+"/"+claims[4].name, "zfs-operator.io/new-volume=true")
	ownerless := plugin(t, "recover")
	assert.True(t, strings.Contains(ownerless, claims[4].name) && !strings.Contains(ownerless, claims[1].name), ownerless)
	plugin(t, "recover", tenant+"/"+claims[4].name)
	startPods(t, pods...)
	assert.Equal(t, sums, read(pod.read))

	task.apply(t, "pool: %s, action: Clear", p.name)
	task.succeeds(t, "not run again")
	assert.Len(t, p.history(t, "zpool clear"), 1)
	assert.Equal(t, id, export.identity(t))
	assert.Equal(t, id.serial, lun.serial(t))
	assert.Equal(t, onLUN, lun.read(t))
	share.ready(t)
	assert.Equal(t, fsid, share.fsid(t))
	assert.Equal(t, onShare, mounted.file().read(t))
	assert.Equal(t, fmt.Sprint(len(claims)), server.sh(t, "zfs list -Hr -o name %s | grep -c /volumes/", p.name), "no empty volume was made")
}
