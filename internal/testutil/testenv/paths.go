package testenv

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Path returns the absolute path of a file in the repository.
func Path(t testing.TB, elem ...string) string {
	t.Helper()
	root, err := repositoryRoot()
	require.NoError(t, err)
	return filepath.Join(root, filepath.Join(elem...))
}

// Tool returns the path of a pinned program, such as helm or kubectl.
func Tool(t testing.TB, name string) string {
	t.Helper()
	dir, err := toolsDir()
	require.NoError(t, err)
	return filepath.Join(dir, name)
}

var repositoryRoot = sync.OnceValues(func() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
	}
	return "", errors.New("no go.mod above the working directory")
})

// toolsDir falls back to the lab's tools, so that a plain go test needs no set-up.
var toolsDir = sync.OnceValues(func() (string, error) {
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" {
		return dir, nil
	}
	root, err := repositoryRoot()
	if err != nil {
		return "", err
	}
	cmd := exec.Command(filepath.Join(root, "hack", "lab"), "tools")
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("KUBEBUILDER_ASSETS is not set, and hack/lab tools failed: %w", err)
	}
	return strings.TrimSpace(string(out)), nil
})
