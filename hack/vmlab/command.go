package vmlab

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// Output runs cmd and returns its stdout. A failure carries stderr and wraps the *exec.ExitError.
func Output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return string(out), fmt.Errorf("%s %s: %w: %s",
			filepath.Base(cmd.Path), strings.Join(cmd.Args[1:], " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(out), nil
}

func run(cmd *exec.Cmd) error {
	_, err := Output(cmd)
	return err
}

// asRoot goes through env(1), which finds programs in sbin whatever the user's PATH.
func asRoot(ctx context.Context, args ...string) *exec.Cmd {
	args = append([]string{"env", "PATH=/usr/sbin:/usr/bin:/sbin:/bin"}, args...)
	if os.Geteuid() != 0 {
		args = append([]string{"sudo", "--preserve-env=http_proxy,https_proxy,no_proxy"}, args...)
	}
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	// sudo passes an interrupt on to its command, and cannot pass on a kill.
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	return cmd
}

// patience bounds every wait. It is far above the usual times, which a busy host multiplies.
const patience = 10 * time.Minute

// waitFor repeats check until it succeeds, or until one of the daemons that it depends on has died.
func waitFor(ctx context.Context, what string, check func(context.Context) error, needs ...daemon) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		err := check(ctx)
		if err == nil {
			return nil
		}
		for _, d := range needs {
			if !d.running() {
				return fmt.Errorf("wait for %s: %w", what, d.obituary())
			}
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("wait for %s: %w; last seen: %w", what, ctx.Err(), err)
		case <-time.After(pause):
		}
	}
}
