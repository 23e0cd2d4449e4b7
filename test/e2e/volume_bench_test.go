//go:build e2e

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/clientcmd"
	crclient "sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

const (
	benchSamples = 12
	podSamples   = 3
	benchBurst   = 50
)

// A contender makes count volumes at once, and returns how long that took.
type contender struct {
	name string
	run  func(b *testing.B, count int) time.Duration
}

// BenchmarkVolumes reports its own figures, so run it with -benchtime 1x.
func BenchmarkVolumes(b *testing.B) {
	NeedCSI(b)
	p := PoolOn(b, Server, "200G", "")
	contenders := []contender{bareWork(b, p), claimsOf(b, "claim", p.Class(v1alpha1.Local))}
	var peers []contender
	if binary := os.Getenv("LOCALPV_DRIVER"); binary != "" {
		StartLocalPV(b, binary)
		Server.Sh(b, "zfs create %s/localpv", p.Name)
		theirs := Class{Name: Unique("localpv"), Provisioner: LocalPVDriver, Parameters: "fstype: zfs, poolname: " + p.Name + "/localpv"}
		contenders, peers = append(contenders, claimsOf(b, "localpv", theirs)), []contender{podsOf("localpv", Server, theirs)}
	}
	b.Run("Bound", func(b *testing.B) { compare(b, benchSamples, contenders) })
	b.Run("FiftyAtOnce", func(b *testing.B) {
		// Each deletes its volumes before the next begins.
		var bare time.Duration
		for _, c := range contenders {
			b.Run(c.name, func(b *testing.B) {
				took := c.run(b, benchBurst)
				bare = cmp.Or(bare, took)
				reportBeside(b, c.name, took, bare)
			})
		}
	})
	b.Run("Delete", func(b *testing.B) {
		compare(b, benchSamples, []contender{bareDestroy(p), deletionOf(b, "claim", p.Class(v1alpha1.Local))})
	})
	b.Run("Running", func(b *testing.B) { claimToRunningPod(b, p, peers) })
}

func compare(b *testing.B, samples int, contenders []contender) {
	took := medians(b, samples, contenders...)
	for i, c := range contenders {
		reportBeside(b, c.name, took[i], took[0])
	}
}

// medians takes turns, so that a change in the machine's load falls on all alike.
func medians(b *testing.B, samples int, contenders ...contender) []time.Duration {
	// The first round makes parents and fills caches.
	const warmUp = 1
	rounds := make([][]time.Duration, len(contenders))
	for range warmUp + samples {
		for i, c := range contenders {
			rounds[i] = append(rounds[i], c.run(b, 1))
		}
	}
	for i, c := range contenders {
		b.Log(c.name, rounds[i][warmUp:])
	}
	return Mapped(rounds, func(all []time.Duration) time.Duration {
		sorted := slices.Sorted(slices.Values(all[warmUp:]))
		return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
	})
}

func reportBeside(b *testing.B, name string, took, bare time.Duration) {
	// A benchmark that misses its target prints only its log.
	b.Logf("%s: %.2f s, %.2f times", name, took.Seconds(), took.Seconds()/bare.Seconds())
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(took.Seconds(), name+"-s")
	if name != "bare" {
		b.ReportMetric(took.Seconds()/bare.Seconds(), name+"/bare")
	}
}

// bareWork is timed on the node, so that ssh does not count. A burst is only the creations.
func bareWork(b *testing.B, p Pool) contender {
	Server.Sh(b, "zfs create %s/bare", p.Name)
	return contender{"bare", func(b *testing.B, count int) time.Duration {
		name := p.Name + "/bare/" + Unique("bare")
		work := "zfs create -o refquota=1G $name-1; zfs get -Hp guid $name-1 >/dev/null"
		if count > 1 {
			work = "jobs=; for i in $all; do zfs create -o refquota=1G $name-$i & jobs=\"$jobs $!\"; done; for job in $jobs; do wait $job; done"
		}
		variables := fmt.Sprintf("name=%s all=$(seq %d)", name, count)
		b.Cleanup(func() { Server.Sh(b, "%s; for i in $all; do zfs destroy $name-$i; done", variables) })
		return timeScript(b, variables+";", work)
	}}
}

// timeScript times work on the server, after a prelude that ends in a separator. Bash tells the time without starting a process.
func timeScript(b *testing.B, prelude, work string) time.Duration {
	script := fmt.Sprintf("%s start=${EPOCHREALTIME/./}; { %s; } >&2; echo $((${EPOCHREALTIME/./} - start))us", prelude, work)
	took, err := time.ParseDuration(Server.Sh(b, "bash -eo pipefail -c %s", Quote(script)))
	require.NoError(b, err)
	return took
}

func bareDestroy(p Pool) contender {
	return contender{"bare", func(b *testing.B, _ int) time.Duration {
		name := p.Name + "/bare/" + Unique("bare")
		return timeScript(b, "zfs create -o refquota=1G "+name+";", "zfs destroy "+name)
	}}
}

