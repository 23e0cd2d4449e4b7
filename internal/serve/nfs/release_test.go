package nfs

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReleaseQueuesNoFlushBehindOthers(t *testing.T) {
	h := newFakeHost(t, t.TempDir())
	release := func(lastFlush time.Duration) time.Duration {
		h.write(flushFile, fmt.Sprintln(time.Now().Add(lastFlush).Unix()))
		wait, err := h.server().Release(t.Context())
		require.NoError(t, err)
		return wait
	}

	assert.InDelta(t, 60, release(time.Hour).Minutes(), 1)
	assert.Empty(t, h.commands)

	assert.Zero(t, release(-time.Second))
	assert.Equal(t, []string{"exportfs -f"}, h.commands)
}
