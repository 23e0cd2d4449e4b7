package metrics

import (
	"context"
	"errors"

	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

var (
	datasetInfo      = gauge("dataset_info", "1, with the Dataset and the claim that a dataset belongs to.", "pool", "dataset", "name", "claim")
	datasetUsed      = gauge("dataset_used_bytes", "Space that a dataset uses, with its snapshots and children.", "pool", "dataset")
	datasetAvailable = gauge("dataset_available_bytes", "Space left for a dataset, within its quotas.", "pool", "dataset")
	datasetVolume    = gauge("dataset_volume_bytes", "The size of a zvol.", "pool", "dataset")

	datasetReads   = counter("dataset_reads_total", "Reads from a dataset, those that the ARC answers too.", "pool", "dataset")
	datasetWrites  = counter("dataset_writes_total", "Writes to a dataset.", "pool", "dataset")
	datasetRead    = counter("dataset_read_bytes_total", "Bytes read from a dataset.", "pool", "dataset")
	datasetWritten = counter("dataset_written_bytes_total", "Bytes written to a dataset, before compression.", "pool", "dataset")
)

func (n node) datasets(ctx context.Context, s *scrape) error {
	pools, err := n.ownPools(ctx)
	for _, p := range pools {
		// The name may be another pool's by now.
		if p.Status.Health == "" {
			continue
		}
		for _, d := range n.Node.Catalog.Known(p.ZFSName()) {
			s.dataset(p.Name, d)
		}
		counts, ioErr := n.Node.ZFS.DatasetIO(p.ZFSName())
		err = errors.Join(err, ioErr)
		for name, io := range counts {
			s.add(datasetReads, float64(io.Reads), p.Name, name)
			s.add(datasetWrites, float64(io.Writes), p.Name, name)
			s.add(datasetRead, float64(io.ReadBytes), p.Name, name)
			s.add(datasetWritten, float64(io.WrittenBytes), p.Name, name)
		}
	}
	return err
}

func (s *scrape) dataset(pool string, d *zfs.Dataset) {
	if d.Name == zfs.PoolOf(d.Name) {
		s.add(poolUsed, float64(d.Used), pool)
		s.add(poolAvailable, float64(d.Available), pool)
	}
	if name, ok := d.Owner().Dataset(); ok {
		s.add(datasetInfo, 1, pool, d.Name, name, d.Local[zfs.MarkClaim])
	}
	s.add(datasetUsed, float64(d.Used), pool, d.Name)
	s.add(datasetAvailable, float64(d.Available), pool, d.Name)
	if d.Volume {
		s.add(datasetVolume, float64(d.VolSize), pool, d.Name)
	}
}
