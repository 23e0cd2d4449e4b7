package host

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// streamGrace is killGrace for a stream, which first has ZFS write out what it has taken.
	streamGrace = time.Minute
	pipeSize    = 1 << 20
	// ChunkSize is how much of a stream is moved at a time.
	ChunkSize = 256 << 10
)

// CopyInChunks copies a stream in whole chunks, which saves system calls where the source yields little at a time.
func CopyInChunks(to io.Writer, from io.Reader) error {
	chunk := make([]byte, ChunkSize)
	for {
		var filled int
		var err error
		for filled < len(chunk) && err == nil {
			var n int
			n, err = from.Read(chunk[filled:])
			filled += n
		}
		if filled > 0 {
			if _, err := to.Write(chunk[:filled]); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// stream runs a command with Input or Output.
func (e *Exec) stream(ctx context.Context, c *Command) ([]byte, error) {
	running, kill := context.WithCancel(ctx)
	defer kill()
	var stderr bytes.Buffer
	cmd := newProcess(running, *c)
	cmd.Stderr = &stderr
	pipe, err := startPiped(cmd, c.Input != nil)
	if err != nil {
		return nil, err
	}
	hangUp := func() { _ = pipe.Close() }
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()

	var outputErr error
	if c.Input != nil {
		go func() {
			// The command tells of a stream that ends early.
			_ = CopyInChunks(pipe, c.Input)
			hangUp()
		}()
	} else if outputErr = c.Output(pipe); outputErr != nil {
		kill()
	} else {
		hangUp()
	}

	select {
	case err = <-done:
	case <-running.Done():
		select {
		case err = <-done:
		case <-time.After(streamGrace):
			return nil, e.markStuck(c, done)
		}
	}
	switch {
	case (err != nil || outputErr != nil) && ctx.Err() != nil:
		return nil, fmt.Errorf("%s: %w", c.brief(), context.Cause(ctx))
	case outputErr != nil && cmd.ProcessState.ExitCode() <= 0:
		// The command did not fail by itself.
		return nil, outputErr
	}
	return nil, exitError(*c, err, &stderr)
}

// startPiped returns our end of a pipe to the command's input, or from its output.
func startPiped(cmd *exec.Cmd, input bool) (*os.File, error) {
	ours, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	if input {
		ours, theirs = theirs, ours
		cmd.Stdin = theirs
	} else {
		cmd.Stdout = theirs
	}
	defer theirs.Close()
	// A narrow pipe is only slower.
	_, _ = unix.FcntlInt(theirs.Fd(), unix.F_SETPIPE_SZ, pipeSize)
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, ours.Close())
	}
	return ours, nil
}
