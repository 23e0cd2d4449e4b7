package zpool

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/internal/layout"
)

const (
	// attemptPause is the least time between two runs of one step. A step causes events even if it fails or has no effect, and each event a pass.
	attemptPause = 15 * time.Second
	// attemptMemory is how long an attempt is remembered.
	attemptMemory = 8 * attemptPause
)

type attempt struct {
	at  time.Time
	err error
}

// attempts are the recent runs of steps.
type attempts struct {
	mu     sync.Mutex
	recent map[string]attempt
}

func (a *attempts) last(key string) (attempt, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	maps.DeleteFunc(a.recent, func(_ string, old attempt) bool { return time.Since(old.at) > attemptMemory })
	last, ok := a.recent[key]
	return last, ok
}

func (a *attempts) note(key string, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.recent[key] = attempt{time.Now(), err}
}

func (p *pass) attemptKey(binds []string) string {
	return string(p.obj.UID) + " " + strings.Join(binds, " ")
}

// attempt runs a step, unless that was done a moment ago: then it returns how that ended.
func (p *pass) attempt(ctx context.Context, step base.PlanStep) (ran bool, err error) {
	key := p.attemptKey(step.ApprovalKeys)
	if last, ok := p.attempts.last(key); ok && time.Since(last.at) < attemptPause {
		p.RecheckIn(attemptPause - time.Since(last.at))
		return false, last.err
	}
	err = step.Run(ctx)
	p.attempts.note(key, err)
	return true, err
}

// forgetDetachesBut makes a detach that was called off, as by a disk that left again, wait anew when it is next seen.
func (p *pass) forgetDetachesBut(steps []layout.Step) {
	p.attempts.mu.Lock()
	defer p.attempts.mu.Unlock()
	maps.DeleteFunc(p.attempts.recent, func(key string, _ attempt) bool {
		return strings.HasPrefix(key, p.attemptKey([]string{string(layout.Detach)})) &&
			!slices.ContainsFunc(steps, func(s layout.Step) bool { return p.attemptKey(s.ApprovalKeys) == key })
	})
}

// hasLasted is false when a step is first seen, and makes it wait as if it had just run. A detach needs that:
// ZFS starts a resilver some seconds after the disk has come, and until then the disk looks complete.
func (p *pass) hasLasted(binds []string) bool {
	key := p.attemptKey(binds)
	_, seen := p.attempts.last(key)
	if !seen {
		p.attempts.note(key, nil)
		p.RecheckIn(attemptPause)
	}
	return seen
}
