package metrics

import "context"

// arcMetrics are by their names in arcstats.
var arcMetrics = map[string]metric{
	"size":      gauge("arc_size_bytes", "The memory that the ARC holds."),
	"c":         gauge("arc_target_bytes", "The size that the ARC aims for."),
	"c_min":     gauge("arc_min_bytes", "The size below which the ARC does not shrink."),
	"c_max":     gauge("arc_max_bytes", "The size beyond which the ARC does not grow."),
	"hits":      counter("arc_hits_total", "Reads that the ARC has answered."),
	"misses":    counter("arc_misses_total", "Reads that the ARC could not answer."),
	"l2_asize":  gauge("l2arc_size_bytes", "The space in use on cache disks."),
	"l2_hits":   counter("l2arc_hits_total", "Reads that cache disks have answered."),
	"l2_misses": counter("l2arc_misses_total", "Reads that cache disks could not answer."),
}

func (n node) arc(_ context.Context, s *scrape) error {
	stats, err := n.Node.ZFS.ARCStats()
	for name, m := range arcMetrics {
		if value, ok := stats[name]; ok {
			s.add(m, float64(value))
		}
	}
	return err
}
