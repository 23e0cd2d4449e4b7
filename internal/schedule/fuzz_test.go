package schedule

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// FuzzSchedule checks that an accepted schedule has a next time, and that it lies ahead.
func FuzzSchedule(f *testing.F) {
	for _, seed := range []string{"0 2 1 * *", "TZ=Europe/Berlin @Weekly", "TZ=", "@every -1s", "0 0 30 2 *", "*/0 * * * *", "off"} {
		f.Add(seed)
	}
	now := time.Date(2026, 3, 29, 0, 30, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, text string) {
		if s, err := Parse(text); err == nil && s != nil {
			assert.True(t, s.Next(now).After(now))
		}
	})
}
