package retention

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/testutil/seeded"
)

func TestMain(m *testing.M) { seeded.Main(m, 40) }

const day = 24 * time.Hour

// history is a dataset under a policy.
type history struct {
	Rule
	keep  v1alpha1.Keep
	taken []time.Time
}

func newHistory(t require.TestingT, keep v1alpha1.Keep, zone string) *history {
	rule, err := Parse(v1alpha1.Retention{Keep: keep, TimeZone: zone})
	require.NoError(t, err)
	return &history{Rule: rule, keep: keep}
}

// run is one pass of the agent.
func (h *history) run(now time.Time) (expired []time.Time) {
	if _, current := h.Current(h.taken, now); !current {
		h.taken = append(h.taken, now)
	}
	expired = h.Expired(h.taken, now)
	h.taken = slices.DeleteFunc(h.taken, func(t time.Time) bool { return slices.ContainsFunc(expired, t.Equal) })
	return expired
}

// span is a kind of period as a calendar has it, worked out apart from the code under test.
type span struct {
	count int32
	name  func(time.Time) string
}

func (h *history) spans() []span {
	by := func(layout string) func(time.Time) string {
		return func(t time.Time) string { return t.In(h.zone).Format(layout) }
	}
	week := func(t time.Time) string { return fmt.Sprint(t.In(h.zone).ISOWeek()) }
	return []span{
		{h.keep.Hourly, by("2006-01-02 15 -0700")}, {h.keep.Daily, by("2006-01-02")}, {h.keep.Weekly, week},
		{h.keep.Monthly, by("2006-01")}, {h.keep.Yearly, by("2006")},
	}
}

func (s span) covered(times []time.Time) map[string]bool {
	names := map[string]bool{}
	for _, t := range times {
		names[s.name(t)] = true
	}
	return names
}

// check runs a pass, and holds it to what is promised whatever the clock says.
func (h *history) check(t *rapid.T, now time.Time) {
	before := slices.Clone(h.taken)
	expired := h.run(now)
	if slices.ContainsFunc(expired, now.Before) {
		t.Fatalf("at %s a snapshot from the future was pruned: %v", now, expired)
	}
	var most int32
	for _, s := range h.spans() {
		most += s.count
		if s.count == 0 {
			continue
		}
		was, is := s.covered(before), s.covered(h.taken)
		if !is[s.name(now)] || len(is) < min(len(was), int(s.count)) {
			t.Fatalf("at %s the periods %v became %v, and %d are to be kept", now, was, is, s.count)
		}
	}
	if past := slices.DeleteFunc(slices.Clone(h.taken), now.Before); len(past) > int(most)+1 {
		t.Fatalf("at %s it keeps %d snapshots, and the rule allows %d", now, len(past), most+1)
	}
	if again := h.run(now); len(again) > 0 {
		t.Fatalf("at %s a second pass prunes %v", now, again)
	}
}

func TestYearsWithOutagesAndClockJumps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count := func(name string, most int32) int32 { return rapid.Int32Range(0, most).Draw(t, name) }
		keep := v1alpha1.Keep{Hourly: count("hourly", 6), Daily: 1 + count("daily", 6), Weekly: count("weekly", 4), Monthly: count("monthly", 6), Yearly: count("yearly", 3)}
		zones := []string{"", "Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu"}
		h := newHistory(t, keep, rapid.SampledFrom(zones).Draw(t, "zone"))
		start := time.Date(2026, 1, 1, 0, 0, 7, 0, time.UTC)
		for now := start; now.Before(start.AddDate(4, 0, 0)); {
			// The clock is wrong by this much for one stretch of work, and right again afterwards.
			var wrong time.Duration
			if rapid.IntRange(0, 5).Draw(t, "jump") == 0 {
				wrong = time.Duration(rapid.IntRange(-50*365, 50*365).Draw(t, "days off")) * day
			}
			for range rapid.IntRange(1, 60).Draw(t, "runs") {
				h.check(t, now.Add(wrong))
				now = h.Next(now.Add(wrong)).Add(time.Second - wrong)
			}
			now = now.Add(time.Duration(rapid.IntRange(24, 24*120).Draw(t, "hours of outage")) * time.Hour)
		}
	})
}

func TestUndisturbedYears(t *testing.T) {
	h := newHistory(t, v1alpha1.Keep{Hourly: 3, Daily: 2, Weekly: 2, Monthly: 2, Yearly: 2}, "Europe/Berlin")
	// It ends in the second of the two hours that Berlin calls 02:00.
	for now := time.Date(2025, 6, 1, 0, 0, 0, 0, time.UTC); !now.After(time.Date(2027, 10, 31, 1, 0, 0, 0, time.UTC)); now = h.Next(now) {
		h.run(now)
	}
	local := func(times []time.Time) (names []string) {
		for _, at := range times {
			names = append(names, at.In(h.zone).Format("2006-01-02 15h MST"))
		}
		return names
	}
	assert.Equal(t, []string{
		"2026-01-01 00h CET", "2027-01-01 00h CET", "2027-09-01 00h CEST", "2027-10-01 00h CEST", "2027-10-18 00h CEST", "2027-10-25 00h CEST",
		"2027-10-30 00h CEST", "2027-10-31 00h CEST", "2027-10-31 01h CEST", "2027-10-31 02h CEST", "2027-10-31 02h CET",
	}, local(h.taken))

	assert.Empty(t, h.run(time.Unix(0, 0)), "a clock that jumps back costs nothing")
	assert.Equal(t, []string{
		"1970-01-01 01h CET", "2026-01-01 00h CET", "2027-09-01 00h CEST", "2027-10-18 00h CEST", "2027-10-30 00h CEST", "2027-10-31 01h CEST",
	}, local(h.run(time.Date(2099, 1, 1, 0, 0, 0, 0, time.UTC))), "a jump ahead costs the oldest of each length, and what the jump back took")
}

func TestNames(t *testing.T) {
	at := time.Date(2026, 12, 26, 8, 0, 1, 0, time.FixedZone("", 3600))
	name := OfPolicy("a").Name(at)
	assert.Equal(t, "auto_a_2026-12-26T07.00.01Z", name)
	back, ok := OfPolicy("a").Time(name)
	assert.True(t, ok && back.Equal(at))
	for _, other := range []string{OfPolicy("a-b").Name(at), OfReplication("a").Name(at), name + "-mine", "2026-12-26T07.00.01Z"} {
		_, ok := OfPolicy("a").Time(other)
		assert.False(t, ok, other)
	}
	_, err := Parse(v1alpha1.Retention{Keep: v1alpha1.Keep{Daily: 1}, TimeZone: "Berlin"})
	assert.ErrorContains(t, err, "Europe/Berlin")
}
