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
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

type snapshotPolicy struct {
	Object[*v1alpha1.SnapshotPolicy]
}

func newPolicy(t testing.TB) snapshotPolicy {
	p := snapshotPolicy{Object[*v1alpha1.SnapshotPolicy]{Name: Unique("policy")}}
	p.RemoveLater(t)
	return p
}

// daysAgo names a snapshot that the policy would have taken then.
func (p snapshotPolicy) daysAgo(days int) string {
	return retention.OfPolicy(p.Name).Name(time.Now().AddDate(0, 0, -days).Truncate(24 * time.Hour))
}

func (p snapshotPolicy) mark() string { return "-o zfs-operator.io:object=SnapshotPolicy/" + p.Name }

func TestSmokeSnapshots(t *testing.T) {
	pool := ReadyPool(t, "snap", NewDisks(t, 1)[0], "trashRetention: 1s")
	policy := newPolicy(t)
	d, zvol := pool.ReadyDataset(t, "files", "deletionPolicy: Delete"), pool.ReadyDataset(t, "zvol", SmallVolume+", deletionPolicy: Delete")
	old := d.File().Write(t)
	held, foreign, expired, kept := policy.daysAgo(4), policy.daysAgo(3), policy.daysAgo(2), policy.daysAgo(1)
	Server.Sh(t, "zfs snapshot %[1]s %[2]s@%[3]s; zfs hold mine %[2]s@%[3]s; zfs snapshot %[2]s@%[4]s; zfs snapshot %[1]s %[2]s@%[5]s; zfs snapshot %[1]s %[2]s@%[6]s",
		policy.mark(), d.ZFSName(), held, foreign, expired, kept)
	current := d.File().Write(t)

	Kubectl(t, "label", d.String(), zvol.String(), "e2e.test/policy="+policy.Name)
	// Both are selected while it cannot run, so that they share the first run.
	const spec = "datasets: {matchLabels: {e2e.test/policy: %s}}, keep: {daily: 2}, timeZone: %s"
	policy.Apply(t, spec, policy.Name, "Nowhere")
	for _, each := range []Dataset{d, zvol} {
		each.Await(t, "selected", func(obj *v1alpha1.Dataset) bool { return obj.Annotations[v1alpha1.SelectedByAnnotation] != "" })
	}
	policy.Apply(t, spec, policy.Name, "UTC")
	taken := retention.OfPolicy(policy.Name).Name(policy.Await(t, "done with its first run", func(p *v1alpha1.SnapshotPolicy) bool {
		return Holds(p, v1alpha1.Ready) && p.Status.LastSnapshot != nil
	}).Status.LastSnapshot.Time)
	assert.Equal(t, []string{held, foreign, kept, taken}, d.Snapshots(t), "it prunes only what is its own, expired and not held")
	transactions := strings.Fields(Server.Sh(t, "zfs get -Hp -o value createtxg %s@%s %s@%[2]s", d.ZFSName(), taken, zvol.ZFSName()))
	assert.Equal(t, transactions[0], transactions[1], "one run is atomic")

	restored := pool.NewDataset(t, "restored")
	Plugin(t, "restore", d.Name+"@"+foreign, "--name", restored.Name)
	assert.Equal(t, old, restored.File().Read(t))

	task := StartTask(t, "action: Rollback, dataset: %s, snapshot: %q", d.Name, kept)
	plan := task.AwaitPlan(t, "1 later snapshot", "trash")
	assert.Equal(t, current, d.File().Read(t), "nothing happens before approval")
	// Or it would take today's snapshot again.
	policy.Delete(t)
	task.Approve(t, plan.ID)
	task.Succeeds(t)
	assert.Equal(t, old, d.File().Read(t))

	assert.Len(t, zvol.Snapshots(t), 1, "deleting a policy destroys nothing")
	zvol.Delete(t)
	d.Delete(t)
	pool.Await(t, "rid of the trash that only the policy had snapshots of", func(p *v1alpha1.ZPool) bool {
		item, _ := d.InTrash(p)
		return p.Status.Trash.Count == 1 && strings.Contains(item.BlockedBy, foreign)
	})
	again := pool.NewDataset(t, "again")
	Plugin(t, "undelete", d.Name, "--name", again.Name, "--pool", pool.Name)
	assert.Equal(t, old, again.File().Read(t))
	assert.Equal(t, []string{held, foreign, kept}, again.Snapshots(t))
	// The clean-up destroys the clone with its origin.
	Server.Sh(t, "zfs release mine %s@%s", again.ZFSName(), held)
	restored.Delete(t)
}

