package serve

import (
	"context"
	"fmt"
	"sync"
)

// Turns runs one piece of work at a time for each key. Its zero value is ready for use.
type Turns struct {
	mu   sync.Mutex
	busy map[string]chan struct{}
}

// Do waits for the key's turn and runs work. It returns when ctx ends, even if work is stuck in the kernel,
// as it can be on a suspended pool. The turn then stays taken until work returns, so stuck calls don't pile up.
func (t *Turns) Do(ctx context.Context, key string, work func() error) error {
	release, err := t.take(ctx, key)
	if err != nil {
		return fmt.Errorf("wait for an earlier change to %s: %w", key, err)
	}
	result := make(chan error, 1)
	go func() {
		err := work()
		release()
		result <- err
	}()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return fmt.Errorf("the change to %s has not finished: %w", key, ctx.Err())
	}
}

func (t *Turns) take(ctx context.Context, key string) (release func(), err error) {
	for ctx.Err() == nil {
		t.mu.Lock()
		done, taken := t.busy[key]
		if !taken {
			if t.busy == nil {
				t.busy = map[string]chan struct{}{}
			}
			done = make(chan struct{})
			t.busy[key] = done
		}
		t.mu.Unlock()
		if !taken {
			return func() {
				t.mu.Lock()
				defer t.mu.Unlock()
				delete(t.busy, key)
				close(done)
			}, nil
		}
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}
