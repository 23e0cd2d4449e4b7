package transfer

import (
	"context"
	"strings"
	"sync"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/host/keylock"
)

// copyLocks lets one request at a time work on a copy. The newest wins: a copy has one sender, who has given up the others.
type copyLocks struct {
	locker keylock.Locker

	mu sync.Mutex
	// newest cancels the last request for each key, which has cancelled the one before it.
	newest map[string]*context.CancelCauseFunc
}

func newCopyLocks() *copyLocks { return &copyLocks{newest: map[string]*context.CancelCauseFunc{}} }

// lock cancels the earlier request for a copy, and waits for it to end. The context ends when this one must give way.
func (l *copyLocks) lock(ctx context.Context, replication, dataset string) (_ context.Context, unlock func(), _ error) {
	key := replication + "/" + dataset
	ctx, cancel := context.WithCancelCause(ctx)
	l.mu.Lock()
	if earlier := l.newest[key]; earlier != nil {
		(*earlier)(transient(v1alpha1.ReasonBusy, "a newer request for the copy of %s has taken over", dataset))
	}
	l.newest[key] = &cancel
	l.mu.Unlock()
	context.AfterFunc(ctx, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.newest[key] == &cancel {
			delete(l.newest, key)
		}
	})

	release, err := l.locker.Wait(ctx, key, keylock.Exclusive)
	if err != nil {
		return nil, nil, context.Cause(ctx)
	}
	return ctx, func() {
		cancel(nil)
		release()
	}, nil
}

// interrupt cancels the requests for all copies of a Replication.
func (l *copyLocks) interrupt(replication string, cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for key, cancel := range l.newest {
		if strings.HasPrefix(key, replication+"/") {
			(*cancel)(cause)
		}
	}
}
