//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	crclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

// resyncPeriod is the agent's default.
const resyncPeriod = 5 * time.Minute

// BenchmarkManyDatasets reports its own figures, so run it with -benchtime 1x. It fills one pool in two steps, and
// so the time for 1,000 datasets is that for the first 100 and the other 900.
func BenchmarkManyDatasets(b *testing.B) {
	NeedCSI(b)
	require.NoError(b, ReleaseSharedPool(), "its commands would count too")
	p := PoolOn(b, Server, "200G", "trashRetention: 0s")
	b.Cleanup(func() { forgetDatasets(b, p) })
	// Claims take turns with those of an empty pool on the other node, so that a change in the machine's load falls on both.
	claims := []contender{claimsOf(b, "bare", PoolOn(b, Client, "200G", "trashRetention: 0s").Class(v1alpha1.Local)), claimsOf(b, "claim", p.Class(v1alpha1.Local))}
	compareClaims := func(b *testing.B) { compare(b, benchSamples, claims) }
	var first time.Duration

	b.Run("0", compareClaims)
	b.Run("100", func(b *testing.B) {
		awaitSettled(b)
		first = addDatasets(b, p, "", 0, 100)
		b.ReportMetric(first.Seconds(), "create-s")
		reportMemory(b)
	})
	b.Run("100Idle", reportIdle)
	b.Run("1000", func(b *testing.B) {
		all := first + addDatasets(b, p, "", 100, 1000)
		b.ReportMetric(all.Seconds()/first.Seconds(), "create/100")
		reportMemory(b)
		compareClaims(b)
	})
	b.Run("1000Idle", reportIdle)
	b.Run("1000And90Disks", func(b *testing.B) {
		large := newPetabyte()
		Server.FillShelf(b, petabyteDisks...)
		b.Cleanup(func() { assert.NoError(b, large.remove()) })
		ApplySample(b, "petabyte")
		large.AwaitCreated(b)
		reportMemory(b)
	})
	b.Run("10000", func(b *testing.B) {
		// The rest of the agent's limit is left to the claims.
		fillPool(b, p, 9900)
		awaitSettled(b)
		compareClaims(b)
	})
}

// fillPool brings the server to so many datasets. They are unmounted and have no objects, since the agent would take hours.
// For the same reason one command makes ten, and nobody follows the events.
func fillPool(b *testing.B, p Pool, total int) {
	const perCommand, perScript = 10, 50
	defer StopAgent(b)()
	defer Server.Sh(b, "systemctl start zfs-zed")
	Server.Sh(b, "systemctl stop zfs-zed; zfs create -o mountpoint=none %s/fill", p.Name)
	commands := (total - int(Server.Number(b, "zfs list -H -o name | wc -l"))) / perCommand
	for from := 0; from < commands; from += perScript {
		Server.Sh(b, "seq %d %d | xargs -P 25 -I N zfs create -p %s/fill/N%s", from+1, min(from+perScript, commands), p.Name, strings.Repeat("/d", perCommand-1))
	}
}

// addDatasets returns the time from one kubectl apply until the pool has so many that are ready.
func addDatasets(b *testing.B, p Pool, spec string, from, to int) time.Duration {
	var manifests []string
	for i := from; i < to; i++ {
		manifests = append(manifests, strings.Replace(p.DatasetNamed(fmt.Sprint(p.Name, "-", i)).Manifest(spec),
			"metadata: {", "metadata: {labels: {e2e.test/pool: "+p.Name+"}, ", 1))
	}
	spent, ran := processorTimes(b), commandCounts(b)
	defer func() {
		growth(b, spent, processorTimes(b))
		growth(b, ran, commandCounts(b))
	}()
	started := time.Now()
	require.NoError(b, TryApply(strings.Join(manifests, "---\n")))
	var ready []time.Time
	// The conditions tell the time, so the polling can be slow.
	for len(ready) < to {
		before := len(ready)
		Eventually(b, "more datasets to be ready", func() error {
			time.Sleep(15 * time.Second)
			var all v1alpha1.DatasetList
			require.NoError(b, API.List(b.Context(), &all, crclient.MatchingLabels{"e2e.test/pool": p.Name}))
			ready = nil
			for _, d := range all.Items {
				if Holds(&d, v1alpha1.Ready) {
					ready = append(ready, Condition(&d, v1alpha1.Ready).LastTransitionTime.Time)
				}
			}
			if len(ready) <= before {
				return fmt.Errorf("%d are", len(ready))
			}
			return nil
		})
	}
	return slices.MaxFunc(ready, time.Time.Compare).Sub(started)
}

