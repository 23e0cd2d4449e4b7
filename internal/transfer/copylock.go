package transfer

import (
	"context"
	"sync"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

type copyKey struct{ replication, dataset string }

type turn struct {
	cancel context.CancelCauseFunc
	over   chan struct{}
}

// turns lets one request at a time work on a copy. The newest wins: a copy has one sender, who has given up the others.
type turns struct {
	mu      sync.Mutex
	current map[copyKey]turn
}

// take ends the turn before it, and waits for that to be released. The context ends when this one must give way.
func (t *turns) take(ctx context.Context, key copyKey) (_ context.Context, release func(), _ error) {
	ctx, cancel := context.WithCancelCause(ctx)
	mine := turn{cancel, make(chan struct{})}
	for {
		other, taken := t.try(key, mine)
		if !taken {
			break
		}
		other.cancel(transient(v1alpha1.ReasonBusy, "a newer request for the copy of %s has taken over", key.dataset))
		select {
		case <-other.over:
		case <-ctx.Done():
			cancel(nil)
			return nil, nil, ctx.Err()
		}
	}
	return ctx, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.current, key)
		cancel(nil)
		close(mine.over)
	}, nil
}

func (t *turns) try(key copyKey, mine turn) (other turn, taken bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.current == nil {
		t.current = map[copyKey]turn{}
	}
	if other, taken = t.current[key]; !taken {
		t.current[key] = mine
	}
	return other, taken
}

func (t *turns) interrupt(replication string, cause error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key, current := range t.current {
		if key.replication == replication {
			current.cancel(cause)
		}
	}
}
