//go:build e2e

package framework

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	crclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/hack/vmlab"
)

const Worker = Node(vmlab.Worker1)

// AwaitVolumes is eventually, with what a person would look at when a claim or a pod is stuck.
func AwaitVolumes(t testing.TB, what string, check func() error) {
	t.Helper()
	if err := Poll(check); err != nil {
		t.Fatalf("waiting for %s: %v\n%s", what, err, VolumeDiagnosis())
	}
}

func VolumeDiagnosis() string {
	logs := func(component string) []string {
		return []string{"logs", "--namespace", Namespace, "--selector=app.kubernetes.io/component=" + component, "--all-containers", "--prefix", "--tail=15"}
	}
	report := diagnosis()
	for _, args := range [][]string{
		{"get", "pods,persistentvolumeclaims,volumeattachments", "--all-namespaces", "--output=wide"},
		{"events", "--namespace", Tenant, "--types=Warning"},
		logs("manager"), logs("csi-node"),
	} {
		out, err := TryKubectl("", append(args, "--request-timeout=20s")...)
		if err != nil {
			out = err.Error()
		}
		lines := strings.Split(out, "\n")
		report += fmt.Sprintf("--- %s\n%s\n", strings.Join(args, " "), strings.Join(lines[max(0, len(lines)-90):], "\n"))
	}
	return report
}

// NeedCSI returns when the driver is registered on the server and the client.
func NeedCSI(t testing.TB) {
	t.Helper()
	NeedLab(t, "runs pods on several machines")
	awaitDriver(t, Driver, Server)
	awaitDriver(t, Driver, Client)
}

// NeedWorker boots it on first use, and leaves it up.
func NeedWorker(t *testing.T) {
	t.Helper()
	NeedCSI(t)
	require.NoError(t, Lab.Up(t.Context(), vmlab.UpOptions{Worker: true}))
	awaitDriver(t, Driver, Worker)
}

func awaitDriver(t testing.TB, name string, n Node) {
	t.Helper()
	AwaitVolumes(t, fmt.Sprintf("%s to register on %s", name, n), func() error {
		var obj storagev1.CSINode
		err := Fetch(string(n), &obj)
		if err == nil && !slices.ContainsFunc(obj.Spec.Drivers, func(d storagev1.CSINodeDriver) bool { return d.Name == name }) {
			return fmt.Errorf("it has %+v", obj.Spec.Drivers)
		}
		return err
	})
}

// AwaitManager waits until the manager's only pod is ready.
func AwaitManager(t *testing.T) (manager corev1.Pod) {
	t.Helper()
	AwaitVolumes(t, "the manager to be ready", func() error {
		ctx, cancel := Bounded()
		defer cancel()
		var pods corev1.PodList
		if err := API.List(ctx, &pods, crclient.InNamespace(Namespace), crclient.MatchingLabels{"app.kubernetes.io/component": "manager"}); err != nil {
			return err
		}
		if len(pods.Items) != 1 {
			return fmt.Errorf("it has %d pods", len(pods.Items))
		}
		manager = pods.Items[0]
		if manager.DeletionTimestamp != nil || !slices.ContainsFunc(manager.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		}) {
			return fmt.Errorf("%s has %+v", manager.Name, manager.Status.Conditions)
		}
		return nil
	})
	return manager
}

// MoveManager returns the manager's pod once it is on the node. It stays there after the test.
func MoveManager(t *testing.T, to Node) corev1.Pod {
	t.Helper()
	manager := AwaitManager(t)
	if manager.Spec.NodeName == string(to) {
		return manager
	}
	others := "--selector=kubernetes.io/hostname!=" + string(to)
	defer Kubectl(t, "uncordon", others)
	Kubectl(t, "cordon", others)
	Kubectl(t, "delete", "pod", "--namespace", Namespace, manager.Name)
	manager = AwaitManager(t)
	require.Equal(t, string(to), manager.Spec.NodeName)
	return manager
}

