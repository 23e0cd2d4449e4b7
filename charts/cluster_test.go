// Package charts_test installs the chart and config/default on a real API server.
package charts_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/zfs-operator/zfs-operator/internal/testutil/testenv"
)

const (
	chart      = "charts/zfs-operator"
	quickstart = "config/samples/quickstart.yaml"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// shell runs commands in the repository's root with the pinned tools, and none of the user's settings.
type shell struct {
	t    *testing.T
	home string
}

func newShell(t *testing.T) shell { return shell{t: t, home: t.TempDir()} }

// newCluster returns a shell whose kubeconfig names an empty server.
func newCluster(t *testing.T) (shell, *testenv.Env) {
	s, env := newShell(t), testenv.Empty(t)
	require.NoError(t, os.WriteFile(filepath.Join(s.home, "kubeconfig"), env.Kubeconfig, 0o600))
	return s, env
}

func (s shell) try(script string) (string, error) {
	cmd := exec.CommandContext(s.t.Context(), "sh", "-ec", script)
	cmd.Dir = testenv.Path(s.t)
	cmd.Env = []string{
		"HOME=" + s.home,
		"KUBECONFIG=" + filepath.Join(s.home, "kubeconfig"),
		"PATH=" + filepath.Dir(testenv.Tool(s.t, "helm")) + ":" + os.Getenv("PATH"),
	}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", script, err, out, &stderr)
	}
	return string(out), err
}

func (s shell) run(script string) string {
	s.t.Helper()
	out, err := s.try(script)
	require.NoError(s.t, err)
	return out
}

func (s shell) lines(script string) []string {
	s.t.Helper()
	return strings.Fields(s.run(script))
}

// manifests holds rendered objects by kind/name.
type manifests map[string]*unstructured.Unstructured

func parse(t *testing.T, text string) manifests {
	objects := manifests{}
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(text)); ; {
		obj := &unstructured.Unstructured{}
		err := decoder.Decode(obj)
		if errors.Is(err, io.EOF) {
			return objects
		}
		require.NoError(t, err)
		objects[obj.GetKind()+"/"+obj.GetName()] = obj
	}
}

func typed[T any](t *testing.T, objects manifests, key string) T {
	var obj T
	require.Contains(t, objects, key)
	require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(objects[key].Object, &obj, true))
	return obj
}
