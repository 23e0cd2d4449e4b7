package host

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func shell(script string, args ...string) Command {
	return Command{Name: "sh", Args: append([]string{"-c", script, "sh"}, args...)}
}

// fifo returns a pipe that blocks its reader until the file is closed.
func fifo(t *testing.T) *os.File {
	path := filepath.Join(t.TempDir(), "fifo")
	require.NoError(t, syscall.Mkfifo(path, 0o600))
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	require.NoError(t, err)
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func TestRunPassesInputAndAFixedLocale(t *testing.T) {
	var observed int
	e := Exec{Observe: func(Command, time.Duration, error) { observed++ }}
	c := shell(`cat; echo " $1 $LC_ALL $TZ"`, "a;b")
	c.Stdin = []byte("in")
	out, err := e.Run(t.Context(), c)
	require.NoError(t, err)
	assert.Equal(t, "in a;b C UTC\n", string(out))
	assert.Equal(t, 1, observed)
}

func TestFailureKeepsOutputAndCauseButNoSecret(t *testing.T) {
	c := shell(`echo some; printf 'no\n  luck\n' >&2; exit 3`, strings.Repeat("disk ", 90))
	c.Stdin = []byte("secret")
	out, err := new(Exec).Run(t.Context(), c)
	var exit *ExitError
	require.ErrorAs(t, err, &exit)
	assert.Equal(t, "some\n", string(out))
	assert.Equal(t, 3, exit.Code)
	assert.Nil(t, exit.Command.Stdin)
	assert.Regexp(t, `^.{120}\.\.\.: no luck$`, err.Error())

	_, err = new(Exec).Run(t.Context(), Command{Name: "no-such-program"})
	assert.ErrorIs(t, err, exec.ErrNotFound)
}

func TestDeadlineEndsTheCommandAndItsChildren(t *testing.T) {
	var e Exec
	c := shell(`sleep 600 & wait`)
	c.Timeout = 200 * time.Millisecond
	_, err := e.Run(t.Context(), c)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	_, err = e.Run(t.Context(), shell("true"))
	assert.NoError(t, err)
}

// cancelOnceStarted runs a command that writes a line to the pipe $1, and cancels it at that line.
func cancelOnceStarted(t *testing.T, e *Exec, c Command, started *os.File, then func()) ([]byte, error) {
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = started.Read(make([]byte, 1))
		cancel()
		then()
	}()
	return e.Run(ctx, c)
}

func TestShutdownLetsAWriteFinishAndStartsNoOther(t *testing.T) {
	var e Exec
	started, gate := fifo(t), fifo(t)
	c := shell(`echo >"$1"; read word <"$2"; echo $word`, started.Name(), gate.Name())
	c.Changes = true
	out, err := cancelOnceStarted(t, &e, c, started, func() { _, _ = gate.WriteString("done\n") })
	require.NoError(t, err)
	assert.Equal(t, "done\n", string(out))

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = e.Run(ended, c)
	assert.ErrorIs(t, err, context.Canceled)
}

func TestCommandThatOutlivesItsKillBlocksOnlyItsScope(t *testing.T) {
	var e Exec
	started, gate := fifo(t), fifo(t)
	// In a session of its own the child escapes the kill, and keeps the output open.
	stuck := shell(`setsid sh -c 'exec <"$2"; echo >"$1"; cat' sh "$@" & wait`, started.Name(), gate.Name())
	stuck.Scope = "sick"
	_, err := cancelOnceStarted(t, &e, stuck, started, func() {})
	require.ErrorIs(t, err, ErrStuck)

	trace := filepath.Join(t.TempDir(), "trace")
	touch := func(scope string) error {
		_, err := e.Run(t.Context(), Command{Name: "touch", Args: []string{trace}, Scope: scope})
		return err
	}
	require.ErrorIs(t, touch("sick"), ErrStuck)
	assert.NoFileExists(t, trace)
	require.NoError(t, touch("well"))

	require.NoError(t, gate.Close())
	assert.Eventually(t, func() bool { return touch("sick") == nil }, time.Minute, 10*time.Millisecond)
}

func TestFollowPassesLinesUntilCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var lines []string
	err := new(Exec).Follow(ctx, shell(`echo one; echo two; sleep 600`), func(line string) {
		if lines = append(lines, line); len(lines) == 2 {
			cancel()
		}
	})
	require.Error(t, err)
	assert.Equal(t, []string{"one", "two"}, lines)
}

func TestAHopelessWriteDoesNotWaitForItsDeadline(t *testing.T) {
	var e Exec
	c := shell(`read word <"$1"`, fifo(t).Name())
	c.Changes, c.Timeout, c.ShouldAbort = true, time.Hour, func() bool { return true }
	_, err := e.Run(t.Context(), c)
	assert.ErrorIs(t, err, context.Canceled)
}
