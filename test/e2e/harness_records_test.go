//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/hack/records"
	"github.com/zfs-operator/zfs-operator/hack/vmlab"
)

// recorder is hack/cmd/records at work in some directories. Unlike a writer it bears errors and power cuts, and goes on.
type recorder struct {
	dirs []string
	// run gives the program another verb.
	run func(verb string) (string, error)
	// start is nil in a pod, which the kubelet starts.
	start func() (stop func())
}

func buildRecords(t *testing.T) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), "records")
	build := exec.CommandContext(t.Context(), "go", "build", "-o", program, "./hack/cmd/records")
	build.Dir, build.Env = vmlab.Checkout(), append(build.Environ(), "CGO_ENABLED=0")
	_, err := vmlab.Output(build)
	require.NoError(t, err)
	return program
}

func recordOnHost(t *testing.T, program string, n node, dirs ...string) recorder {
	t.Helper()
	program = n.upload(t, program)
	line := fmt.Sprintf("%s %%s %s %s", program, path.Dir(program), strings.Join(dirs, " "))
	return recorder{
		dirs:  dirs,
		run:   func(verb string) (string, error) { return n.try(line, verb) },
		start: func() func() { return n.background(t, "exec "+fmt.Sprintf(line, "write")) },
	}
}

func recordInPod(t *testing.T, program string, p pod) recorder {
	t.Helper()
	dirs := mapped(p.claims, claim.path)
	p.hostDir, p.command = path.Dir(p.on.upload(t, program)), append([]string{"/host/program", "write", "/host"}, dirs...)
	p.on.sh(t, "chmod 777 %s; sync", p.hostDir)
	startPods(t, p)
	return recorder{dirs: dirs, run: func(verb string) (string, error) {
		// These are the pod's own mounts, at a fraction of the cost of kubectl exec.
		return p.on.try("root=/proc/$(pgrep -xf %s)/root; %s/program %s %[2]s $root%[4]s",
			quote(strings.Join(p.command, " ")), p.hostDir, verb, strings.Join(dirs, " $root"))
	}}
}

// check returns how many writes have been acknowledged, and an error if one is lost or no more are taken.
func (r recorder) check() (total int64, err error) {
	var out string
	// After a power cut, a pod takes a while to run again.
	if err := poll(func() (err error) {
		out, err = r.run("check")
		return err
	}); err != nil {
		return 0, err
	}
	var reports []records.Report
	err = json.Unmarshal([]byte(out), &reports)
	for _, report := range reports {
		if total += report.Acknowledged; len(report.Lost) > 0 {
			err = errors.Join(err, fmt.Errorf("%s has lost the records %v", report.File, report.Lost))
		}
	}
	return total, err
}
