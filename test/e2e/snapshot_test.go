//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/schedule/retention"
)

type snapshotPolicy struct {
	object[*v1alpha1.SnapshotPolicy]
}

func newPolicy(t testing.TB) snapshotPolicy {
	p := snapshotPolicy{object[*v1alpha1.SnapshotPolicy]{name: unique("policy")}}
	p.removeLater(t)
	return p
}

// daysAgo names a snapshot that the policy would have taken then.
func (p snapshotPolicy) daysAgo(days int) string {
	return retention.OfPolicy(p.name).Name(time.Now().AddDate(0, 0, -days).Truncate(24 * time.Hour))
}

func (p snapshotPolicy) mark() string { return "-o zfs-operator.io:object=SnapshotPolicy/" + p.name }

func TestSmokeSnapshots(t *testing.T) {
	pool := readyPool(t, "snap", newDisks(t, 1)[0], "trashRetention: 1s")
	policy := newPolicy(t)
	d, zvol := pool.readyDataset(t, "files", "deletionPolicy: Delete"), pool.readyDataset(t, "zvol", smallVolume+", deletionPolicy: Delete")
	old := d.file().write(t)
	held, foreign, expired, kept := policy.daysAgo(4), policy.daysAgo(3), policy.daysAgo(2), policy.daysAgo(1)
	server.sh(t, "zfs snapshot %[1]s %[2]s@%[3]s; zfs hold mine %[2]s@%[3]s; zfs snapshot %[2]s@%[4]s; zfs snapshot %[1]s %[2]s@%[5]s; zfs snapshot %[1]s %[2]s@%[6]s",
		policy.mark(), d.zfsName(), held, foreign, expired, kept)
	current := d.file().write(t)

	kubectl(t, "label", d.String(), zvol.String(), "e2e.test/policy="+policy.name)
	// Both are selected while it cannot run, so that they share the first run.
	const spec = "datasets: {matchLabels: {e2e.test/policy: %s}}, keep: {daily: 2}, timeZone: %s"
	policy.apply(t, spec, policy.name, "Nowhere")
	for _, each := range []dataset{d, zvol} {
		each.await(t, "selected", func(obj *v1alpha1.Dataset) bool { return obj.Annotations[v1alpha1.SelectedByAnnotation] != "" })
	}
	policy.apply(t, spec, policy.name, "UTC")
	taken := retention.OfPolicy(policy.name).Name(policy.await(t, "done with its first run", func(p *v1alpha1.SnapshotPolicy) bool {
		return holds(p, v1alpha1.Ready) && p.Status.LastSnapshot != nil
	}).Status.LastSnapshot.Time)
	assert.Equal(t, []string{held, foreign, kept, taken}, d.snapshots(t), "it prunes only what is its own, expired and not held")
	transactions := strings.Fields(server.sh(t, "zfs get -Hp -o value createtxg %s@%s %s@%[2]s", d.zfsName(), taken, zvol.zfsName()))
	assert.Equal(t, transactions[0], transactions[1], "one run is atomic")

	restored := pool.newDataset(t, "restored")
	plugin(t, "restore", d.name+"@"+foreign, "--name", restored.name)
	assert.Equal(t, old, restored.file().read(t))
	startTask(t, "action: Rollback, dataset: %s, snapshot: %q", d.name, held).ends(t, v1alpha1.TaskFailed, foreign, "clone")

	task := startTask(t, "action: Rollback, dataset: %s, snapshot: %q", d.name, kept)
	plan := task.awaitPlan(t, "lost", "1 later snapshot", taken)
	assert.Equal(t, current, d.file().read(t), "nothing happens before approval")
	task.approve(t, plan.ID)
	task.succeeds(t)
	assert.Equal(t, old, d.file().read(t))

	policy.delete(t)
	assert.Len(t, zvol.snapshots(t), 1, "deleting a policy destroys nothing")
	zvol.delete(t)
	d.delete(t)
	pool.await(t, "rid of the trash that only the policy had snapshots of", func(p *v1alpha1.ZPool) bool {
		item, _ := d.inTrash(p)
		return p.Status.Trash.Count == 1 && strings.Contains(item.BlockedBy, foreign)
	})
	again := pool.newDataset(t, "again")
	plugin(t, "undelete", d.name, "--name", again.name, "--pool", pool.name)
	assert.Equal(t, old, again.file().read(t))
	assert.Equal(t, []string{held, foreign, kept}, again.snapshots(t))
	// The clean-up destroys the clone with its origin.
	server.sh(t, "zfs release mine %s@%s", again.zfsName(), held)
	restored.delete(t)
}

