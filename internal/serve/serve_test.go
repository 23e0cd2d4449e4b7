package serve

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRefusalSurvivesWrapping(t *testing.T) {
	var refusal *Refusal
	require.ErrorAs(t, fmt.Errorf("share: %w", Refuse(Conflict, "%s is taken", "/tank")), &refusal)
	assert.Equal(t, &Refusal{Conflict, "/tank is taken"}, refusal)
}

func TestCheckOwner(t *testing.T) {
	for _, owner := range []string{"media", "ZVolExport/" + strings.Repeat("a", 253)} {
		assert.NoError(t, CheckOwner(owner))
	}
	for _, owner := range []string{"", "a b", "a\n", "é", strings.Repeat("a", 281)} {
		assert.Error(t, CheckOwner(owner), "%q", owner)
	}
}

func TestRecordKeysAreDistinctFileNames(t *testing.T) {
	assert.NotContains(t, RecordKey("../../etc/passwd"), "/")
	assert.NotEqual(t, RecordKey("a/b"), RecordKey("a%2Fb"))
}

func TestTurnsOfOneKeyNeverOverlap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var turns Turns
		var all sync.WaitGroup
		start := time.Now()
		for range 10 {
			all.Go(func() {
				assert.NoError(t, turns.Do(t.Context(), "key", func() error { time.Sleep(time.Second); return nil }))
			})
		}
		all.Wait()
		assert.Equal(t, 10*time.Second, time.Since(start))
	})
}

func TestStuckWorkHoldsOnlyItsOwnKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var turns Turns
		unstick, started := make(chan struct{}), 0
		for range 3 {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			err := turns.Do(ctx, "stuck", func() error { started++; <-unstick; return nil })
			cancel()
			require.ErrorIs(t, err, context.DeadlineExceeded)
		}
		assert.Equal(t, 1, started)

		result := errors.New("result")
		assert.Equal(t, result, turns.Do(t.Context(), "other", func() error { return result }))
		close(unstick)
		assert.Equal(t, result, turns.Do(t.Context(), "stuck", func() error { return result }))
	})
}
