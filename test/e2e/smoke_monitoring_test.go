//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/test/gitops"
)

// watched is a mirror with a share, an export and snapshots, which Git describes and Prometheus watches.
type watched struct {
	prometheus
	repo          repository
	disks         []disk
	pool          pool
	share, volume dataset
}

// TestSmokeMonitoring takes one pool through its states, as Prometheus, Argo CD and Flux see them. The subtests build on each other.
func TestSmokeMonitoring(t *testing.T) {
	w := &watched{prometheus: startPrometheus(t), repo: repository{}, disks: plugDisks(t, series(3)...)}
	w.pool = newPool(t, "watched")
	w.share, w.volume = w.pool.datasetNamed(unique("share")), w.pool.datasetNamed(unique("volume"))
	w.bringUp(t)
	t.Run("figures", w.figures)
	t.Run("tasks", w.tasks)
	t.Run("paused", w.paused)
	t.Run("plan", w.plan)
	t.Run("pulled disk", w.pulledDisk)
	t.Run("dashboard", w.dashboard)
}

func (w *watched) bringUp(t *testing.T) {
	typo, export, set := w.pool.datasetNamed(unique("typo")), w.volume.exportNamed(unique("export")), poolSetNamed(unique("set"))
	snap := object[*v1alpha1.DatasetSnapshot]{name: unique("snapshot"), base: "dataset: " + w.share.name}
	policy := object[*v1alpha1.SnapshotPolicy]{name: unique("policy")}
	replication := object[*v1alpha1.Replication]{name: unique("replication")}
	for _, o := range []interface{ removeLater(testing.TB) }{w.share, w.volume, typo, export, set, snap, policy, replication} {
		o.removeLater(t)
	}
	selecting := func(value string) string { return fmt.Sprintf("{matchLabels: {e2e.test/watched: %s}}", value) }
	w.pool.commit(w.repo, mirror(w.disks[:2]...))
	w.share.commit(w.repo, openShare+", properties: {atime: off, recordsize: 1m}")
	w.volume.commit(w.repo, smallVolume)
	typo.commit(w.repo, "properties: {compresion: lz4}")
	export.commit(w.repo, admitClient)
	snap.commit(w.repo, "")
	policy.commit(w.repo, "keep: {daily: 1}, datasets: "+selecting(w.pool.name))
	set.commit(w.repo, "nodeSelector: "+selecting("nothing")+", template: {spec: {vdevs: [{name: data, type: stripe, selector: {model: NONE}}]}}")
	replication.commit(w.repo, fmt.Sprintf(
		`schedule: "@daily", keep: {daily: 1}, target: {pool: %s, path: copies}, datasets: %s`, w.pool.name, selecting("nothing")))
	for _, obj := range w.repo.sync(t) {
		judgeAndRecord(t, &obj, gitops.New)
	}
	kubectl(t, "label", w.share.String(), "e2e.test/watched="+w.pool.name)

	set.notReady(t, v1alpha1.ReasonNoNodesMatch)
	set.judge(t, gitops.Waiting)
	w.pool.settled(t)
	w.pool.judge(t, gitops.Ready)
	w.share.ready(t)
	w.share.judge(t, gitops.Ready)
	typo.refused(t, v1alpha1.ReasonInvalidProperty)
	typo.judge(t, gitops.Stalled)
	export.ready(t)
	export.judge(t, gitops.Ready)
	snap.ready(t)
	snap.judge(t, gitops.Ready)
	policy.await(t, "done with its first run", func(p *v1alpha1.SnapshotPolicy) bool {
		return holds(p, v1alpha1.Ready) && p.Status.LastSnapshot != nil
	})
	policy.judge(t, gitops.Ready)
	znode(server).healthy(t)
	znode(server).judge(t, gitops.Ready)
	w.repo.assertInSync(t)

	w.await(t, `zfs_operator_export_up{name=%q,protocol="iscsi"} == 1`, export.name)
	w.await(t, `zfs_operator_object_problem{name=%q,condition="Stalled",reason="InvalidProperty"}`, typo.name)
	w.await(t, `time() - zfs_operator_snapshot_policy_last_snapshot_timestamp_seconds{policy=%q,pool=%q} < 900`, policy.name, w.pool.name)
}

