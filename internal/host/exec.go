package host

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/go-logr/logr"
)

// Exec is the Runner that starts real processes. Its zero value is ready for use.
type Exec struct {
	// Observe, if set, is told of each finished command.
	Observe func(c Command, took time.Duration, err error)

	mu    sync.Mutex
	stuck map[*Command]struct{}
}

// Run implements Runner.
func (e *Exec) Run(ctx context.Context, c Command) ([]byte, error) {
	c.Scope = cmp.Or(c.Scope, c.Name)
	if other := e.stuckIn(c.Scope); other != nil {
		return nil, other.stuckError()
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	log := logr.FromContextOrDiscard(ctx)
	if !c.Changes {
		log = log.V(1)
	}
	ctx, cancel := c.Bound(ctx)
	defer cancel()
	run := e.run
	if c.streams() {
		run = e.stream
	}

	start := time.Now()
	out, err := run(ctx, &c)
	log.Info("ran", "command", c.String(), "took", time.Since(start).Round(time.Millisecond).String(), "ok", err == nil)
	if e.Observe != nil {
		e.Observe(c, time.Since(start), err)
	}
	return out, err
}

func (e *Exec) run(ctx context.Context, c *Command) ([]byte, error) {
	var stdout, stderr bytes.Buffer
	cmd := newProcess(ctx, *c)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()

	select {
	case err := <-done:
		if err != nil && ctx.Err() != nil {
			return nil, fmt.Errorf("%s: %w", c.brief(), ctx.Err())
		}
		return stdout.Bytes(), exitError(*c, err, &stderr)
	case <-ctx.Done():
	}
	select {
	case <-done:
		return nil, fmt.Errorf("%s: %w", c.brief(), ctx.Err())
	case <-time.After(killGrace):
		return nil, e.markStuck(c, done)
	}
}

// Follow implements Runner.
func (e *Exec) Follow(ctx context.Context, c Command, line func(string)) error {
	var stderr bytes.Buffer
	cmd := newProcess(ctx, c)
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	lines := bufio.NewScanner(stdout)
	lines.Buffer(nil, 1<<20)
	for lines.Scan() {
		line(lines.Text())
	}
	return errors.Join(lines.Err(), stdout.Close(), exitError(c, cmd.Wait(), &stderr))
}

func newProcess(ctx context.Context, c Command) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.Name, c.Args...)
	// The parsers expect untranslated output, and times that don't depend on the host's zone.
	cmd.Env = append(cmd.Environ(), "LC_ALL=C", "TZ=UTC")
	if c.Stdin != nil {
		cmd.Stdin = bytes.NewReader(c.Stdin)
	}
	// In a group of its own, so that the deadline also ends the helpers that it started.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

func exitError(c Command, err error, stderr io.Reader) error {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return c.Failed(exit.ExitCode(), stderr)
	}
	return err
}

func (e *Exec) stuckIn(scope string) *Command {
	e.mu.Lock()
	defer e.mu.Unlock()
	for c := range e.stuck {
		if c.Scope == scope {
			return c
		}
	}
	return nil
}

// markStuck refuses c's scope until c has exited, and returns the error that says so.
func (e *Exec) markStuck(c *Command, done <-chan error) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.stuck == nil {
		e.stuck = map[*Command]struct{}{}
	}
	e.stuck[c] = struct{}{}
	go func() {
		<-done
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.stuck, c)
	}()
	return c.stuckError()
}
