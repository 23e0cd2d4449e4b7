//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

const (
	// servedMiB is how much of each export fio uses.
	servedMiB  = 64
	fioPairs   = 5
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
			for _, path := range paths {
				fio(b, path, "--rw=write --bs=1M")
			}
			awaitIdle(b)
			b.Run("sequential", func(b *testing.B) { fioInPairs(b, paths, "--rw=readwrite --bs=1M") })
			b.Run("random", func(b *testing.B) { fioInPairs(b, paths, "--rw=randrw --bs=4k") })
		})
	}
}

// fioInPairs changes who goes first with each pair.
func fioInPairs(b *testing.B, paths []string, load string) {
	var ratios []float64
	for pair := range fioPairs {
		var rates [2]float64
		for _, i := range []int{pair % 2, 1 - pair%2} {
			rates[i] = fio(b, paths[i], load+" --time_based --runtime=5")
		}
		b.Logf("ours %.0f KiB/s, by hand %.0f KiB/s", rates[0], rates[1])
		ratios = append(ratios, rates[0]/rates[1])
	}
	median := slices.Sorted(slices.Values(ratios))[fioPairs/2]
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median, "ours/hand")
	b.ReportMetric(100*(slices.Max(ratios)-slices.Min(ratios))/median, "spread-%")
}

// fio returns KiB a second.
func fio(b *testing.B, path, load string) float64 {
	var report struct {
		Jobs []struct{ Read, Write struct{ BW float64 } }
	}
	out := Client.Sh(b, "fio --name=bench --filename=$(readlink -f %s) --size=%dM --direct=1 --ioengine=libaio --iodepth=4 --output-format=json %s", Quote(path), servedMiB, load)
	require.NoError(b, json.Unmarshal([]byte(out), &report), out)
	require.Len(b, report.Jobs, 1)
	return report.Jobs[0].Read.BW + report.Jobs[0].Write.BW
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
