package metrics

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/scrape"
)

var (
	copyLag     = scrape.Gauge("replication_lag_seconds", "How long a copy's next transfer has been due without success.", "replication", "source")
	copySynced  = scrape.Gauge("replication_synced_timestamp_seconds", "When a copy's newest snapshot was taken.", "replication", "source")
	copySuccess = scrape.Gauge("replication_last_success_timestamp_seconds", "When a copy's last transfer ended well.", "replication", "source")

	transferSize     = scrape.Gauge("replication_transfer_bytes", "The estimated size of a running transfer.", "replication", "source")
	transferProgress = scrape.Gauge("replication_transfer_progress_ratio", "How far a running transfer has come.", "replication", "source")

	policyLag  = scrape.Gauge("snapshot_policy_lag_seconds", "How long a SnapshotPolicy's next run in a pool has been due.", "policy", "pool")
	policyLast = scrape.Gauge("snapshot_policy_last_snapshot_timestamp_seconds", "A SnapshotPolicy's last run in a pool.", "policy", "pool")
)

func (c cluster) replications(ctx context.Context, s *scrape.Samples) error {
	var list v1alpha1.ReplicationList
	err := c.cache.List(ctx, &list, client.UnsafeDisableDeepCopy)
	for _, r := range list.Items {
		for _, status := range r.Status.Copies {
			labels := []string{r.Name, status.Dataset}
			c.addLag(s, copyLag, status.Due, labels...)
			s.AddTime(copySynced, status.SyncedTo, labels...)
			s.AddTime(copySuccess, status.LastSuccess, labels...)
			if transfer := status.Transfer; transfer != nil {
				s.Add(transferSize, float64(transfer.Bytes), labels...)
				if transfer.Percent != nil {
					s.Add(transferProgress, scrape.Ratio(*transfer.Percent), labels...)
				}
			}
		}
	}
	return err
}

func (c cluster) policies(ctx context.Context, s *scrape.Samples) error {
	var list v1alpha1.SnapshotPolicyList
	err := c.cache.List(ctx, &list, client.UnsafeDisableDeepCopy)
	for _, p := range list.Items {
		for _, pool := range p.Status.Pools {
			c.addLag(s, policyLag, pool.Next, p.Name, pool.Name)
			s.AddTime(policyLast, pool.LastSnapshot, p.Name, pool.Name)
		}
	}
	return err
}

// addLag adds how long something has been due, by this process's clock, so that the lag grows while the agent is down.
func (c cluster) addLag(s *scrape.Samples, m scrape.Metric, due *metav1.Time, labels ...string) {
	if due != nil {
		s.Add(m, max(0, c.now().Sub(due.Time).Seconds()), labels...)
	}
}
