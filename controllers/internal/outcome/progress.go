package outcome

import (
	"fmt"
	"math"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/layout/capacity"
)

// Work is a reading of something that takes long.
type Work struct {
	Percent float64
	// Left is somebody's estimate, if there is one. Otherwise it follows from Started, if that is set.
	Left    time.Duration
	Started time.Time
}

func (w Work) timeLeft() time.Duration {
	const longest = 9999 * time.Hour
	if w.Left > 0 || w.Percent <= 0 || w.Started.IsZero() {
		return min(w.Left, longest)
	}
	return time.Duration(min(float64(time.Since(w.Started))*(100-w.Percent)/w.Percent, float64(longest)))
}

// Progress returns the figures to show. Those shown until now stay while the whole percent is the same
// and the time is within a quarter, so that a wavering estimate does not cause a stream of status writes.
func (w Work) Progress(shown v1alpha1.Progress) v1alpha1.Progress {
	now := v1alpha1.Progress{Percent: new(int32(min(w.Percent, 99)))}
	left := w.timeLeft()
	if left <= 0 {
		return now
	}
	was, err := time.ParseDuration(shown.TimeLeft)
	if err == nil && shown.Percent != nil && *shown.Percent == *now.Percent && (left-was).Abs() <= max(was/4, time.Minute) {
		return shown
	}
	now.TimeLeft = roughly(left)
	return now
}

// Recheck is when to read the work again: about twenty times in what is left of it.
func (w Work) Recheck() time.Duration {
	return min(max(w.timeLeft()/20, 10*time.Second), 2*time.Minute)
}

func roughly(d time.Duration) string {
	switch {
	case d >= 10*time.Hour:
		d = d.Round(time.Hour)
	case d >= time.Hour:
		d = d.Round(10 * time.Minute)
	default:
		d = max(d.Round(time.Minute), time.Minute)
	}
	if d%time.Hour == 0 {
		return fmt.Sprintf("%dh", d/time.Hour)
	}
	return strings.TrimSuffix(d.String(), "0s")
}

// Usage returns the figure to show for a number of bytes. It keeps the one shown until now
// while that is within 1% or 1 MiB, so that a busy pool does not cause a stream of status writes.
func Usage(shown v1alpha1.Usage, bytes int64) v1alpha1.Usage {
	if q, err := resource.ParseQuantity(string(shown)); err == nil {
		if old := q.AsApproximateFloat64(); math.Abs(old-float64(bytes)) <= max(old/100, 1<<20) {
			return shown
		}
	}
	return v1alpha1.Usage(capacity.Format(bytes))
}