// RestartOurPods replaces the manager, the agents and the node plugins, all at once.
func RestartOurPods(t *testing.T) {
	t.Helper()
	Kubectl(t, "delete", "pods", "--namespace", Namespace, "--selector=app.kubernetes.io/name=zfs-operator")
	AwaitManager(t)
	AwaitAgent(t, "")
	Kubectl(t, "rollout", "status", "--namespace", Namespace, "--timeout=4m", "daemonset/zfs-operator-csi-node")
	NeedCSI(t)
}

// PoolOn makes a pool on a loop device of any storage node, with further fields in its spec.
func PoolOn(t testing.TB, n Node, size, fields string) Pool {
	t.Helper()
	p := PoolNamed(Unique("pool"))
	p.Base = "nodeName: " + string(n)
	device := n.Sh(t, "truncate -s %s %[2]s/disk; losetup --find --show %[2]s/disk", size, n.TempDir(t, "/var/tmp"))
	n.Later(t, "if [ -d /proc/spl/kstat/zfs/%[1]s ]; then %[2]s; fi; losetup --detach %[3]s; [ ! -d /%[1]s ] || find /%[1]s -xdev -type d -empty -delete",
		p.Name, UntilIdle("zpool destroy -f "+p.Name), device)
	p.RemoveLater(t)
	p.Apply(t, "%s, %s", Stripe(Disk{Path: device}), fields)
	p.Ready(t)
	return p
}

// ForgetfulPool is on the server, and keeps its trash only for a moment.
func ForgetfulPool(t *testing.T) Pool {
	t.Helper()
	return PoolOn(t, Server, "8G", "trashRetention: 15s")
}

// DurablePool is on a disk of the server that survives a power cut.
func DurablePool(t *testing.T) Pool {
	t.Helper()
	hardware := Series(1)
	hardware[0].Size = 8 << 30
	return ReadyPool(t, "durable", PlugDisks(t, hardware...)[0], "")
}

// AwaitNoVolumes waits until the pool holds nothing but the volumes' parent.
func (p Pool) AwaitNoVolumes(t *testing.T) {
	t.Helper()
	Server.Await(t, "", "all=$(zfs list -Hr -t all -o name %[1]s); echo \"$all\" | grep -vx -e %[1]s -e %[1]s/volumes || true", p.Name)
}

// Upload copies a program to the node for the length of the test, and returns its path there.
func (n Node) Upload(t testing.TB, program string) string {
	t.Helper()
	file, err := os.Open(program)
	require.NoError(t, err)
	defer func() { _ = file.Close() }()
	path := n.TempDir(t, "/var/tmp") + "/program"
	cmd := Lab.SSH(t.Context(), n.VM(), fmt.Sprintf("cat >%[1]s && chmod +x %[1]s", path))
	cmd.Stdin = file
	_, err = vmlab.Output(cmd)
	require.NoError(t, err)
	return path
}

// Blackhole drops what the node sends to a TCP port, until restore is called or the test ends.
func (n Node) Blackhole(t *testing.T, port int) (restore func()) {
	t.Helper()
	return n.Drop(t, fmt.Sprint("dport ", port))
}

// Drop is blackhole for any ports, as ip rule takes them.
func (n Node) Drop(t *testing.T, ports string) (restore func()) {
	t.Helper()
	rule := "priority 100 ipproto tcp " + ports + " blackhole"
	n.Sh(t, "ip rule add %s", rule)
	return n.Later(t, "ip rule delete %s", rule)
}

// DropCaches makes the next reads come from the volumes.
func (n Node) DropCaches(t *testing.T) {
	t.Helper()
	n.Sh(t, "echo 1 >/proc/sys/vm/drop_caches")
}

// Served lists what the server's kernel offers, and to whom.
func Served(t *testing.T) string {
	t.Helper()
	return Server.Sh(t, `sort /var/lib/nfs/etab
		for path in %s/*/tpgt_*/acls/* /sys/kernel/config/nvmet/subsystems/*/allowed_hosts/*; do [ ! -e "$path" ] || echo "$path"; done`, TargetsDir)
}

// Sessions lists the targets that the node is connected to.
func (n Node) Sessions(t *testing.T) []string {
	t.Helper()
	return strings.Fields(n.Sh(t, `for file in /sys/class/iscsi_session/*/targetname /sys/class/nvme/*/subsysnqn; do [ ! -e "$file" ] || cat "$file"; done`))
}