func (w *watched) figures(t *testing.T) {
	w.await(t, "count(up == 1) == %d", w.targets)
	w.await(t, "count(zfs_operator_agent_up == 1) == %d", w.targets-1)
	w.await(t, `zfs_operator_pool_state{node=%q,pool=%q,state="ONLINE"}`, server, w.pool.name)
	w.await(t, `zfs_operator_share_up{name=%q,protocol="nfs"} == 1`, w.share.name)
	w.await(t, `zfs_operator_dataset_volume_bytes{dataset=%q} == %d`, w.volume.zfsName(), 32<<20)

	const written = 4 << 20
	limit := server.number(t, "head -c %d /dev/urandom >%s/sample; zpool sync %s; awk '$1 == \"c_max\" { print $3 }' /proc/spl/kstat/zfs/arcstats",
		written, w.share.dir(), w.pool.name)
	assert.EqualValues(t, limit, w.await(t, "zfs_operator_arc_max_bytes{node=%q}", server)[0].number(t))
	assert.EqualValues(t, written, w.await(t, "zfs_operator_dataset_written_bytes_total{dataset=%q} >= %d", w.share.zfsName(), written)[0].number(t))
	w.await(t, "zfs_operator_disk_written_bytes_total{serial=%q} >= %d", w.disks[0].Serial, written)
	w.assertNone(t, "zfs_operator_collector_success == 0")
	w.assertNone(t, `ALERTS{pool=%q}`, w.pool.name)
}

func (w *watched) tasks(t *testing.T) {
	scrub, refused := w.pool.task(t, "Scrub"), w.pool.task(t, "Offline, disk: NOSUCH")
	offline := w.pool.task(t, "Offline, disk: %s", w.disks[0].Serial)
	offline.refused(t, v1alpha1.ReasonPlanWaiting)
	offline.judge(t, gitops.Unapproved)
	w.await(t, `zfs_operator_plan_waiting{kind="ZTask",name=%q}`, offline.name)
	refused.ends(t, v1alpha1.TaskFailed)
	refused.judge(t, gitops.Failed)
	scrub.succeeds(t)
	scrub.judge(t, gitops.Succeeded)
}

func (w *watched) paused(t *testing.T) {
	w.share.pause(t)
	w.share.judge(t, gitops.Paused)
	w.share.resume(t)
}

func (w *watched) plan(t *testing.T) {
	w.pool.commit(w.repo, mirror(w.disks...))
	w.repo.sync(t)
	w.pool.awaitPlan(t, "zpool attach")
	w.pool.judge(t, gitops.Planned)
	w.pool.commit(w.repo, mirror(w.disks[:2]...))
	w.repo.sync(t)
	w.pool.settled(t)
}

func (w *watched) pulledDisk(t *testing.T) {
	victim := w.disks[1]
	victim.pull(t)
	// ZFS may not miss a disk until it needs it.
	server.sh(t, "head -c 1M /dev/urandom >%s/sample; zpool sync %s", w.share.dir(), w.pool.name)
	w.pool.unhealthy(t, v1alpha1.ReasonDegraded, victim.Serial)
	w.pool.judge(t, gitops.Degraded)
	w.repo.assertInSync(t)

	w.await(t, `ALERTS{alertname="ZFSPoolDegraded",alertstate="firing",node=%q,pool=%q}`, server, w.pool.name)
	faulted := w.await(t, `ALERTS{alertname="ZFSDiskFaulted",alertstate="firing",pool=%q}`, w.pool.name)
	require.Len(t, faulted, 1)
	assert.Equal(t, victim.Serial, faulted[0].Labels["serial"])
}

func (w *watched) dashboard(t *testing.T) {
	text, err := os.ReadFile(chartFile("dashboard.json"))
	require.NoError(t, err)
	var dashboard struct {
		Panels []struct {
			Description string
			Targets     []struct{ Expr string }
		}
	}
	require.NoError(t, json.Unmarshal(text, &dashboard))
	require.NotEmpty(t, dashboard.Panels)
	variables := strings.NewReplacer("$node", string(server), "$pool", w.pool.name, "$__rate_interval", "5m")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			if query := variables.Replace(target.Expr); strings.HasPrefix(panel.Description, "Needs hardware") {
				_, err := w.query(query)
				assert.NoError(t, err, query)
			} else {
				w.await(t, "%s", query)
			}
		}
	}
}
