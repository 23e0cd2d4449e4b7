//go:build e2e

package framework

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/hack/vmlab"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// Node is one machine, on which it runs shell scripts as root. A script stops at its first failure.
type Node string

// VM is the node as a machine of the lab.
func (n Node) VM() vmlab.Node { return vmlab.Node(n) }

// Quote makes one word of s for a shell.
func Quote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }

// Try runs a script, and returns its standard output without the space around it.
func (n Node) Try(format string, args ...any) (string, error) {
	ctx, cancel := Bounded()
	defer cancel()
	script := fmt.Sprintf(format, args...)
	var cmd *exec.Cmd
	if Lab != nil {
		cmd = Lab.SSH(ctx, n.VM(), "exec sh -euc "+Quote(script))
	} else {
		cmd = exec.CommandContext(ctx, nodeExec[0], slices.Concat(nodeExec[1:], []string{string(n), "sh", "-euc", script})...)
	}
	out, err := vmlab.Output(cmd)
	return strings.TrimSpace(out), err
}

// Sh is Try that must succeed.
func (n Node) Sh(t testing.TB, format string, args ...any) string {
	t.Helper()
	out, err := n.Try(format, args...)
	require.NoError(t, err)
	return out
}

// Await repeats a script until it prints want.
func (n Node) Await(t testing.TB, want, format string, args ...any) {
	t.Helper()
	Eventually(t, fmt.Sprintf("%q from %s", want, fmt.Sprintf(format, args...)), func() error {
		out, err := n.Try(format, args...)
		if err == nil && out != want {
			return fmt.Errorf("it prints %q", out)
		}
		return err
	})
}

// Later runs a script once: when the returned function is called, or else at the end of the test.
func (n Node) Later(t testing.TB, format string, args ...any) (now func()) {
	now = Once(func() {
		_, err := n.Try(format, args...)
		assert.NoError(t, err)
	})
	t.Cleanup(now)
	return now
}

// Background runs a script in a process group of its own until stop is called or the test ends.
func (n Node) Background(t testing.TB, script string) (stop func()) {
	t.Helper()
	pid := n.Sh(t, `setsid sh -euc %s </dev/null >/dev/null 2>&1 & echo $!`, Quote(script))
	return n.Later(t, `kill -s TERM -- -%[1]s 2>/dev/null || exit 0; while kill -0 %[1]s 2>/dev/null; do sleep 0.2; done`, pid)
}

// TempDir makes a directory that is gone after the test. Nothing that is mounted below it is ever emptied.
func (n Node) TempDir(t testing.TB, parent string) string {
	t.Helper()
	dir := parent + "/" + Unique("dir")
	n.Sh(t, "mkdir -p %s", dir)
	n.Later(t, "rm -rf --one-file-system --preserve-root=all %s", dir)
	return dir
}

const kubeletConfig = "/etc/kubernetes/kubelet.yaml"

// ReconfigureKubelet edits its configuration with these commands of sed, until the test ends.
func (n Node) ReconfigureKubelet(t testing.TB, edits ...string) {
	t.Helper()
	n.Later(t, "mv %[1]s.saved %[1]s; systemctl restart kubelet", kubeletConfig)
	n.Sh(t, "sed -i.saved -e %s %s; systemctl restart kubelet", strings.Join(Mapped(edits, Quote), " -e "), kubeletConfig)
}

// PowerCut cuts the server's power, and returns when it has booted again.
func PowerCut(t testing.TB) {
	t.Helper()
	require.NoError(t, Lab.PowerCut(t.Context(), Server.VM()))
}

// NeedPowerCut comes first in a test that cuts the power, and takes away the loop devices that would not survive it.
func NeedPowerCut(t testing.TB) {
	t.Helper()
	NeedLab(t, "cuts a node's power")
	if loopDisks {
		require.NoError(t, ReleaseSharedPool())
	}
}

// Reboot shuts the node down cleanly, and returns when it has booted again.
func (n Node) Reboot(t testing.TB) {
	t.Helper()
	const bootID = "cat /proc/sys/kernel/random/boot_id"
	former := n.Sh(t, bootID)
	n.Sh(t, "systemd-run --on-active=1 --timer-property=AccuracySec=1 systemctl reboot")
	n.Await(t, "booted", `[ "$(%s)" != %s ] && systemctl is-active --quiet kubelet && echo booted`, bootID, former)
}

// Label labels the Node until remove is called or the test ends.
func (n Node) Label(t *testing.T, key, value string) (remove func()) {
	t.Helper()
	remove = Once(func() { Kubectl(t, "label", "node", string(n), key+"-") })
	t.Cleanup(remove)
	Kubectl(t, "label", "--overwrite", "node", string(n), key+"="+value)
	return remove
}

// Upload copies a program to the node for the length of the test, and returns its path there.
func (n Node) Upload(t testing.TB, program string) string {
	t.Helper()
	file, err := os.Open(program)
	require.NoError(t, err)
	defer func() { _ = file.Close() }()
	path := n.TempDir(t, "/var/tmp") + "/program"
	cmd := Lab.SSH(t.Context(), n.VM(), fmt.Sprintf("cat >%[1]s && chmod +x %[1]s", path))
	cmd.Stdin = file
	_, err = vmlab.Output(cmd)
	require.NoError(t, err)
	return path
}

// Blackhole drops what the node sends to a TCP port, until restore is called or the test ends.
func (n Node) Blackhole(t *testing.T, port int) (restore func()) {
	t.Helper()
	return n.Drop(t, fmt.Sprint("dport ", port))
}

// Drop is Blackhole for any ports, as ip rule takes them.
func (n Node) Drop(t *testing.T, ports string) (restore func()) {
	t.Helper()
	rule := "priority 100 ipproto tcp " + ports + " blackhole"
	n.Sh(t, "ip rule add %s", rule)
	return n.Later(t, "ip rule delete %s", rule)
}

// DropCaches makes the next reads come from the volumes.
func (n Node) DropCaches(t *testing.T) {
	t.Helper()
	n.Sh(t, "echo 1 >/proc/sys/vm/drop_caches")
}

// Number runs a script that prints an integer, and returns that.
func (n Node) Number(t testing.TB, format string, args ...any) int64 {
	t.Helper()
	number, err := strconv.ParseInt(n.Sh(t, format, args...), 10, 64)
	require.NoError(t, err)
	return number
}

// ZFSSeries is the series of the server's module.
func ZFSSeries(t *testing.T) zfs.Series {
	t.Helper()
	series := zfs.Version(Server.Sh(t, "cat /sys/module/zfs/version")).Series()
	require.NotZero(t, series)
	return series
}

// TuneZFS sets a parameter of the server's module until restore is called or the test ends. Such a test is not parallel.
func TuneZFS(t *testing.T, name string, value int) (restore func()) {
	t.Helper()
	NeedLab(t, "changes a parameter of the ZFS module")
	file := "/sys/module/zfs/parameters/" + name
	return Server.Later(t, "echo %s >%s", Server.Sh(t, "cat %[1]s; echo %[2]d >%[1]s", file, value), file)
}
