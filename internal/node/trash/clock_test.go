package trash

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

const day = 24 * time.Hour

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func at(boot string, now, booted time.Duration) Reading {
	return Reading{BootID: boot, Now: epoch.Add(now), Booted: epoch.Add(booted)}
}

func TestHoldStartsAgainAfterAJump(t *testing.T) {
	const step = 40 * time.Second
	for name, c := range map[string]struct {
		readings []Reading
		jumped   bool
	}{
		"time passes":           {[]Reading{at("a", 9*day, 0)}, false},
		"a small correction":    {[]Reading{at("a", time.Hour, step)}, false},
		"corrections add up":    {[]Reading{at("a", time.Hour, step), at("a", 2*time.Hour, 2*step)}, true},
		"set forward":           {[]Reading{at("a", time.Hour, time.Hour)}, true},
		"set back":              {[]Reading{at("a", -time.Hour, -time.Hour)}, true},
		"a reboot":              {[]Reading{at("b", time.Hour, time.Hour), at("b", 2*day, time.Hour)}, false},
		"a reboot, days later":  {[]Reading{at("a", 9*day, 0), at("b", 9*day+time.Hour, 9*day)}, false},
		"boots into the future": {[]Reading{at("b", 2*day, 2*day)}, true},
		"boots into the past":   {[]Reading{at("b", -time.Hour, -time.Hour)}, true},
	} {
		hold, want := Hold{}.Advance(at("a", 0, 0), day), epoch
		for _, r := range c.readings {
			if hold = hold.Advance(r, day); c.jumped {
				want = r.Now
			}
		}
		assert.Equal(t, want.Add(day), hold.Until(day), name)
	}
}

func TestSettingTheClockNeverShortensTheHold(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var elapsed, offset time.Duration
		hold := Hold{}.Advance(at("a", 0, 0), day)
		for range 20 {
			elapsed += time.Duration(rapid.IntRange(0, 300).Draw(t, "minutes")) * time.Minute
			offset += rapid.SampledFrom([]time.Duration{0, 0, 0, 50 * time.Second, day, -day}).Draw(t, "step")
			r := at("a", elapsed+offset, offset)
			if hold = hold.Advance(r, day); !r.Now.Before(hold.Until(day)) {
				require.GreaterOrEqual(t, elapsed, day-stepTolerance)
			}
		}
	})
}

func TestReadClock(t *testing.T) {
	r, err := ReadClock()
	require.NoError(t, err)
	assert.Len(t, r.BootID, 36)
	assert.True(t, r.Booted.Before(r.Now))
}
