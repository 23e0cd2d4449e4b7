//go:build e2e

package framework

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/hack/vmlab"
)

// pluginDir has the plugin as go install leaves it, outside the checkout. It is kept, so that a later run need not link it again.
var pluginDir = sync.OnceValues(func() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "zfs-operator", "e2e-plugin")
	cmd := exec.Command("go", "install", "./cmd/kubectl-zfs")
	cmd.Dir, cmd.Env = vmlab.Checkout(), append(os.Environ(), "GOBIN="+dir)
	_, err = vmlab.Output(cmd)
	return dir, err
})

// pluginCommand goes through kubectl, which finds the plugin in PATH.
func pluginCommand(ctx context.Context, dir string, args ...string) *exec.Cmd {
	cmd := kubectlCommand(ctx, append([]string{"zfs"}, args...)...)
	cmd.Dir, cmd.Env = dir, append(cmd.Environ(), "PATH="+dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	return cmd
}

var createdTask = regexp.MustCompile(`ztask/(\S+) created`)

// TryPlugin runs kubectl zfs and returns its standard output. It logs all that a user would see.
func TryPlugin(t *testing.T, stdin string, args ...string) (string, error) {
	t.Helper()
	dir, err := pluginDir()
	require.NoError(t, err)
	ctx, cancel := Bounded()
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := pluginCommand(ctx, dir, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err = cmd.Run(); err != nil {
		err = fmt.Errorf("%w: %s", err, stderr.String())
	}
	t.Logf("\n$ kubectl zfs %s\n%s%s", strings.Join(args, " "), stdout.String(), stderr.String())
	if m := createdTask.FindStringSubmatch(stdout.String()); m != nil {
		Object[*v1alpha1.ZTask]{Name: m[1]}.RemoveLater(t)
	}
	return stdout.String(), err
}

// Plugin is TryPlugin that has no input and must succeed.
func Plugin(t *testing.T, args ...string) string {
	t.Helper()
	out, err := TryPlugin(t, "", args...)
	require.NoError(t, err)
	return out
}

// PluginJSON runs the plugin with --output=json, and decodes what it prints.
func PluginJSON[T any](t *testing.T, args ...string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(Plugin(t, append(args, "--output=json")...)), &value))
	return value
}

// Suggested returns the arguments of the command that the plugin's output says to paste.
func Suggested(t *testing.T, output, subcommand string) []string {
	t.Helper()
	for line := range strings.Lines(output) {
		if args, ok := strings.CutPrefix(strings.TrimSpace(line), "kubectl zfs "+subcommand+" "); ok {
			return append([]string{subcommand}, strings.Fields(args)...)
		}
	}
	require.FailNow(t, "the output suggests no "+subcommand, output)
	return nil
}

// RequireWords ends the test unless the text HasAll the words.
func RequireWords(t *testing.T, text string, words ...string) {
	t.Helper()
	require.True(t, HasAll(text, words...), "one of %q is missing from\n%s", words, text)
}
