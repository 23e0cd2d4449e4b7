package outcome

import (
	"math"
	"strconv"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

// Usage returns the figure to show for a number of bytes. It keeps the one shown until now
// while that is within 1% or 1 MiB, so that a busy pool does not cause a stream of status writes.
func Usage(shown v1alpha1.Usage, bytes int64) v1alpha1.Usage {
	if q, err := resource.ParseQuantity(string(shown)); err == nil {
		if old := q.AsApproximateFloat64(); math.Abs(old-float64(bytes)) <= max(old/100, 1<<20) {
			return shown
		}
	}
	value, units := float64(bytes), []string{"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"}
	for value >= 1024 {
		value, units = value/1024, units[1:]
	}
	scale := 1.0
	if value < 10 {
		scale = 100
	} else if value < 100 {
		scale = 10
	}
	return v1alpha1.Usage(strconv.FormatFloat(math.Round(value*scale)/scale, 'f', -1, 64) + units[0])
}