// deletionOf times a claim from its deletion until its PersistentVolume is gone.
func deletionOf(b *testing.B, name string, c Class) contender {
	Create(b, c)
	direct := directClient(b)
	return contender{name, func(b *testing.B, _ int) time.Duration {
		ctx, cancel := context.WithTimeout(b.Context(), Patience)
		defer cancel()
		pvc := CreateClaims(b, c.Claim().Sized("1Gi"))[0].Bound(b)
		watcher, err := direct.Watch(ctx, &corev1.PersistentVolumeList{}, crclient.MatchingFields{"metadata.name": pvc.Spec.VolumeName}, fromCache())
		require.NoError(b, err)
		defer watcher.Stop()

		started := time.Now()
		require.NoError(b, direct.Delete(ctx, pvc))
		for event := range watcher.ResultChan() {
			if event.Type == watch.Deleted {
				return time.Since(started)
			}
		}
		b.Fatalf("%s was not deleted\n%s", pvc.Spec.VolumeName, VolumeDiagnosis())
		return 0
	}}
}

// directClient stands in for kubectl and polling, which would add their own time.
func directClient(b *testing.B) crclient.WithWatch {
	config, err := clientcmd.BuildConfigFromFlags("", Kubeconfig)
	require.NoError(b, err)
	config.QPS = -1
	direct, err := crclient.NewWithWatch(config, crclient.Options{})
	require.NoError(b, err)
	return direct
}

// fromCache gives a watch a version. Without one the server first waits for its cache, and ends the watch if nothing has changed lately.
func fromCache() crclient.ListOption {
	return &crclient.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}}
}

func claimsOf(b *testing.B, name string, c Class) contender {
	Create(b, c)
	direct := directClient(b)
	return contender{name, func(b *testing.B, count int) time.Duration {
		ctx, cancel := context.WithTimeout(b.Context(), 3*Patience)
		defer cancel()
		claims, pending := make([]Claim, count), map[string]*corev1.PersistentVolumeClaim{}
		for i := range claims {
			claims[i] = c.Claim().Sized("1Gi")
			pending[claims[i].Name] = &corev1.PersistentVolumeClaim{}
			require.NoError(b, yaml.Unmarshal([]byte(claims[i].Manifest()), pending[claims[i].Name]))
		}
		b.Cleanup(func() { DeleteClaims(b, claims...) })
		watcher, err := direct.Watch(ctx, &corev1.PersistentVolumeClaimList{}, crclient.InNamespace(Tenant), fromCache())
		require.NoError(b, err)
		defer watcher.Stop()

		started := time.Now()
		for _, pvc := range pending {
			require.NoError(b, direct.Create(ctx, pvc))
		}
		for event := range watcher.ResultChan() {
			if pvc, ok := event.Object.(*corev1.PersistentVolumeClaim); ok && pvc.Status.Phase == corev1.ClaimBound {
				delete(pending, pvc.Name)
			}
			if len(pending) == 0 {
				return time.Since(started)
			}
		}
		b.Fatalf("%d claims were not bound\n%s", len(pending), VolumeDiagnosis())
		return 0
	}}
}

// podsOf times a pod, from making its claim of each class until it runs.
func podsOf(name string, on Node, classes ...Class) contender {
	return contender{name, func(b *testing.B, _ int) time.Duration {
		started := time.Now()
		pod := StartPod(b, on, newClaims(b, classes)...)
		took := time.Since(started)
		DeleteAll(b, pod)
		return took
	}}
}

func newClaims(b *testing.B, classes []Class) []Claim {
	if len(classes) == 0 {
		return nil
	}
	return CreateClaims(b, Mapped(classes, func(c Class) Claim { return c.Claim().Sized("1Gi") })...)
}

// claimToRunningPod measures at two periods of the kubelet's status, for which an attached volume waits. The second is the default.
func claimToRunningPod(b *testing.B, remote Pool, peers []contender) {
	classes := Create(b, append(Mapped(NetworkProtocols, remote.Class), PoolOn(b, Client, "8G", "").Class(v1alpha1.Local))...)
	contenders := slices.Concat([]contender{podsOf("bare", Client)}, Mapped(classes, func(c Class) contender { return podsOf(string(c.Protocol), Client, c) }), peers)
	for _, period := range []string{"1s", "10s"} {
		b.Run(period, func(b *testing.B) {
			Client.ReconfigureKubelet(b, `s/^\(nodeStatusUpdateFrequency:\).*/\1 `+period+`/`)
			compare(b, podSamples, contenders)
		})
	}
	b.Run("Memory", func(b *testing.B) {
		StartPod(b, Client, newClaims(b, classes)...)
		reportCSINodeMemory(b)
	})
}

func reportCSINodeMemory(b *testing.B) {
	b.ReportMetric(0, "ns/op")
	// The brackets keep the pattern from matching this script.
	kibibytes, err := strconv.ParseFloat(Client.Sh(b,
		`ps -o rss= -p "$(pgrep -d, -f 'csi-nod[e] --node-name')" | awk '{ sum += $1 } END { print sum }'`), 64)
	require.NoError(b, err)
	b.ReportMetric(kibibytes/1024, "csi-node-MiB")
}
