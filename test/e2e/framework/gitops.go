//go:build e2e

package framework

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	crclient "sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/hack/vmlab"
	"github.com/zfs-operator/zfs-operator/test/gitops"
)

const gitManager = "argocd-controller"

// Repository holds manifests by their objects, and applies them as Argo CD does.
type Repository map[string]string

// Commit puts the object's manifest with this spec into the repository.
func (o Object[T]) Commit(repo Repository, spec string) { repo[o.String()] = o.Manifest(spec) }

func (repo Repository) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	manifests := strings.Join(slices.Sorted(maps.Values(repo)), "---\n")
	out, err := TryKubectl(manifests, append(args, "--server-side", "--field-manager="+gitManager, "--filename=-")...)
	require.NoError(t, err, out)
	return out
}

// Sync applies the manifests, of which it needs two or more, and returns the objects as the API server answered.
func (repo Repository) Sync(t *testing.T) []unstructured.Unstructured {
	t.Helper()
	var applied unstructured.UnstructuredList
	require.NoError(t, applied.UnmarshalJSON([]byte(repo.kubectl(t, "apply", "--output=json", "--show-managed-fields"))))
	return applied.Items
}

// AssertInSync shows that the operator's work has left the specs to Git.
func (repo Repository) AssertInSync(t *testing.T) {
	t.Helper()
	assert.Empty(t, repo.kubectl(t, "diff"))
	for _, obj := range repo.Sync(t) {
		var owners []string
		for _, entry := range obj.GetManagedFields() {
			var fields map[string]json.RawMessage
			require.NoError(t, json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields))
			if fields["f:spec"] != nil {
				owners = append(owners, entry.Manager)
			}
		}
		assert.Equal(t, []string{gitManager}, owners, "the owners of the spec of %s %s", obj.GetKind(), obj.GetName())
	}
}

// Judge is JudgeAndRecord for the object as it is stored, with no round trip through our types.
func (o Object[T]) Judge(t *testing.T, state gitops.State) {
	t.Helper()
	var obj unstructured.Unstructured
	obj.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(o.kind()))
	require.NoError(t, API.Get(t.Context(), crclient.ObjectKey{Name: o.Name}, &obj))
	JudgeAndRecord(t, &obj, state)
}

// JudgeAndRecord checks that GitOps tools see the object in this state. If RECORD is 1, it keeps the object
// for the tests of package gitops.
func JudgeAndRecord(t *testing.T, obj *unstructured.Unstructured, state gitops.State) {
	t.Helper()
	gitops.Check(t, obj, state)
	if os.Getenv("RECORD") != "1" {
		return
	}
	obj.SetManagedFields(nil)
	text, err := yaml.Marshal(obj)
	require.NoError(t, err)
	dir := filepath.Join(vmlab.Checkout(), "test", "gitops", "testdata")
	require.NoError(t, os.MkdirAll(dir, 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(dir, strings.ToLower(obj.GetKind())+"."+string(state)+".yaml"), text, 0o644))
}
