package outcome

import (
	"math"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/layout/capacity"
)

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
