// Package schedule reads cron schedules as people type them.
package schedule

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // a host need not have the zones

	"github.com/robfig/cron/v3"
)

const maxLength = 128

// Schedule is a cron schedule.
type Schedule struct {
	// Text is the same for schedules that differ only in spacing and letter case.
	Text string
	cron cron.Schedule
}

// Next returns the first run after t.
func (s *Schedule) Next(t time.Time) time.Time { return s.cron.Next(t.UTC()).UTC() }

// Parse reads five cron fields or a word such as @weekly, after an optional TZ=. It returns nil for a schedule that is
// switched off.
func Parse(text string) (*Schedule, error) {
	if len(text) > maxLength {
		return nil, fmt.Errorf("a schedule has at most %d characters", maxLength)
	}
	s, err := parse(strings.Fields(text))
	if err != nil {
		return nil, fmt.Errorf(`%q: %w; write five cron fields such as "0 2 1 * *", a word such as "@weekly", or off`, text, err)
	}
	return s, nil
}

func parse(words []string) (*Schedule, error) {
	zone := "UTC"
	if len(words) > 0 {
		if key, name, ok := strings.Cut(words[0], "="); ok && (strings.EqualFold(key, "TZ") || strings.EqualFold(key, "CRON_TZ")) {
			zone, words = name, words[1:]
		}
	}
	fields := strings.ToLower(strings.Join(words, " "))
	// YAML makes false of an unquoted off.
	if slices.Contains([]string{"off", "false", "never", "none"}, fields) {
		return nil, nil
	}
	// The space after the zone must be there: the library panics without it.
	s := &Schedule{Text: "TZ=" + zone + " " + fields}
	var err error
	if s.cron, err = cron.ParseStandard(s.Text); err != nil {
		return nil, err
	}
	if every, ok := s.cron.(cron.ConstantDelaySchedule); ok && every.Delay < time.Minute {
		return nil, errors.New("that is more often than once a minute")
	}
	if s.Next(time.Now()).IsZero() {
		return nil, errors.New("there is no such day")
	}
	return s, nil
}
