package schedule

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNext(t *testing.T) {
	from := time.Date(2026, 12, 25, 12, 0, 0, 0, time.FixedZone("the host's", -8*3600))
	for text, want := range map[string]string{
		"0 2 1 * *":                       "2027-01-01T02:00:00Z",
		" 0  2 * * SUN ":                  "2026-12-27T02:00:00Z",
		"@Weekly":                         "2026-12-27T00:00:00Z",
		"@every 240h":                     "2027-01-04T20:00:00Z",
		"TZ=Europe/Berlin 0 2 1 * *":      "2027-01-01T01:00:00Z",
		"cron_tz=Europe/Berlin\t@monthly": "2026-12-31T23:00:00Z",
	} {
		s, err := Parse(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, s.Next(from).Format(time.RFC3339), text)
	}
}

func TestOff(t *testing.T) {
	for _, text := range []string{"off", "Off", "false", "never"} {
		s, err := Parse(text)
		require.NoError(t, err, text)
		assert.Nil(t, s, text)
	}
}

func TestMistakes(t *testing.T) {
	for _, text := range []string{
		"", "true", "monthly", "TZ=", "TZ=UTC", "CRON_TZ=Europe/Berlin", "TZ=Mars/Olympus @daily", "TZ=UTC TZ=UTC",
		"0 2 1 *", "0 0 2 1 * *", "0 25 * * *", "0 2 30 2 *", "@every 1s", "@every -1h", "*/0 * * * *", ", , , , ,",
	} {
		_, err := Parse(text)
		assert.ErrorContains(t, err, "write five cron fields", text)
	}
	_, err := Parse(strings.Repeat("1,", 100) + "1 * * * *")
	assert.ErrorContains(t, err, "at most")
}
