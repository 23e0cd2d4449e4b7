package host

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestStreamsPassThroughWithoutADeadline(t *testing.T) {
	file, data := filepath.Join(t.TempDir(), "stream"), bytes.Repeat([]byte("0123456789"), 300_000)
	run := &Exec{}
	_, err := run.Run(t.Context(), Command{Name: "dd", Args: []string{"of=" + file}, Input: iotest.HalfReader(bytes.NewReader(data)), Timeout: time.Nanosecond})
	require.NoError(t, err)
	var got bytes.Buffer
	_, err = run.Run(t.Context(), Command{Name: "cat", Args: []string{file}, Output: func(r io.Reader) error { return CopyInChunks(&got, r) }})
	require.NoError(t, err)
	assert.True(t, bytes.Equal(data, got.Bytes()))
}

func TestAStreamFailsWithWhateverFailedFirst(t *testing.T) {
	refusal := errors.New("refused")
	_, err := (&Exec{}).Run(t.Context(), Command{Name: "yes", Output: func(io.Reader) error { return refusal }})
	assert.ErrorIs(t, err, refusal)

	_, err = (&Exec{}).Run(t.Context(), Command{Name: "sh", Args: []string{"-c", "echo broken >&2; exit 3"}, Output: func(r io.Reader) error {
		return errors.Join(CopyInChunks(io.Discard, r), refusal)
	}})
	assert.ErrorContains(t, err, "broken")
	assert.NotErrorIs(t, err, refusal)
}

func TestAStreamThatChangesEndsWithItsContext(t *testing.T) {
	silent, open, err := os.Pipe()
	require.NoError(t, err)
	defer open.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err = (&Exec{}).Run(ctx, Command{Name: "sleep", Args: []string{"600"}, Input: silent, Changes: true})
	assert.ErrorIs(t, err, context.DeadlineExceeded)
}
