//go:build e2e

package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

const featureSamples = 3

// BenchmarkFeatures times what users do, from kubectl until the object says that it is done, beside 100 and 1,000 NFS shares.
// It reports its own figures, so run it with -benchtime 1x.
func BenchmarkFeatures(b *testing.B) {
	NeedCSI(b)
	p := PoolOn(b, Server, "200G", "trashRetention: 0s")
	share, zvol := p.ReadyDataset(b, "share", OpenShare), p.ReadyDataset(b, "zvol", SmallVolume)
	volume := p.NewClaims(b, v1alpha1.NFS)[0].VolumeName(b)
	b.Cleanup(func() { forgetDatasets(b, p) })
	var edits int
	editShare := func(b *testing.B) {
		edits++
		applyAndWait(b, share.Object, fmt.Sprintf("nfs: {clients: [{network: 192.0.2.%d/32}]}", edits))
	}
	var snapshot Object[*v1alpha1.DatasetSnapshot]
	attachment := Unique("attachment")
	contenders := []contender{
		timed("snapshot", func(b *testing.B) {
			snapshot = Object[*v1alpha1.DatasetSnapshot]{Name: Unique("snapshot"), Base: "dataset: " + share.Name}
			snapshot.RemoveLater(b)
			applyAndWait(b, snapshot, "deletionPolicy: Delete")
		}),
		timed("clone", func(b *testing.B) {
			applyAndWait(b, p.NewDataset(b, "clone").Object, "source: {snapshot: {name: "+snapshot.Name+"}}")
		}),
		timed("share-edit", editShare),
		timed("growth", func(b *testing.B) {
			applyAndWait(b, zvol.Object, fmt.Sprintf("volume: {size: %dMi, sparse: true}", 32+edits))
		}),
		timed("attach", func(b *testing.B) {
			require.NoError(b, TryApply(fmt.Sprintf(`{apiVersion: storage.k8s.io/v1, kind: VolumeAttachment, metadata: {name: %s},
				spec: {attacher: %s, nodeName: %s, source: {persistentVolumeName: %s}}}`, attachment, Driver, Client, volume)))
			Kubectl(b, "wait", "--for=jsonpath={.status.attached}=true", "--timeout=5m", "volumeattachment/"+attachment)
		}),
		timed("detach", func(b *testing.B) { Kubectl(b, "delete", "--timeout=5m", "volumeattachment/"+attachment) }),
		timed("scrape", func(b *testing.B) { AgentMetrics(b) }),
	}
	made := 0
	for _, count := range []int{100, 1000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			b.ReportMetric(addDatasets(b, p, OpenShare, made, count).Seconds(), "create-s")
			made = count
			awaitSettled(b)
			b.Run("Objects", func(b *testing.B) { reportMedians(b, contenders...) })
			b.Run("Plugin", func(b *testing.B) {
				reportMedians(b, pluginContender("list", "list --all "+p.Name), pluginContender("usage", "usage"),
					pluginContender("snapshots", "snapshots "+share.Name), pluginContender("trash", "trash"))
			})
			b.Run("Restart", func(b *testing.B) {
				b.ReportMetric(timed("", func(b *testing.B) { RestartAgent(b); editShare(b) }).run(b, 1).Seconds(), "restart-s")
			})
		})
	}
}

func timed(name string, work func(*testing.B)) contender {
	return contender{name, func(b *testing.B, _ int) time.Duration {
		started := time.Now()
		work(b)
		return time.Since(started)
	}}
}

func pluginContender(name, line string) contender {
	return timed(name, func(b *testing.B) { StartCommand(b, "kubectl zfs "+line).Succeeds(b) })
}

// applyAndWait waits by a watch, since polling would add its own time.
func applyAndWait[T v1alpha1.Object](b *testing.B, o Object[T], spec string) {
	o.Apply(b, "%s", spec)
	Kubectl(b, "wait", "--for=condition=Ready", "--timeout=5m", o.String())
}

func reportMedians(b *testing.B, contenders ...contender) {
	b.ReportMetric(0, "ns/op")
	for i, took := range medians(b, featureSamples, contenders...) {
		b.ReportMetric(took.Seconds(), contenders[i].name+"-s")
	}
}
