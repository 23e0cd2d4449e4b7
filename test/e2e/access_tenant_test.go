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
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

// neighbour is a namespace under the Pod Security level restricted, and a user of the same name who is its admin.
type neighbour string

func newNeighbour(t *testing.T) neighbour {
	name := Unique("tenant")
	t.Cleanup(func() { Kubectl(t, "delete", "namespace", name) })
	require.NoError(t, TryApply(fmt.Sprintf(`{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {pod-security.kubernetes.io/enforce: restricted}}}`, name)))
	Kubectl(t, "create", "rolebinding", "admin", "--namespace", name, "--clusterrole=admin", "--user", name)
	return neighbour(name)
}

func (n neighbour) apply(manifest string) error {
	_, err := TryKubectl(strings.Replace(manifest, "namespace: "+Tenant, "namespace: "+string(n), 1), "create", "--as", string(n), "--namespace", string(n), "--filename=-")
	return err
}

func (n neighbour) field(t *testing.T, c Claim, path string) string {
	return Kubectl(t, "get", c.String(), "--namespace", string(n), "--output=jsonpath={"+path+"}")
}

func TestAccessOfATenantEndsAtItsNamespace(t *testing.T) {
	t.Parallel()
	NeedCSI(t)
	p := SharedPool(t)
	theirs := p.NewClaims(t, v1alpha1.Local)[0]
	data, snapshot := theirs.Dataset(t), TakeSnapshots(t, theirs)[0]
	data.File().Write(t)
	n := newNeighbour(t)

	for _, manifest := range []string{
		p.DatasetNamed(Unique("tenant")).Manifest(""),
		data.ExportNamed(Unique("tenant")).Manifest(""),
		Object[*v1alpha1.ZTask]{Name: Unique("tenant")}.Manifest("action: Scrub, pool: " + p.Name),
		p.Class(v1alpha1.Local).Manifest(),
	} {
		assert.ErrorContains(t, n.apply(manifest), "forbidden")
	}

	byName, clone, restore := theirs.Like("volumeName: "+data.Name), theirs.Clone(), snapshot.Restore()
	ofOurKind := theirs.Like("dataSourceRef: {apiGroup: zfs-operator.io, kind: Dataset, name: " + data.Name + "}")
	for _, c := range []Claim{byName, clone, restore, ofOurKind} {
		require.NoError(t, n.apply(c.Manifest()))
	}
	AwaitWarning(t, byName.Name, "already bound")
	AwaitWarning(t, clone.Name, "not found")
	AwaitWarning(t, restore.Name, "not found")

	inline := Unique("inline")
	require.NoError(t, n.apply(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {nodeName: %s, automountServiceAccountToken: false,
		securityContext: {runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}},
		containers: [{name: main, image: %q, volumeMounts: [{name: v, mountPath: /v}], securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}],
		volumes: [{name: v, csi: {driver: %s, volumeAttributes: {protocol: local, dataset: %s}}}]}}`, inline, Server, vmlab.BusyboxImage, Driver, data.Name)))
	AwaitWarning(t, inline, "Ephemeral", "not supported")

	// A claim of the same name, whose annotations ask for what a class could.
	require.NoError(t, n.apply(strings.Replace(theirs.Manifest(), "metadata: {",
		"metadata: {annotations: {zfs/mountpoint: /srv/mine, zfs/atime: 'off', rebind: 'true', zfs-operator.io/approve: x}, ", 1)))
	Kubectl(t, "wait", theirs.String(), "--namespace", string(n), "--for=jsonpath={.status.phase}=Bound", "--timeout=4m")
	own := Object[*v1alpha1.Dataset]{Name: n.field(t, theirs, ".spec.volumeName")}
	obj := own.Ready(t)
	assert.NotEqual(t, data.Name, obj.Name)
	assert.Empty(t, Server.Sh(t, "ls -A %s", obj.Status.Mountpoint))
	assert.Empty(t, Server.Sh(t, "zfs get -H -s local mountpoint,atime %s", obj.Status.ZFSName))
	for _, c := range []Claim{byName, clone, restore, ofOurKind} {
		assert.Equal(t, "Pending", n.field(t, c, ".status.phase"), c.Fields)
	}
	Kubectl(t, "delete", theirs.String(), "--namespace", string(n))
	own.Gone(t)
}
