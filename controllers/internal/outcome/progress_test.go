package outcome

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

func TestTimeLeft(t *testing.T) {
	for want, work := range map[string]Work{
		"":      {Percent: 0, Started: time.Now().Add(-time.Hour)},
		"1m":    {Percent: 99.9, Left: time.Second},
		"10m":   {Percent: 50, Left: 10*time.Minute + 12*time.Second},
		"1h20m": {Percent: 50, Left: 83 * time.Minute},
		"51h":   {Percent: 50, Left: 51*time.Hour + 12*time.Minute},
		"3h":    {Percent: 25, Started: time.Now().Add(-time.Hour)},
		"9999h": {Percent: 1e-9, Started: time.Now().Add(-time.Hour)},
	} {
		assert.Equal(t, want, work.Progress(v1alpha1.Progress{}).TimeLeft)
	}
}

func TestWaveringEstimateCausesFewWrites(t *testing.T) {
	const total, readings = 20 * time.Hour, 5000
	var shown v1alpha1.Progress
	writes := 0
	for i := range readings {
		done := float64(i) / readings
		left := time.Duration((1 - done) * float64(total) * (0.95 + 0.1*float64(i%2)))
		if now := (Work{Percent: 100 * done, Left: left}).Progress(shown); !assert.ObjectsAreEqual(now, shown) {
			shown = now
			writes++
		}
	}
	assert.InDelta(t, 110, writes, 10)
}
