package base

import (
	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// TrackScan updates the progress of an active scan, and asks for a pass to refresh it: ZFS posts no event on the way.
func (p *Pass) TrackScan(scan *zfs.Scan, shown *v1alpha1.Progress) {
	work := outcome.Work{Percent: scan.Percent}
	if scan.State == zfs.ScanRunning {
		work.Left, work.Started = scan.Left, scan.Started
		p.RecheckIn(work.Recheck())
	}
	*shown = work.Progress(*shown)
}
