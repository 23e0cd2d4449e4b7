package gitops_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/zfs-operator/zfs-operator/internal/testutil/testenv"
	"github.com/zfs-operator/zfs-operator/test/gitops"
)

// resourceVersion changes in the first write after creation, which stores the default of the status.
var resourceVersion = regexp.MustCompile(`"resourceVersion": "\d+"`)

func TestMain(m *testing.M) { testenv.Main(m) }

// newKubectl returns a function that runs kubectl against the shared server, and fails the test if that fails.
func newKubectl(t *testing.T) func(args ...string) []byte {
	home := t.TempDir()
	kubeconfig := filepath.Join(home, "kubeconfig")
	require.NoError(t, os.WriteFile(kubeconfig, testenv.Shared(t).Kubeconfig, 0o600))
	return func(args ...string) []byte {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), testenv.Tool(t, "kubectl"), args...)
		var stderr bytes.Buffer
		cmd.Env, cmd.Stderr = []string{"HOME=" + home, "KUBECONFIG=" + kubeconfig, "PATH=" + os.Getenv("PATH")}, &stderr
		out, err := cmd.Output()
		require.NoError(t, err, "kubectl %q:\n%s%s", args, out, &stderr)
		return out
	}
}

func TestSamplesAppliedTwiceShowNoDiff(t *testing.T) {
	kubectl := newKubectl(t)
	files := slices.DeleteFunc(glob(t, "config/samples/*.yaml"), func(file string) bool {
		// Their kinds are not on this server.
		return slices.Contains([]string{"kustomization.yaml", "volumesnapshotclass.yaml"}, filepath.Base(file))
	})
	require.NotEmpty(t, files)
	for _, file := range files {
		apply := func() []byte {
			return resourceVersion.ReplaceAll(kubectl("apply", "--server-side", "--filename", file, "--output=json", "--show-managed-fields"), nil)
		}
		first := apply()
		assert.Empty(t, string(kubectl("diff", "--server-side", "--filename", file)), file)
		assert.Equal(t, string(first), string(apply()), "%s: the second apply has changed something", file)
		// The samples share names.
		kubectl("delete", "--filename", file, "--wait=false")
	}
}

func TestToolsWaitForAnObjectThatNobodyHasSeen(t *testing.T) {
	for _, crd := range crds(t) {
		status := crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["status"]
		require.NotNil(t, status.Default, crd.Name)
		assert.JSONEq(t, `{"observedGeneration": -1}`, string(status.Default.Raw), crd.Name)
	}
	kubectl, file := newKubectl(t), testenv.Path(t, "config/samples/quickstart.yaml")
	var applied unstructured.UnstructuredList
	require.NoError(t, applied.UnmarshalJSON(kubectl("apply", "--server-side", "--filename", file, "--output=json")))
	require.NotEmpty(t, applied.Items)
	for _, obj := range applied.Items {
		gitops.Check(t, &obj, gitops.New)
	}
	kubectl("delete", "--filename", file, "--wait=false")
}

func TestPatchKeepsArgosOwnSettings(t *testing.T) {
	kubectl := newKubectl(t)
	kubectl("create", "configmap", "argocd-cm", "--from-literal=url=https://argocd.example.com")
	kubectl("patch", "configmap", "argocd-cm", "--patch-file", testenv.Path(t, "config/argocd/argocd-cm.yaml"))
	data := string(kubectl("get", "configmap", "argocd-cm", "--output=jsonpath={.data}"))
	assert.Contains(t, data, "https://argocd.example.com")
	assert.Contains(t, data, `zfs-operator.io_ZPool":"-- Argo CD's health check`)
}