// processorTimes has the seconds that the server's programs have used, and apart from them their ended children.
func processorTimes(b *testing.B) map[string]float64 {
	times := map[string]float64{}
	out := Server.Sh(b, `cat /proc/[0-9]*/stat 2>/dev/null | sed 's/^[0-9]* (\([^ /)]*\).*) /\1 /' | awk '{ print $1, $13 + $14, $15 + $16 }'`)
	for line := range strings.Lines(out) {
		var name string
		var own, children float64
		_, err := fmt.Sscan(line, &name, &own, &children)
		require.NoError(b, err, line)
		times["s in "+name] += own / 100
		times["s in the children of "+name] += children / 100
	}
	return times
}

// forgetDatasets spares the agent the work of letting go of each, since their pool is about to be destroyed.
func forgetDatasets(b *testing.B, p Pool) {
	start := StopAgent(b)
	selector := "--selector=e2e.test/pool=" + p.Name
	Kubectl(b, "delete", "datasets", selector, "--wait=false")
	if left := Kubectl(b, "get", "datasets", selector, "--output=yaml"); strings.Contains(left, "kind: Dataset") {
		_, err := TryKubectl(left, "patch", "--filename=-", "--type=merge", `--patch={"metadata":{"finalizers":null}}`)
		assert.NoError(b, err)
	}
	// Their shares would stay on record, and slow each mount of a later benchmark.
	Server.Sh(b, `rm -f /var/lib/zfs-operator/nfs/%[1]s-*.json; find /etc -name zfs-operator.exports -exec sed -i '\,^/%[1]s/%[1]s-,d' {} +; exportfs -r || true`, p.Name)
	start()
}

func commandCounts(b *testing.B) map[string]float64 {
	return Samples(b, AgentMetrics(b), "zfs_operator_commands_total")
}

// awaitSettled returns the agent's counts of commands once it has run none for a minute. After claims are
// deleted, it empties the trash and reads the pool again, which would count toward the next figure.
func awaitSettled(b *testing.B) map[string]float64 {
	var counts map[string]float64
	var changed time.Time
	Eventually(b, "a minute without a command", func() error {
		time.Sleep(5 * time.Second)
		if now := commandCounts(b); !maps.Equal(now, counts) {
			counts, changed = now, time.Now()
		}
		if quiet := time.Since(changed); quiet < time.Minute {
			return fmt.Errorf("one ran %s ago", quiet)
		}
		return nil
	})
	return counts
}

// reportIdle watches for one period from a quiet moment, and so sees exactly one resync.
func reportIdle(b *testing.B) {
	commands, writes := awaitSettled(b), apiWrites(b)
	time.Sleep(resyncPeriod)
	b.ReportMetric(growth(b, commands, commandCounts(b)), "commands/resync")
	b.ReportMetric(growth(b, writes, apiWrites(b)), "writes/resync")
}

func reportMemory(b *testing.B) {
	// The agent first reads the pool that has changed.
	time.Sleep(time.Minute)
	awaitIdle(b)
	for _, field := range []string{"VmRSS", "RssAnon", "VmHWM"} {
		kibibytes := Server.Number(b, `awk '$1 == "%s:" { print $2 }' /proc/$(pgrep -f 'agen[t] --node-name')/status`, field)
		b.ReportMetric(float64(kibibytes)/1024, field+"-MiB")
	}
	b.Log(strings.Join(regexp.MustCompile(`(?m)^go_memstats_\w+_bytes .*|^go_goroutines .*`).FindAllString(AgentMetrics(b), -1), "\n"))
}

// apiWrites leaves out Leases, and what the kubelets and the control plane write of their own accord.
// The kubelets' Events are in the core group, and the agent's are not.
func apiWrites(b *testing.B) map[string]float64 {
	write := regexp.MustCompile(`verb="(POST|PUT|PATCH|APPLY|DELETE)"`)
	others := regexp.MustCompile(`resource="(leases|endpoints|\w+reviews)"|group="",resource="events"|subresource="token"|resource="nodes".*subresource="status"`)
	all := Samples(b, Kubectl(b, "get", "--raw=/metrics"), "apiserver_request_total")
	maps.DeleteFunc(all, func(labels string, _ float64) bool { return !write.MatchString(labels) || others.MatchString(labels) })
	return all
}

// growth logs each counter that has grown, and returns the sum.
func growth(b *testing.B, before, after map[string]float64) (sum float64) {
	require.NotEmpty(b, after)
	for labels, value := range after {
		if grown := value - before[labels]; grown > 0 {
			b.Logf("%.6g %s", grown, labels)
			sum += grown
		}
	}
	return sum
}
