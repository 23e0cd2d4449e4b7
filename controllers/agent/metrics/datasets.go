package metrics

import (
	"context"
	"errors"

	"github.com/zfs-operator/zfs-operator/controllers/internal/scrape"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

var (
	datasetInfo      = scrape.Gauge("dataset_info", "1, with the Dataset and the claim that a dataset belongs to.", "pool", "dataset", "name", "claim")
	datasetUsed      = scrape.Gauge("dataset_used_bytes", "Space that a dataset uses, with its snapshots and children.", "pool", "dataset")
	datasetAvailable = scrape.Gauge("dataset_available_bytes", "Space left for a dataset, within its quotas.", "pool", "dataset")
	datasetVolume    = scrape.Gauge("dataset_volume_bytes", "The size of a zvol.", "pool", "dataset")

	datasetReads   = scrape.Counter("dataset_reads_total", "Reads from a dataset, those that the ARC answers too.", "pool", "dataset")
	datasetWrites  = scrape.Counter("dataset_writes_total", "Writes to a dataset.", "pool", "dataset")
	datasetRead    = scrape.Counter("dataset_read_bytes_total", "Bytes read from a dataset.", "pool", "dataset")
	datasetWritten = scrape.Counter("dataset_written_bytes_total", "Bytes written to a dataset, before compression.", "pool", "dataset")
)

func (n collector) datasets(ctx context.Context, s *scrape.Samples) error {
	pools, err := n.ownPools(ctx)
	for _, p := range pools {
		// The name may be another pool's by now.
		if p.Status.Health == "" {
			continue
		}
		for _, d := range n.Node.Pools.Of(p.ZFSName()).FindAll(func(*zfs.Dataset) bool { return true }) {
			addDataset(s, p.Name, d)
		}
		counts, ioErr := n.Node.ZFS.DatasetIO(p.ZFSName())
		err = errors.Join(err, ioErr)
		for name, io := range counts {
			s.Add(datasetReads, float64(io.Reads), p.Name, name)
			s.Add(datasetWrites, float64(io.Writes), p.Name, name)
			s.Add(datasetRead, float64(io.ReadBytes), p.Name, name)
			s.Add(datasetWritten, float64(io.WrittenBytes), p.Name, name)
		}
	}
	return err
}

func addDataset(s *scrape.Samples, pool string, d *zfs.Dataset) {
	if d.Name == zfs.PoolOf(d.Name) {
		s.Add(poolUsed, float64(d.Used), pool)
		s.Add(poolAvailable, float64(d.Available), pool)
	}
	if name, ok := d.Owner().Dataset(); ok {
		s.Add(datasetInfo, 1, pool, d.Name, name, d.Local[zfs.MarkClaim])
	}
	s.Add(datasetUsed, float64(d.Used), pool, d.Name)
	s.Add(datasetAvailable, float64(d.Available), pool, d.Name)
	if d.Volume {
		s.Add(datasetVolume, float64(d.VolSize), pool, d.Name)
	}
}
