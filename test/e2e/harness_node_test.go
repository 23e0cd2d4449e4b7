//go:build e2e

package e2e

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/hack/vmlab"
)

// node runs shell scripts as root on one machine. A script stops at its first failure.
type node string

func (n node) vm() vmlab.Node { return vmlab.Node(n) }

func quote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }

func (n node) try(format string, args ...any) (string, error) {
	ctx, cancel := bounded()
	defer cancel()
	script := fmt.Sprintf(format, args...)
	var cmd *exec.Cmd
	if lab != nil {
		cmd = lab.SSH(ctx, n.vm(), "exec sh -euc "+quote(script))
	} else {
		cmd = exec.CommandContext(ctx, nodeExec[0], slices.Concat(nodeExec[1:], []string{string(n), "sh", "-euc", script})...)
	}
	out, err := vmlab.Output(cmd)
	return strings.TrimSpace(out), err
}

func (n node) sh(t testing.TB, format string, args ...any) string {
	t.Helper()
	out, err := n.try(format, args...)
	require.NoError(t, err)
	return out
}

// await repeats a script until it prints want.
func (n node) await(t testing.TB, want, format string, args ...any) {
	t.Helper()
	eventually(t, fmt.Sprintf("%q from %s", want, fmt.Sprintf(format, args...)), func() error {
		out, err := n.try(format, args...)
		if err == nil && out != want {
			return fmt.Errorf("it prints %q", out)
		}
		return err
	})
}

// later runs a script once: when the returned function is called, or else at the end of the test.
func (n node) later(t testing.TB, format string, args ...any) (now func()) {
	now = once(func() {
		_, err := n.try(format, args...)
		assert.NoError(t, err)
	})
	t.Cleanup(now)
	return now
}

// background runs a script in a process group of its own until stop is called or the test ends.
func (n node) background(t testing.TB, script string) (stop func()) {
	t.Helper()
	pid := n.sh(t, `setsid sh -euc %s </dev/null >/dev/null 2>&1 & echo $!`, quote(script))
	return n.later(t, `kill -s TERM -- -%[1]s 2>/dev/null || exit 0; while kill -0 %[1]s 2>/dev/null; do sleep 0.2; done`, pid)
}

// tempDir makes a directory that is gone after the test. Nothing that is mounted below it is ever emptied.
func (n node) tempDir(t testing.TB, parent string) string {
	t.Helper()
	dir := parent + "/" + unique("dir")
	n.sh(t, "mkdir -p %s", dir)
	n.later(t, "rm -rf --one-file-system --preserve-root=all %s", dir)
	return dir
}

const kubeletConfig = "/etc/kubernetes/kubelet.yaml"

// reconfigureKubelet edits its configuration with these commands of sed, until the test ends.
func (n node) reconfigureKubelet(t *testing.T, edits ...string) {
	t.Helper()
	n.later(t, "mv %[1]s.saved %[1]s; systemctl restart kubelet", kubeletConfig)
	n.sh(t, "sed -i.saved -e %s %s; systemctl restart kubelet", strings.Join(mapped(edits, quote), " -e "), kubeletConfig)
}

// powerCut returns when the server has booted again.
func powerCut(t testing.TB) {
	t.Helper()
	require.NoError(t, lab.PowerCut(t.Context(), server.vm()))
}

// needPowerCut comes first in a test that cuts the power, and takes away the loop devices that would not survive it.
func needPowerCut(t testing.TB) {
	t.Helper()
	needLab(t, "cuts a node's power")
	if loopDisks {
		require.NoError(t, releaseSharedPool())
	}
}

// reboot shuts the node down cleanly, and returns when it has booted again.
func (n node) reboot(t testing.TB) {
	t.Helper()
	const bootID = "cat /proc/sys/kernel/random/boot_id"
	former := n.sh(t, bootID)
	n.sh(t, "systemd-run --on-active=1 --timer-property=AccuracySec=1 systemctl reboot")
	n.await(t, "booted", `[ "$(%s)" != %s ] && systemctl is-active --quiet kubelet && echo booted`, bootID, former)
}

// label lasts until remove is called or the test ends.
func (n node) label(t *testing.T, key, value string) (remove func()) {
	t.Helper()
	remove = once(func() { kubectl(t, "label", "node", string(n), key+"-") })
	t.Cleanup(remove)
	kubectl(t, "label", "--overwrite", "node", string(n), key+"="+value)
	return remove
}
