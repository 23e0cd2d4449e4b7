package keylock

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/zfs-operator/zfs-operator/internal/testutil/seeded"
)

func TestMain(m *testing.M) { seeded.Main(m, 1000) }

type want struct {
	key  string
	mode Mode
}

func (w want) excludes(other want) bool {
	a, b := w.key+"/", other.key+"/"
	return (w.mode == Exclusive || other.mode == Exclusive) && (strings.HasPrefix(a, b) || strings.HasPrefix(b, a))
}

var anyWant = rapid.Custom(func(t *rapid.T) want {
	return want{
		rapid.SampledFrom([]string{"tank", "tank/a", "tank/a/b", "tank/ab", "tank/c", "other"}).Draw(t, "key"),
		rapid.SampledFrom([]Mode{Shared, Exclusive}).Draw(t, "mode"),
	}
})

// waiter is one call of Wait.
type waiter struct {
	want
	cancel    context.CancelFunc
	unlock    func()
	cancelled bool
}

// A waiter has its lock exactly when no earlier one that is at odds with it is left: that is exclusion, fairness, and
// that one who gives up holds up nobody.
func TestWaitersAreServedInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			var l Locker
			var line []*waiter
			leave := func(at int) {
				w := line[at]
				line = slices.Delete(line, at, at+1)
				if w.unlock != nil {
					w.unlock()
				}
				w.cancel()
				synctest.Wait()
				assert.NotEqual(t, w.cancelled, w.unlock != nil)
			}
			defer func() {
				for len(line) > 0 {
					leave(0)
				}
				assert.Empty(t, l.requests)
			}()
			for range 30 {
				if len(line) > 0 && rapid.IntRange(0, 2).Draw(t, "action") == 0 {
					leave(rapid.IntRange(0, len(line)-1).Draw(t, "who leaves"))
				} else {
					ctx, cancel := context.WithCancel(context.Background())
					w := &waiter{want: anyWant.Draw(t, "want"), cancel: cancel}
					line = append(line, w)
					go func() {
						var err error
						w.unlock, err = l.Wait(ctx, w.key, w.mode)
						w.cancelled = errors.Is(err, context.Canceled)
					}()
					synctest.Wait()
				}
				for i, w := range line {
					behind := slices.ContainsFunc(line[:i], func(earlier *waiter) bool { return earlier.excludes(w.want) })
					require.Equal(t, !behind, w.unlock != nil, "waiter %d", i)
				}
			}
		})
	})
}

// job is an object whose pass needs several locks at once.
type job struct {
	id     string
	wants  []want
	queued bool
	done   int
	// These are set while a pass runs.
	ctx     context.Context
	end     func()
	unlocks []func()
}

func (j *job) step(l *Locker, again bool) {
	if j.end == nil {
		j.queued = false
		j.ctx, j.end = l.Begin(context.Background(), j.id, func() { j.queued = true })
		return
	}
	if at := len(j.unlocks); at == len(j.wants) {
		j.done, j.queued = j.done+1, again
	} else if unlock, err := l.Lock(j.ctx, j.wants[at].key, j.wants[at].mode); err == nil {
		j.unlocks = append(j.unlocks, unlock)
		return
	}
	for _, unlock := range j.unlocks {
		unlock()
	}
	j.end()
	j.end, j.unlocks = nil, nil
}

// Passes take locks in any order, and those that are done come again at once. Yet each gets its turn.
func TestPassesExcludeEachOtherAndNoneStarves(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var l Locker
		var jobs []*job
		for i := range rapid.IntRange(2, 5).Draw(t, "jobs") {
			jobs = append(jobs, &job{id: fmt.Sprint(i), queued: true, wants: rapid.SliceOfN(anyWant, 1, 3).Draw(t, "wants")})
		}
		runnable := func(j *job) bool { return j.queued || j.end != nil }
		starved := func(j *job) bool { return j.done == 0 }
		for round := 0; slices.ContainsFunc(jobs, runnable); round++ {
			require.Less(t, round, 300, "a pass is starved")
			for _, j := range rapid.Permutation(jobs).Draw(t, "order") {
				if runnable(j) {
					j.step(&l, slices.ContainsFunc(jobs, starved))
				}
				for _, other := range jobs {
					for _, held := range j.wants[:len(j.unlocks)] {
						require.False(t, j != other && slices.ContainsFunc(other.wants[:len(other.unlocks)], held.excludes))
					}
				}
			}
		}
		assert.False(t, slices.ContainsFunc(jobs, starved), "a pass was never woken")
		assert.Empty(t, l.requests)
	})
}

func TestAPassThatNoLongerWantsALockLeavesTheLine(t *testing.T) {
	var l Locker
	unlock, err := l.Wait(t.Context(), "tank", Shared)
	require.NoError(t, err)
	defer unlock()
	pass := func(id string, modes ...Mode) (err error) {
		ctx, end := l.Begin(t.Context(), id, func() {})
		defer end()
		for _, mode := range modes {
			_, err = l.Lock(ctx, "tank/a", mode)
		}
		return err
	}
	require.ErrorIs(t, pass("writer", Exclusive), ErrBusy)
	require.ErrorIs(t, pass("reader", Shared), ErrBusy)
	require.NoError(t, pass("writer"))
	assert.NoError(t, pass("reader", Shared))
}

func TestWorkOfOneKeyNeverOverlaps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l Locker
		var all sync.WaitGroup
		start := time.Now()
		for range 10 {
			all.Go(func() {
				assert.NoError(t, l.Do(t.Context(), "key", func() error { time.Sleep(time.Second); return nil }))
			})
		}
		all.Wait()
		assert.Equal(t, 10*time.Second, time.Since(start))
	})
}

func TestStuckWorkHoldsOnlyItsOwnKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l Locker
		unstick, started := make(chan struct{}), 0
		for range 3 {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			err := l.Do(ctx, "stuck", func() error { started++; <-unstick; return nil })
			cancel()
			require.ErrorIs(t, err, context.DeadlineExceeded)
		}
		assert.Equal(t, 1, started)

		result := errors.New("result")
		assert.Equal(t, result, l.Do(t.Context(), "other", func() error { return result }))
		close(unstick)
		assert.Equal(t, result, l.Do(t.Context(), "stuck", func() error { return result }))
	})
}

func TestAPassIsNotHeldUpByThoseWhoWaitForIt(t *testing.T) {
	var l Locker
	first, _ := l.Begin(t.Context(), "first", func() {})
	second, _ := l.Begin(t.Context(), "second", func() {})
	_, err := l.Lock(first, "tank/a", Exclusive)
	require.NoError(t, err)
	_, err = l.Lock(second, "tank", Shared)
	require.ErrorIs(t, err, ErrBusy)
	_, err = l.Lock(first, "tank/b", Exclusive)
	assert.NoError(t, err)
}
