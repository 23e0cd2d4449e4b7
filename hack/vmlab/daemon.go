package vmlab

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const launcher = "/sbin/start-stop-daemon"

// A daemon is a process that outlives the command that started it. It runs as the calling user.
type daemon struct {
	name  string
	dir   string // holds its pid file and log; its command line must mention this directory
	netns string // empty for the caller's
}

func (l *Lab) daemon(name string) daemon { return daemon{name: name, dir: l.dir, netns: l.netns} }

func (d daemon) pidFile() string { return filepath.Join(d.dir, d.name+".pid") }
func (d daemon) logFile() string { return filepath.Join(d.dir, d.name+".log") }

// start does nothing if the daemon is running.
func (d daemon) start(ctx context.Context, program string, args ...string) error {
	if d.running() {
		return nil
	}
	program, err := exec.LookPath(program)
	if err != nil {
		return err
	}
	if err := os.Remove(d.pidFile()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	launch := []string{launcher, "--start", "--background", "--make-pidfile",
		"--pidfile", d.pidFile(), "--output", d.logFile(), "--startas", program}
	args = append([]string{"--"}, args...)
	cmd := exec.CommandContext(ctx, launch[0], append(launch[1:], args...)...)
	if d.netns != "" {
		me, err := user.Current()
		if err != nil {
			return err
		}
		enter := append([]string{"nsenter", "--net=" + netnsPath(d.netns)}, launch...)
		cmd = asRoot(ctx, append(append(enter, "--chuid", me.Username), args...)...)
	}
	if err := run(cmd); err != nil {
		return err
	}
	d.awaitExec(ctx)
	return nil
}

// awaitExec covers the moment in which the launcher becomes the program: its command line is empty then, as if it had died.
// One that does die is for the caller's next wait to report.
func (d daemon) awaitExec(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_ = waitFor(ctx, d.name+" to start", func(context.Context) error {
		pid, ok := d.pid()
		if cmdline, _ := commandLine(pid); ok && len(cmdline) > 0 && !bytes.HasPrefix(cmdline, []byte(launcher)) {
			return nil
		}
		return errors.New("the launcher has not become the program")
	})
}

func commandLine(pid int) ([]byte, error) { return os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)) }

// pid checks the command line, because pids are reused and a pid file survives a reboot.
func (d daemon) pid() (int, bool) {
	text, err := os.ReadFile(d.pidFile())
	if err != nil {
		return 0, false
	}
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return 0, false
	}
	cmdline, err := commandLine(pid)
	return pid, err == nil && bytes.Contains(cmdline, []byte(d.dir+"/"))
}

func (d daemon) running() bool {
	_, ok := d.pid()
	return ok
}

// kill ends the daemon and its children without warning.
func (d daemon) kill(ctx context.Context) error {
	pid, ok := d.pid()
	if !ok {
		return nil
	}
	group, err := syscall.Getpgid(pid)
	if err == nil {
		err = syscall.Kill(-group, syscall.SIGKILL)
	}
	if err != nil && !errors.Is(err, syscall.ESRCH) {
		return fmt.Errorf("kill %s: %w", d.name, err)
	}
	return waitFor(ctx, d.name+" to exit", func(context.Context) error {
		// Ports and file locks are free only once every thread has gone. Nobody may reap the zombie.
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		if err != nil || bytes.Contains(status, []byte("(zombie)")) && bytes.Contains(status, []byte("Threads:\t1\n")) {
			return nil
		}
		return fmt.Errorf("process %d is still there", pid)
	})
}

func (d daemon) obituary() error {
	log, _ := os.ReadFile(d.logFile())
	return fmt.Errorf("%s is not running; %s ends with:\n%s", d.name, d.logFile(), log[max(0, len(log)-1000):])
}
