// Package keylock is a fair lock on keys, which is how work is kept apart throughout the operator.
//
// A key stands for itself and for every key below it, as tank/a does for tank/a/b.
package keylock

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Mode says whom a lock keeps out.
type Mode int

const (
	// Shared keeps out only those who want Exclusive.
	Shared Mode = iota
	// Exclusive keeps out everybody.
	Exclusive
)

// ErrBusy is a lock that a pass cannot have now. The pass is to end, and is woken when the lock is free.
var ErrBusy = errors.New("it is locked")

// Locker grants the locks that are at odds with each other in the order in which they were asked for.
// Its zero value is ready for use.
type Locker struct {
	mu       sync.Mutex
	requests []*request
	tickets  uint64
}

// holder is whoever asks. Its own locks never keep it out.
type holder struct {
	id   string
	wake func()
	// ticket is its place in line.
	ticket  uint64
	refused bool
}

type request struct {
	*holder
	key     string
	mode    Mode
	granted bool
	// asleep is set while the holder is yet to be told that it can have the lock.
	asleep bool
}

func (r *request) conflicts(other *request) bool {
	covers := func(outer, inner string) bool {
		rest, ok := strings.CutPrefix(inner, outer)
		return ok && (rest == "" || rest[0] == '/')
	}
	return r.id != other.id && max(r.mode, other.mode) == Exclusive && (covers(r.key, other.key) || covers(other.key, r.key))
}

// Wait blocks until it has the lock, or ctx ends. Whoever has it must not wait for a key that overlaps it.
func (l *Locker) Wait(ctx context.Context, key string, mode Mode) (unlock func(), _ error) {
	woken := make(chan struct{}, 1)
	h := &holder{wake: func() { woken <- struct{}{} }}
	l.edit(func() {
		l.tickets++
		h.ticket, h.id = l.tickets, "#"+strconv.FormatUint(l.tickets, 10)
	})
	for ctx.Err() == nil {
		if unlock := l.try(h, key, mode); unlock != nil {
			return unlock, nil
		}
		select {
		case <-woken:
		case <-ctx.Done():
		}
	}
	l.edit(func() { l.leaveLine(h) })
	return nil, ctx.Err()
}

// Do runs work under the exclusive lock of a key. It returns when ctx ends, even if work is stuck in the kernel,
// as it can be on a suspended pool. The lock then stays taken until work returns, so stuck calls don't pile up.
func (l *Locker) Do(ctx context.Context, key string, work func() error) error {
	unlock, err := l.Wait(ctx, key, Exclusive)
	if err != nil {
		return fmt.Errorf("wait for an earlier change to %s: %w", key, err)
	}
	result := make(chan error, 1)
	go func() {
		err := work()
		unlock()
		result <- err
	}()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return fmt.Errorf("the change to %s has not finished: %w", key, ctx.Err())
	}
}

type passKey struct{ *Locker }

// Begin starts a reconciler's pass, in which Lock never blocks. Passes with one id must not overlap.
// One that was refused a lock keeps its place in line for the next, which wake asks for. wake must not block.
// The place lasts until that pass asks again or ends, so Lock suits only what the next pass will want too.
func (l *Locker) Begin(ctx context.Context, id string, wake func()) (_ context.Context, end func()) {
	h := &holder{id: id, wake: wake}
	l.edit(func() {
		l.tickets++
		h.ticket = l.tickets
		for _, r := range l.requests {
			if r.id == id {
				h.ticket, r.asleep = r.ticket, false
			}
		}
	})
	return context.WithValue(ctx, passKey{l}, h), func() {
		l.edit(func() {
			if !h.refused {
				l.leaveLine(h)
			}
		})
	}
}

// Lock takes a lock or, in a pass, fails with ErrBusy. So a pass may take any locks in any order, and cannot deadlock.
// Outside a pass it is Wait.
func (l *Locker) Lock(ctx context.Context, key string, mode Mode) (unlock func(), _ error) {
	h, inPass := ctx.Value(passKey{l}).(*holder)
	if !inPass {
		return l.Wait(ctx, key, mode)
	}
	if unlock = l.try(h, key, mode); unlock == nil {
		return nil, fmt.Errorf("%s: %w", key, ErrBusy)
	}
	return unlock, nil
}

// try returns nil if the request has to wait in line.
func (l *Locker) try(h *holder, key string, mode Mode) (unlock func()) {
	r := &request{holder: h, key: key, mode: mode}
	l.edit(func() {
		l.remove(func(earlier *request) bool {
			return earlier.id == h.id && earlier.key == key && earlier.mode == mode && !earlier.granted
		})
		l.requests = append(l.requests, r)
		if r.granted = l.isFree(r); r.granted {
			unlock = func() { l.edit(func() { l.remove(func(other *request) bool { return other == r }) }) }
		} else {
			r.asleep, h.refused = true, true
		}
	})
	return unlock
}

// isFree reports whether nothing that is at odds with the request is granted, or ahead of it in line.
func (l *Locker) isFree(r *request) bool {
	return !slices.ContainsFunc(l.requests, func(other *request) bool {
		return (other.granted || other.ticket < r.ticket) && r.conflicts(other)
	})
}

func (l *Locker) leaveLine(h *holder) {
	l.remove(func(r *request) bool { return r.id == h.id && !r.granted })
}

// remove drops requests, and wakes those who waited only for them.
func (l *Locker) remove(match func(*request) bool) {
	before := len(l.requests)
	if l.requests = slices.DeleteFunc(l.requests, match); len(l.requests) == before {
		return
	}
	for _, r := range l.requests {
		if r.asleep && l.isFree(r) {
			r.asleep = false
			r.wake()
		}
	}
}

func (l *Locker) edit(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
}
