package metrics

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// A spare at work is listed twice and a disk may replace itself, so it takes all these to tell members apart.
var memberLabels = []string{"pool", "vdev", "role", "disk", "serial", "bay", "guid"}

var (
	poolState     = gauge("pool_state", "1 for the pool's state in the kernel, or for EXPORTED or MISSING.", "pool", "state")
	poolUsed      = gauge("pool_used_bytes", "Space that the pool's datasets use or have reserved.", "pool")
	poolAvailable = gauge("pool_available_bytes", "Space left for the pool's datasets.", "pool")
	poolDamaged   = gauge("pool_damaged_files", "Files and other objects that ZFS could not repair.", "pool")
	poolTrash     = gauge("pool_trash_datasets", "Deleted datasets that can still be brought back.", "pool")
	nextScrub     = gauge("pool_next_scrub_timestamp_seconds", "When the next scrub is due; in the past until it starts.", "pool")
	scanProgress  = gauge("pool_scan_progress_ratio", "How far the running or last scan has come.", "pool", "kind", "state")
	scanEnd       = gauge("pool_scan_end_timestamp_seconds", "When the last scan ended.", "pool", "kind", "state")

	vdevState  = gauge("vdev_state", "1 for the state of a top-level vdev.", "pool", "vdev", "role", "state")
	vdevSize   = gauge("vdev_size_bytes", "The raw size of a top-level vdev, rounded.", "pool", "vdev", "role")
	vdevFill   = gauge("vdev_allocated_ratio", "How full a top-level vdev is.", "pool", "vdev", "role")
	vdevErrors = counter("vdev_errors_total", "Errors of a vdev as a whole since the last import or clear.", "pool", "vdev", "role", "type")

	memberState  = gauge("member_state", "1 for the state of a pool's disk.", with(memberLabels, "state")...)
	memberErrors = counter("member_errors_total", "Errors of a pool's disk since the last import or clear.", with(memberLabels, "type")...)
)

func with(labels []string, more ...string) []string { return slices.Concat(labels, more) }

// ownPools returns the node's ZPools that have, or once had, a pool.
func (n node) ownPools(ctx context.Context) ([]*v1alpha1.ZPool, error) {
	var list v1alpha1.ZPoolList
	err := n.Client.List(ctx, &list, shared)
	var pools []*v1alpha1.ZPool
	for i := range list.Items {
		if p := &list.Items[i]; p.Spec.NodeName == n.NodeName && p.Status.GUID != "" {
			pools = append(pools, p)
		}
	}
	return pools, err
}

func (n node) pools(ctx context.Context, s *scrape) error {
	pools, err := n.ownPools(ctx)
	for _, p := range pools {
		state, stateErr := n.Node.ZFS.State(p.ZFSName())
		switch absent := errors.Is(stateErr, zfs.ErrNotImported); {
		case absent && p.Status.Summary == v1alpha1.ReasonExported:
			s.add(poolState, 1, p.Name, "EXPORTED")
		case absent:
			s.add(poolState, 1, p.Name, "MISSING")
		case stateErr != nil:
			err = errors.Join(err, stateErr)
		default:
			s.add(poolState, 1, p.Name, state)
			// The status of a pool that cannot be read still has the tree from before.
			if state != "SUSPENDED" && p.Status.Health != "" {
				s.poolStatus(p.Name, &p.Status)
			}
		}
	}
	return err
}

func (s *scrape) poolStatus(pool string, status *v1alpha1.ZPoolStatus) {
	s.add(poolDamaged, float64(status.Damage.Count), pool)
	s.add(poolTrash, float64(status.Trash.Count), pool)
	s.addTime(nextScrub, status.Scrub.Next, pool)

	scan := status.Scan
	s.addTime(scanEnd, scan.EndTime, pool, scan.Kind, scan.State)
	if scan.State == string(zfs.ScanFinished) {
		s.add(scanProgress, 1, pool, scan.Kind, scan.State)
	} else if scan.Percent != nil {
		s.add(scanProgress, ratio(*scan.Percent), pool, scan.Kind, scan.State)
	}

	for _, v := range status.Vdevs {
		vdev := []string{pool, v.Name, v.Role}
		s.add(vdevState, 1, with(vdev, v.State)...)
		s.errorCounts(vdevErrors, v.Errors, vdev)
		if size, err := resource.ParseQuantity(string(v.Size)); err == nil {
			s.add(vdevSize, size.AsApproximateFloat64(), vdev...)
			s.add(vdevFill, ratio(v.Percent), vdev...)
		}
		for _, m := range v.Disks {
			member := with(vdev, m.ID, m.Serial, m.Bay, m.GUID)
			s.add(memberState, 1, with(member, m.State)...)
			s.errorCounts(memberErrors, m.Errors, member)
		}
	}
}

func (s *scrape) errorCounts(m metric, counts v1alpha1.ErrorCounts, labels []string) {
	s.add(m, float64(counts.Read), with(labels, "read")...)
	s.add(m, float64(counts.Write), with(labels, "write")...)
	s.add(m, float64(counts.Checksum), with(labels, "checksum")...)
}
