//go:build e2e

package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/hack/vmlab"
)

// unique makes a name that nothing left by an interrupted run can have.
func unique(label string) string { return "e2e-" + label + "-" + strings.ToLower(rand.Text()[:5]) }

func kubectlCommand(ctx context.Context, args ...string) *exec.Cmd {
	if lab != nil {
		return lab.Kubectl(ctx, args...)
	}
	cmd := exec.CommandContext(ctx, "kubectl", args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+kubeconfig)
	return cmd
}

func tryKubectl(stdin string, args ...string) (string, error) {
	ctx, cancel := bounded()
	defer cancel()
	cmd := kubectlCommand(ctx, args...)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := vmlab.Output(cmd)
	return strings.TrimSpace(out), err
}

func kubectl(t testing.TB, args ...string) string {
	t.Helper()
	out, err := tryKubectl("", args...)
	require.NoError(t, err)
	return out
}

func tryApply(manifest string) error {
	if _, err := tryKubectl(manifest, "apply", "--filename=-"); err != nil {
		return fmt.Errorf("%w\n%s", err, manifest)
	}
	return nil
}

// applySecret takes the entries of a YAML flow mapping.
func applySecret(t *testing.T, name, data string) {
	t.Helper()
	t.Cleanup(func() {
		_, err := tryKubectl("", "delete", "secret", name, "--namespace", namespace, "--ignore-not-found", "--wait=false")
		assert.NoError(t, err)
	})
	require.NoError(t, tryApply(fmt.Sprintf(
		"apiVersion: v1\nkind: Secret\nmetadata: {name: %s, namespace: %s}\nstringData: {%s}\n", name, namespace, data)))
}

// yamlList spells strings as a YAML flow sequence.
func yamlList(items ...string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = fmt.Sprintf("%q", item)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
