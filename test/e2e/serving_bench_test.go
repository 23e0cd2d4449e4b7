//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

const (
	// servedMiB is how much of each export fio uses.
	servedMiB  = 64
	fioPairs   = 80
	handVolume = "zfs create -s -V 128M -o sync=always %[1]s; udevadm wait --timeout=120 /dev/zvol/%[1]s"
)

// serving is one protocol. Each function exports something new from the pool, and returns its path on the client.
type serving struct {
	name         string
	ours, byHand func(*testing.B, Pool) string
}

var servings = []serving{{"nfs", ourNFS, nfsByHand}, {"iscsi", ourISCSI, iscsiByHand}, {"nvme-tcp", ourNVMe, nvmeByHand}}

// BenchmarkThroughput reports its own figures, so run it with -benchtime 1x. Each load is half reads and half writes.
func BenchmarkThroughput(b *testing.B) {
	NeedClient(b)
	p := SharedPool(b)
	for _, s := range servings {
		b.Run(s.name, func(b *testing.B) {
			paths := []string{s.ours(b, p), s.byHand(b, p)}
			fio(b, "--rw=write --bs=1M", paths...)
			awaitIdle(b)
			b.Run("sequential", func(b *testing.B) { fioInPairs(b, paths, "--rw=readwrite --bs=1M") })
			b.Run("random", func(b *testing.B) { fioInPairs(b, paths, "--rw=randrw --bs=4k") })
		})
	}
}

// fioInPairs gives the two exports many short turns, so that what else the machine does falls on both alike.
// It changes who goes first with each pair, and reports the geometric mean of the ratios with its 95% interval.
func fioInPairs(b *testing.B, paths []string, load string) {
	var turns []string
	for pair := range fioPairs {
		turns = append(turns, paths[pair%2], paths[1-pair%2])
	}
	rates := fio(b, load+" --time_based --runtime=300ms", turns...)
	var sum, squares float64
	for pair := range fioPairs {
		logRatio := math.Log(rates[2*pair+pair%2] / rates[2*pair+1-pair%2])
		sum, squares = sum+logRatio, squares+logRatio*logRatio
	}
	mean := sum / fioPairs
	margin := 1.96 * math.Sqrt((squares/fioPairs-mean*mean)/(fioPairs-1))
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(math.Exp(mean), "ours/hand")
	b.ReportMetric(math.Exp(mean-margin), "at-least")
	b.ReportMetric(math.Exp(mean+margin), "at-most")
}

// fio puts a load on one path after the other, and returns the KiB a second of each.
func fio(b *testing.B, load string, paths ...string) (rates []float64) {
	var report struct {
		Jobs []struct{ Read, Write struct{ BW float64 } }
	}
	var links, jobs string
	distinct := slices.Compact(slices.Sorted(slices.Values(paths)))
	for i, path := range distinct {
		links += fmt.Sprintf("path%d=$(readlink -f %s); ", i, Quote(path))
	}
	for _, path := range paths {
		jobs += fmt.Sprintf(" --name=turn --filename=$path%d", slices.Index(distinct, path))
	}
	out := Client.Sh(b, "%sfio --output-format=json --thread --stonewall --size=%dM --direct=1 --ioengine=libaio --iodepth=4 %s%s", links, servedMiB, load, jobs)
	require.NoError(b, json.Unmarshal([]byte(out), &report), out)
	require.Len(b, report.Jobs, len(paths))
	for _, job := range report.Jobs {
		require.Positive(b, job.Read.BW+job.Write.BW)
		rates = append(rates, job.Read.BW+job.Write.BW)
	}
	return rates
}

// BenchmarkPowerCut reports its own figures, so run it with -benchtime 1x. Both times count from the start of the same
// kernel, and leave out the clients' pauses between attempts and NFS's grace period.
func BenchmarkPowerCut(b *testing.B) {
	NeedPowerCut(b)
	p := SharedPool(b)
	paths := Mapped(servings, func(s serving) string { return s.ours(b, p) })
	for _, path := range paths {
		Client.Sh(b, "dd if=/dev/urandom of=%s bs=4096 count=1 conv=fsync", Quote(path))
	}
	PowerCut(b)
	for _, path := range paths {
		Client.Await(b, "4096", "dd if=%s bs=4096 count=1 iflag=direct | wc -c", Quote(path))
	}
	imported := time.Duration(Server.Number(b, `at=$(zpool events -H %s | awk -F '\t' '/pool_import/ { print $1 }')
		echo $(($(date -d "$at" +%%s%%N) - $(date +%%s%%N) + $(cut -d ' ' -f 1 /proc/uptime | tr -d .)0000000))`, p.Name))
	served := time.Microsecond * time.Duration(Server.Number(b,
		"systemctl show --value --property=ActiveEnterTimestampMonotonic zfs-operator-boot nfs-server | sort -n | tail -n 1"))
	b.Log(Server.Sh(b, "systemd-analyze critical-chain nfs-server.service | tail -n +4 | head -n 6"))
	reportBeside(b, "bare", imported, imported)
	reportBeside(b, "served", served, imported)
}

