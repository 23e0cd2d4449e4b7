package testenv

import (
	"bytes"
	"errors"
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// AsManager returns a Config with only the rights that an install gives the manager.
func (e *Env) AsManager(t testing.TB) *rest.Config {
	t.Helper()
	e.createFrom(t, "config/default/namespace.yaml")
	e.createFrom(t, "config/rbac/manager.yaml")
	return e.As("system:serviceaccount:zfs-operator:zfs-operator-manager")
}

func (e *Env) createFrom(t testing.TB, path string) {
	t.Helper()
	manifests, err := os.ReadFile(Path(t, path))
	require.NoError(t, err)
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(manifests)); ; {
		var obj unstructured.Unstructured
		err := decoder.Decode(&obj)
		if errors.Is(err, io.EOF) {
			return
		}
		require.NoError(t, err)
		require.NoError(t, client.IgnoreAlreadyExists(e.Client.Create(t.Context(), &obj)))
	}
}