func TestSnapshotsGoOnBesideAThickZvol(t *testing.T) {
	t.Parallel()
	pool, policy := ReadyPool(t, "thick", NewDisks(t, 1)[0], ""), newPolicy(t)
	d, zvol := pool.ReadyDataset(t, "files", ""), pool.ReadyDataset(t, "zvol", "volume: {size: 80Mi}")
	Server.Sh(t, "dd if=/dev/urandom of=%s bs=1M count=50 iflag=fullblock conv=fsync,nocreat status=none; zpool sync %s", zvol.Device(), pool.Name)
	Kubectl(t, "label", d.String(), zvol.String(), "e2e.test/policy="+policy.Name)
	policy.Apply(t, "datasets: {matchLabels: {e2e.test/policy: %s}}, keep: {daily: 2}", policy.Name)
	policy.Await(t, "telling of the zvol", func(p *v1alpha1.SnapshotPolicy) bool { return HasAll(Describe(p), "out of space") })
	Server.Await(t, "1", "zfs list -H -d 1 -t snapshot %s | wc -l", d.ZFSName())
	assert.Empty(t, Server.SnapshotsOf(t, zvol.ZFSName()))
}

// BenchmarkSnapshotPolicy times the commands of one run, from the start of the first to the end of the last.
func BenchmarkSnapshotPolicy(b *testing.B) {
	const count = 500
	disks, _ := Server.FillShelf(b, Roomy(Series(1))...)
	pool, policy := PoolNamed(Unique("many")), newPolicy(b)
	b.Cleanup(func() { assert.NoError(b, pool.Destroy()) })
	pool.Apply(b, "%s, rootProperties: {mountpoint: none}", Stripe(disks...))
	pool.Ready(b)
	// The agent takes these up without a command, which is much faster than having it make them.
	for first := 0; first < count; first += 100 {
		Server.Sh(b, "seq %d %d | xargs -P 8 -I N zfs create -u -o zfs-operator.io:object=Dataset/%[3]s-N %[3]s/%[3]s-N", first, first+99, pool.Name)
	}
	awaitIdle(b)
	b.Cleanup(func() { forgetDatasets(b, pool) })
	addDatasets(b, pool, "", 0, count)
	selector := "--selector=e2e.test/pool=" + pool.Name
	// The annotations first, so that all datasets are in one run.
	const spec = "datasets: {matchLabels: {e2e.test/pool: %s}}, keep: {yearly: 1}, timeZone: %s"
	policy.Apply(b, spec, pool.Name, "Nowhere")
	Eventually(b, "all to be selected", func() error {
		if selected := strings.Count(Kubectl(b, "get", "datasets", selector, "--output=json"), "SnapshotPolicy/"+policy.Name); selected < count {
			return fmt.Errorf("%d are", selected)
		}
		return nil
	})

	awaitIdle(b)
	policy.Apply(b, spec, pool.Name, "UTC")
	policy.Ready(b)
	run := lastRun(b)
	require.EqualValues(b, count, Server.Number(b, "zfs list -Hr -t snapshot -o name -s name %s | wc -l", pool.Name))

	// A running agent reads the pool again, which slows the bare command and so flatters the ratio.
	StopAgent(b)
	awaitIdle(b)
	bare := time.Duration(Server.Number(b, "start=$(date +%%s%%N); zfs snapshot -r %s@bare; echo $(($(date +%%s%%N) - start))", pool.Name))
	reportBeside(b, "bare", bare, bare)
	reportBeside(b, "policy", run, bare)
	assert.LessOrEqual(b, run.Seconds()/bare.Seconds(), 1.5)
}

// awaitIdle waits until the agent has run no zfs command for longer than it puts off reading a pool that has changed.
func awaitIdle(t testing.TB) {
	t.Helper()
	Server.Await(t, "idle", "for i in 1 2 3 4 5 6 7 8; do if pgrep -x zfs >/dev/null; then exit; fi; sleep 1; done; echo idle")
}

// lastRun is how long the agent's log says that its last run of a policy took.
func lastRun(t testing.TB) time.Duration {
	t.Helper()
	pod, err := AgentPod()
	require.NoError(t, err)
	runs := regexp.MustCompile(`finished a run.* took=(\S+)`).FindAllStringSubmatch(Kubectl(t, "logs", "--namespace", Namespace, pod.Name), -1)
	require.NotEmpty(t, runs)
	took, err := time.ParseDuration(runs[len(runs)-1][1])
	require.NoError(t, err)
	return took
}
