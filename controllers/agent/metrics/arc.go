package metrics

import (
	"context"

	"github.com/zfs-operator/zfs-operator/controllers/internal/scrape"
)

// arcMetrics are by their names in arcstats.
var arcMetrics = map[string]scrape.Metric{
	"size":      scrape.Gauge("arc_size_bytes", "The memory that the ARC holds."),
	"c":         scrape.Gauge("arc_target_bytes", "The size that the ARC aims for."),
	"c_min":     scrape.Gauge("arc_min_bytes", "The size below which the ARC does not shrink."),
	"c_max":     scrape.Gauge("arc_max_bytes", "The size beyond which the ARC does not grow."),
	"hits":      scrape.Counter("arc_hits_total", "Reads that the ARC has answered."),
	"misses":    scrape.Counter("arc_misses_total", "Reads that the ARC could not answer."),
	"l2_asize":  scrape.Gauge("l2arc_size_bytes", "The space in use on cache disks."),
	"l2_hits":   scrape.Counter("l2arc_hits_total", "Reads that cache disks have answered."),
	"l2_misses": scrape.Counter("l2arc_misses_total", "Reads that cache disks could not answer."),
}

func (n collector) arc(_ context.Context, s *scrape.Samples) error {
	stats, err := n.Node.ZFS.ARCStats()
	for name, m := range arcMetrics {
		if value, ok := stats[name]; ok {
			s.Add(m, float64(value))
		}
	}
	return err
}
