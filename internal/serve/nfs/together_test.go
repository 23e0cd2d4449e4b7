package nfs

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/internal/host/keylock"
)

// together has all its changes wait, in order, for one that is under way. It returns their results.
func together(t *testing.T, s *Server, count int, change func(ctx context.Context, i int) error) []error {
	results := make([]error, count)
	synctest.Test(t, func(t *testing.T) {
		unlock, err := s.locks.Wait(t.Context(), turnKey, keylock.Exclusive)
		require.NoError(t, err)
		for i := range count {
			go func() { results[i] = change(t.Context(), i) }()
			synctest.Wait()
		}
		unlock()
		synctest.Wait()
	})
	return results
}

func TestChangesThatComeTogetherShareOneCommand(t *testing.T) {
	h, s := serving(t)
	var exports []Export
	for i := range 10 {
		exports = append(exports, share(fmt.Sprint("s", i), "192.0.2.1/32", "192.0.2.2/32"))
	}
	h.mount(exports...)
	for _, step := range []struct {
		name   string
		change func(ctx context.Context, i int) error
		rules  int
	}{
		{"serve", func(ctx context.Context, i int) error { return s.Serve(ctx, exports[i]) }, 20},
		{"restrict", func(ctx context.Context, i int) error {
			return s.Restrict(ctx, exports[i].Owner, exports[i].Clients[:1])
		}, 10},
		{"withdraw", func(ctx context.Context, i int) error { return s.Withdraw(ctx, exports[i].Owner) }, 0},
	} {
		h.commands = nil
		assert.Equal(t, make([]error, len(exports)), together(t, s, len(exports), step.change), step.name)
		assert.Len(t, h.commands, 1, step.name)
		assert.Len(t, h.admitted(), step.rules, step.name)
	}
}

func TestAChangeThatFailsDoesNotFailThoseThatCameWithIt(t *testing.T) {
	exports := []Export{share("settled", "192.0.2.1/32"), share("new", "192.0.2.1/32")}
	h, s := serving(t, exports[0])
	h.mount(exports[1])
	h.broken = "exportfs"
	results := together(t, s, 2, func(ctx context.Context, i int) error { return s.Serve(ctx, exports[i]) })
	require.NoError(t, results[0])
	assert.ErrorContains(t, results[1], "/tank/new is not exported")
}

func TestAnExportThatIsWithdrawnBetweenItsTurnsStaysSo(t *testing.T) {
	a := share("a", "192.0.2.1/32")
	h, s := serving(t, a)
	results := together(t, s, 2, func(ctx context.Context, i int) error {
		if i == 0 {
			return s.Serve(ctx, share("a", "192.0.2.2/32"))
		}
		return s.Withdraw(ctx, "a")
	})
	assert.Equal(t, make([]error, 2), results)
	assert.Empty(t, h.admitted())
	saved, err := s.List()
	require.NoError(t, err)
	assert.Empty(t, saved)
}
