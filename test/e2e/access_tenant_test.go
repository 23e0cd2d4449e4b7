//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/hack/vmlab"
)

// neighbour is a namespace under the Pod Security level restricted, and a user of the same name who is its admin.
type neighbour string

func newNeighbour(t *testing.T) neighbour {
	name := unique("tenant")
	t.Cleanup(func() { kubectl(t, "delete", "namespace", name) })
	require.NoError(t, tryApply(fmt.Sprintf(`{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {pod-security.kubernetes.io/enforce: restricted}}}`, name)))
	kubectl(t, "create", "rolebinding", "admin", "--namespace", name, "--clusterrole=admin", "--user", name)
	return neighbour(name)
}

func (n neighbour) apply(manifest string) error {
	_, err := tryKubectl(strings.Replace(manifest, "namespace: "+tenant, "namespace: "+string(n), 1), "create", "--as", string(n), "--namespace", string(n), "--filename=-")
	return err
}

func (n neighbour) field(t *testing.T, c claim, path string) string {
	return kubectl(t, "get", c.String(), "--namespace", string(n), "--output=jsonpath={"+path+"}")
}

func TestAccessOfATenantEndsAtItsNamespace(t *testing.T) {
	t.Parallel()
	needCSI(t)
	p := sharedPool(t)
	theirs := p.newClaims(t, v1alpha1.Local)[0]
	data, snapshot := theirs.dataset(t), takeSnapshots(t, theirs)[0]
	data.file().write(t)
	n := newNeighbour(t)

	for _, manifest := range []string{
		p.datasetNamed(unique("tenant")).manifest(""),
		data.exportNamed(unique("tenant")).manifest(""),
		object[*v1alpha1.ZTask]{name: unique("tenant")}.manifest("action: Scrub, pool: " + p.name),
		p.class(v1alpha1.Local).manifest(),
	} {
		assert.ErrorContains(t, n.apply(manifest), "forbidden")
	}

	byName, clone, restore := theirs.like("volumeName: "+data.name), theirs.clone(), snapshot.restore()
	ofOurKind := theirs.like("dataSourceRef: {apiGroup: zfs-operator.io, kind: Dataset, name: " + data.name + "}")
	for _, c := range []claim{byName, clone, restore, ofOurKind} {
		require.NoError(t, n.apply(c.manifest()))
	}
	awaitWarning(t, byName.name, "already bound")
	awaitWarning(t, clone.name, "not found")
	awaitWarning(t, restore.name, "not found")

	inline := unique("inline")
	require.NoError(t, n.apply(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {nodeName: %s, automountServiceAccountToken: false,
		securityContext: {runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}},
		containers: [{name: main, image: %q, volumeMounts: [{name: v, mountPath: /v}], securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}],
		volumes: [{name: v, csi: {driver: %s, volumeAttributes: {protocol: local, dataset: %s}}}]}}`, inline, server, vmlab.BusyboxImage, driver, data.name)))
	awaitWarning(t, inline, "Ephemeral", "not supported")

	// A claim of the same name, whose annotations ask for what a class could.
	require.NoError(t, n.apply(strings.Replace(theirs.manifest(), "metadata: {",
		"metadata: {annotations: {zfs/mountpoint: /srv/mine, zfs/atime: 'off', rebind: 'true', zfs-operator.io/approve: x}, ", 1)))
	kubectl(t, "wait", theirs.String(), "--namespace", string(n), "--for=jsonpath={.status.phase}=Bound", "--timeout=4m")
	own := object[*v1alpha1.Dataset]{name: n.field(t, theirs, ".spec.volumeName")}
	obj := own.ready(t)
	assert.NotEqual(t, data.name, obj.Name)
	assert.Empty(t, server.sh(t, "ls -A %s", obj.Status.Mountpoint))
	assert.Empty(t, server.sh(t, "zfs get -H -s local mountpoint,atime %s", obj.Status.ZFSName))
	for _, c := range []claim{byName, clone, restore, ofOurKind} {
		assert.Equal(t, "Pending", n.field(t, c, ".status.phase"), c.fields)
	}
	kubectl(t, "delete", theirs.String(), "--namespace", string(n))
	own.gone(t)
}
