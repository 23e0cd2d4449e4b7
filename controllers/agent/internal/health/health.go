// Package health has what the reconcilers share about SMART: a ZNode's settings, and the words for what a disk reports.
package health

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/disks/smart"
	"github.com/zfs-operator/zfs-operator/internal/schedule"
)

// Describe gives what a ZNode's status holds of an entry, or nil if the disk has not been asked.
func Describe(e smart.Entry) *v1alpha1.DiskHealth {
	if e.Verdict == "" {
		return nil
	}
	return &v1alpha1.DiskHealth{
		Verdict: v1alpha1.SMARTVerdict(e.Verdict), Reason: e.Reason, Reallocated: e.Reallocated, Pending: e.Pending, Wear: e.Wear, SelfTest: e.SelfTest,
	}
}

// Warnings has a sentence for each of the entries that has one of these verdicts.
func Warnings(entries []smart.Entry, verdicts ...smart.Verdict) (sentences []string) {
	for _, e := range entries {
		if slices.Contains(verdicts, e.Verdict) {
			sentences = append(sentences, v1alpha1.DiskLabel(cmp.Or(e.Disk.Serial, e.Disk.ID), e.Disk.Bay)+" "+e.Reason)
		}
	}
	return sentences
}

const (
	defaultInterval = 15 * time.Minute
	leastInterval   = time.Minute
)

// Settings are a ZNode's checked spec.smart.
type Settings struct {
	// Interval is 0 if SMART is off.
	Interval time.Duration
	tests    map[smart.Test]*schedule.Schedule
}

// Parse leaves out a schedule that is wrong, and returns the rest with the error.
func Parse(spec v1alpha1.SMARTSettings) (s Settings, problem error) {
	s = Settings{Interval: defaultInterval, tests: map[smart.Test]*schedule.Schedule{}}
	if spec.Interval != nil {
		if s.Interval = spec.Interval.Duration; s.Interval > 0 {
			s.Interval = max(s.Interval, leastInterval)
		}
	}
	add := func(test smart.Test, typed *v1alpha1.Schedule) {
		if typed == nil {
			return
		}
		text, err := typed.Schedule.Text()
		if err == nil {
			s.tests[test], err = schedule.Parse(text)
		}
		if err != nil {
			problem = outcome.Stall(v1alpha1.ReasonInvalidSchedule, fmt.Sprintf("spec.smart.%sTest.schedule: %v", test, err))
		}
	}
	add(smart.Short, spec.ShortTest)
	add(smart.Long, spec.LongTest)
	return s, problem
}

// NextTest returns the self-test that is due first, and when. The long one wins once it is due, since it includes the short.
func (s Settings) NextTest(e smart.Entry, now time.Time) (test smart.Test, due time.Time) {
	for _, candidate := range []smart.Test{smart.Short, smart.Long} {
		last, counted := e.Tested[candidate]
		if s.tests[candidate] == nil || !counted {
			continue
		}
		if at := s.tests[candidate].Next(last); test == "" || at.Before(due) || !at.After(now) {
			test, due = candidate, at
		}
	}
	return test, due
}

// NextReading is when to ask a disk again. A test that had to wait is tried again with each reading.
func (s Settings) NextReading(e smart.Entry, now time.Time) time.Time {
	if e.Asked.After(now) {
		// The clock was set back.
		return now
	}
	next := e.Asked.Add(s.Interval)
	if test, due := s.NextTest(e, now); test != "" && due.After(e.Asked) && due.Before(next) {
		return due
	}
	return next
}

// StartSchedules starts a new schedule from now, so that it has missed nothing, and forgets one that is off.
func (s Settings) StartSchedules(e smart.Entry, now time.Time) smart.Entry {
	tested := map[smart.Test]time.Time{}
	for test, schedule := range s.tests {
		if last, counted := e.Tested[test]; schedule != nil && counted && !last.After(now) {
			tested[test] = last
		} else if schedule != nil {
			tested[test] = now
		}
	}
	e.Tested = tested
	return e
}
