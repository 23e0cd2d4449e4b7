// Package host runs commands and keeps files on the machine that the process runs on.
package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const defaultTimeout = 2 * time.Minute

// killGrace is how long a killed process may take to exit before it counts as stuck.
const killGrace = 2 * time.Second

// abortPollInterval is how often a running command is asked whether to abort.
const abortPollInterval = 2 * time.Second

// ErrStuck means that a command has outlived its deadline and its kill signal.
var ErrStuck = errors.New("stuck in the kernel")

// Command is a program with its arguments. No shell sees them.
type Command struct {
	Name string
	Args []string
	// Stdin is the standard input. It is never logged, so it may hold a secret.
	Stdin []byte
	// Input is streamed to the command. Run does not wait for a Read that blocks after the command has exited.
	Input io.Reader
	// Output reads the command's output while it runs, and an error from it ends the command.
	// A command has at most one of Input and Output. With either it has no deadline, and it ends with its context.
	Output func(io.Reader) error
	// Timeout is how long the command may run. It defaults to two minutes.
	Timeout time.Duration
	// Hopeless, if set, is polled every few seconds. Once it returns true, the command ends as at its deadline.
	Hopeless func() bool
	// Scope names what the command works on, such as a pool. While one command of a scope is stuck,
	// no other is started, so that they don't pile up. The default is the program's name.
	Scope string
	// Changes marks a command that writes; those are logged by default.
	Changes bool
}

// String returns the command line, without quoting.
func (c Command) String() string { return strings.Join(append([]string{c.Name}, c.Args...), " ") }

func (c Command) streams() bool { return c.Input != nil || c.Output != nil }

// Bound returns the context that a Runner gives the command.
func (c Command) Bound(ctx context.Context) (context.Context, context.CancelFunc) {
	if c.streams() {
		return context.WithCancel(ctx)
	}
	if c.Changes {
		// A write is not cut short merely because we are shutting down.
		ctx = context.WithoutCancel(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(c.Timeout, defaultTimeout))
	if c.Hopeless != nil {
		go func() {
			defer cancel()
			// It ends with the command, or when that is to be aborted.
			_ = wait.PollUntilContextCancel(ctx, abortPollInterval, false, func(context.Context) (bool, error) { return c.Hopeless(), nil })
		}()
	}
	return ctx, cancel
}

// brief returns the start of the command line, so that a command with 90 disks does not bury the cause in a message.
func (c Command) brief() string {
	const most = 120
	line := c.String()
	if len(line) > most {
		return line[:most] + "..."
	}
	return line
}

func (c Command) stuckError() error { return fmt.Errorf("%s is %w", c.brief(), ErrStuck) }

// Runner runs commands.
type Runner interface {
	// Run returns the standard output, which a failed command may have too.
	Run(ctx context.Context, c Command) ([]byte, error)
	// Follow passes on each line of output until the command exits or ctx ends. It has no deadline.
	Follow(ctx context.Context, c Command, line func(string)) error
}

// ExitError is a command that ran and failed.
type ExitError struct {
	Command Command
	Code    int
	Stderr  string
}

func (e *ExitError) Error() string {
	return fmt.Sprintf("%s: %s", e.Command.brief(), cmp.Or(e.Stderr, fmt.Sprintf("exit code %d", e.Code)))
}

// Failed returns the error of a command that exited with this code and standard error.
func (c Command) Failed(code int, stderr io.Reader) *ExitError {
	text, _ := io.ReadAll(io.LimitReader(stderr, 4096)) // a buffer cannot fail
	c.Stdin, c.Input, c.Output, c.Hopeless = nil, nil, nil, nil
	return &ExitError{Command: c, Code: code, Stderr: strings.Join(strings.Fields(string(text)), " ")}
}