func ourNFS(b *testing.B, p Pool) string {
	return p.ReadyDataset(b, "nfs", OpenShare).Mount(b).File().Path
}

func ourISCSI(b *testing.B, p Pool) string {
	return p.ReadyDataset(b, "iscsi", "volume: {size: 128Mi, sparse: true}").ReadyExport(b, AdmitClient).Login(b).Path
}

func ourNVMe(b *testing.B, p Pool) string {
	return p.ReadyDataset(b, "nvme", "volume: {size: 128Mi, sparse: true}").ConnectNVMe(b).Path
}

// handDataset reserves a name that the agent does not know.
func handDataset(b *testing.B, p Pool) string {
	name := p.Name + "/" + Unique("hand")
	Server.Later(b, "%s", UntilIdle("zfs destroy "+name))
	return name
}

func nfsByHand(b *testing.B, p Pool) string {
	name := handDataset(b, p)
	Server.Later(b, "exportfs -u 192.0.2.0/24:/%s", name)
	Server.Sh(b, "zfs create %[1]s; exportfs -o rw,no_root_squash,sync,no_subtree_check 192.0.2.0/24:/%[1]s", name)
	m, err := TryMount(b, fmt.Sprintf("%s:/%s", Server.VM().IP(), name))
	require.NoError(b, err)
	return m.File().Path
}

func iscsiByHand(b *testing.B, p Pool) string {
	const target = "iqn.2026-01.test.lab:hand"
	name, portal := handDataset(b, p), fmt.Sprint(Server.VM().IP(), ":3261")
	Server.Sh(b, handVolume, name)
	Server.Later(b, "%s", ClearTarget(target))
	Server.Sh(b, `store=/sys/kernel/config/target/core/iblock_999/hand group=%s/%s/tpgt_1; acl=$group/acls/%s
		mkdir -p $store; printf udev_path=/dev/zvol/%s >$store/control; echo 1 >$store/enable
		mkdir -p $group/lun/lun_0 $group/np/%s $acl/lun_0; ln -s $store $group/lun/lun_0/disk; ln -s $group/lun/lun_0 $acl/lun_0/disk
		echo 0 >$group/attrib/authentication; echo 1 >$group/enable`, TargetsDir, target, Client.VM().Initiator(), name, portal)
	s, err := TryLoginAt(b, portal, Identity{Target: target})
	require.NoError(b, err)
	return s.Path
}

func nvmeByHand(b *testing.B, p Pool) string {
	const nqn, enter = "nqn.2026-01.test.lab:hand", "cd /sys/kernel/config/nvmet; subsystem=subsystems/nqn.2026-01.test.lab:hand port=ports/999"
	name := handDataset(b, p)
	Server.Sh(b, handVolume, name)
	Server.Later(b, "%s; rm $port/$subsystem; rmdir $port $subsystem/namespaces/1 $subsystem", enter)
	uuid := Server.Sh(b, `%s; mkdir -p $subsystem/namespaces/1 $port; echo 1 >$subsystem/attr_allow_any_host
		printf /dev/zvol/%s >$subsystem/namespaces/1/device_path; echo 1 >$subsystem/namespaces/1/enable
		echo tcp >$port/addr_trtype; echo ipv4 >$port/addr_adrfam; echo %s >$port/addr_traddr; echo 4419 >$port/addr_trsvcid
		ln -s $PWD/$subsystem $port/$subsystem; cat $subsystem/namespaces/1/device_uuid`, enter, name, Server.VM().IP())
	return ConnectNVMe(b, fmt.Sprint(Server.VM().IP(), ":4419"), nqn, uuid)
}