func TestSnapshotsGoOnBesideAThickZvol(t *testing.T) {
	t.Parallel()
	pool, policy := readyPool(t, "thick", newDisks(t, 1)[0], ""), newPolicy(t)
	d, zvol := pool.readyDataset(t, "files", ""), pool.readyDataset(t, "zvol", "volume: {size: 80Mi}")
	server.sh(t, "dd if=/dev/urandom of=%s bs=1M count=50 iflag=fullblock conv=fsync,nocreat status=none; zpool sync %s", zvol.device(), pool.name)
	kubectl(t, "label", d.String(), zvol.String(), "e2e.test/policy="+policy.name)
	policy.apply(t, "datasets: {matchLabels: {e2e.test/policy: %s}}, keep: {daily: 2}", policy.name)
	policy.await(t, "telling of the zvol", func(p *v1alpha1.SnapshotPolicy) bool { return hasAll(describe(p), "out of space") })
	server.await(t, "1", "zfs list -H -d 1 -t snapshot %s | wc -l", d.zfsName())
	assert.Empty(t, server.snapshotsOf(t, zvol.zfsName()))
}

// BenchmarkSnapshotPolicy times the commands of one run, from the start of the first to the end of the last.
func BenchmarkSnapshotPolicy(b *testing.B) {
	const count = 500
	disks, _ := server.fillShelf(b, roomy(series(1))...)
	pool, policy := poolNamed(unique("many")), newPolicy(b)
	b.Cleanup(func() { assert.NoError(b, pool.destroy()) })
	pool.apply(b, "%s, rootProperties: {mountpoint: none}", stripe(disks...))
	pool.ready(b)
	// The agent takes these up without a command, which is much faster than having it make them.
	for first := 0; first < count; first += 100 {
		server.sh(b, "seq %d %d | xargs -P 8 -I N zfs create -u -o zfs-operator.io:object=Dataset/%[3]s-N %[3]s/%[3]s-N", first, first+99, pool.name)
	}
	awaitIdle(b)
	b.Cleanup(func() { forgetDatasets(b, pool) })
	addDatasets(b, pool, 0, count)
	selector := "--selector=e2e.test/pool=" + pool.name
	// The annotations first, so that all datasets are in one run.
	const spec = "datasets: {matchLabels: {e2e.test/pool: %s}}, keep: {yearly: 1}, timeZone: %s"
	policy.apply(b, spec, pool.name, "Nowhere")
	eventually(b, "all to be selected", func() error {
		if selected := strings.Count(kubectl(b, "get", "datasets", selector, "--output=json"), "SnapshotPolicy/"+policy.name); selected < count {
			return fmt.Errorf("%d are", selected)
		}
		return nil
	})

	awaitIdle(b)
	policy.apply(b, spec, pool.name, "UTC")
	policy.ready(b)
	run := lastRun(b)
	require.EqualValues(b, count, server.number(b, "zfs list -Hr -t snapshot -o name -s name %s | wc -l", pool.name))

	// A running agent reads the pool again, which slows the bare command and so flatters the ratio.
	stopAgent(b)
	awaitIdle(b)
	bare := time.Duration(server.number(b, "start=$(date +%%s%%N); zfs snapshot -r %s@bare; echo $(($(date +%%s%%N) - start))", pool.name))
	reportBeside(b, "bare", bare, bare)
	reportBeside(b, "policy", run, bare)
	assert.LessOrEqual(b, run.Seconds()/bare.Seconds(), 1.5)
}

// awaitIdle waits until the agent has run no zfs command for longer than it puts off reading a pool that has changed.
func awaitIdle(t testing.TB) {
	t.Helper()
	server.await(t, "idle", "for i in 1 2 3 4 5 6 7 8; do if pgrep -x zfs >/dev/null; then exit; fi; sleep 1; done; echo idle")
}

// lastRun is how long the agent's log says that its last run of a policy took.
func lastRun(t testing.TB) time.Duration {
	t.Helper()
	pod, err := agentPod()
	require.NoError(t, err)
	runs := regexp.MustCompile(`finished a run.* took=(\S+)`).FindAllStringSubmatch(kubectl(t, "logs", "--namespace", namespace, pod.Name), -1)
	require.NotEmpty(t, runs)
	took, err := time.ParseDuration(runs[len(runs)-1][1])
	require.NoError(t, err)
	return took
}
