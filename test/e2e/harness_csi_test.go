//go:build e2e

package e2e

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

const worker = node(vmlab.Worker1)

// awaitVolumes is eventually, with what a person would look at when a claim or a pod is stuck.
func awaitVolumes(t testing.TB, what string, check func() error) {
	t.Helper()
	if err := poll(check); err != nil {
		t.Fatalf("waiting for %s: %v\n%s", what, err, volumeDiagnosis())
	}
}

func volumeDiagnosis() string {
	logs := func(component string) []string {
		return []string{"logs", "--namespace", namespace, "--selector=app.kubernetes.io/component=" + component, "--all-containers", "--prefix", "--tail=15"}
	}
	report := diagnosis()
	for _, args := range [][]string{
		{"get", "pods,persistentvolumeclaims,volumeattachments", "--all-namespaces", "--output=wide"},
		{"events", "--namespace", tenant, "--types=Warning"},
		logs("manager"), logs("csi-node"),
	} {
		out, err := tryKubectl("", append(args, "--request-timeout=20s")...)
		if err != nil {
			out = err.Error()
		}
		lines := strings.Split(out, "\n")
		report += fmt.Sprintf("--- %s\n%s\n", strings.Join(args, " "), strings.Join(lines[max(0, len(lines)-90):], "\n"))
	}
	return report
}

// needCSI returns when the driver is registered on the server and the client.
func needCSI(t testing.TB) {
	t.Helper()
	needLab(t, "runs pods on several machines")
	awaitDriver(t, driver, server)
	awaitDriver(t, driver, client)
}

// needWorker boots it on first use, and leaves it up.
func needWorker(t *testing.T) {
	t.Helper()
	needCSI(t)
	require.NoError(t, lab.Up(t.Context(), vmlab.UpOptions{Worker: true}))
	awaitDriver(t, driver, worker)
}

func awaitDriver(t testing.TB, name string, n node) {
	t.Helper()
	awaitVolumes(t, fmt.Sprintf("%s to register on %s", name, n), func() error {
		var obj storagev1.CSINode
		err := fetch(string(n), &obj)
		if err == nil && !slices.ContainsFunc(obj.Spec.Drivers, func(d storagev1.CSINodeDriver) bool { return d.Name == name }) {
			return fmt.Errorf("it has %+v", obj.Spec.Drivers)
		}
		return err
	})
}

// awaitManager waits until the manager's only pod is ready.
func awaitManager(t *testing.T) (manager corev1.Pod) {
	t.Helper()
	awaitVolumes(t, "the manager to be ready", func() error {
		ctx, cancel := bounded()
		defer cancel()
		var pods corev1.PodList
		if err := api.List(ctx, &pods, crclient.InNamespace(namespace), crclient.MatchingLabels{"app.kubernetes.io/component": "manager"}); err != nil {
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

// moveManager returns the manager's pod once it is on the node. It stays there after the test.
func moveManager(t *testing.T, to node) corev1.Pod {
	t.Helper()
	manager := awaitManager(t)
	if manager.Spec.NodeName == string(to) {
		return manager
	}
	others := "--selector=kubernetes.io/hostname!=" + string(to)
	defer kubectl(t, "uncordon", others)
	kubectl(t, "cordon", others)
	kubectl(t, "delete", "pod", "--namespace", namespace, manager.Name)
	manager = awaitManager(t)
	require.Equal(t, string(to), manager.Spec.NodeName)
	return manager
}

// restartOurPods replaces the manager, the agents and the node plugins, all at once.
func restartOurPods(t *testing.T) {
	t.Helper()
	kubectl(t, "delete", "pods", "--namespace", namespace, "--selector=app.kubernetes.io/name=zfs-operator")
	awaitManager(t)
	awaitAgent(t, "")
	kubectl(t, "rollout", "status", "--namespace", namespace, "--timeout=4m", "daemonset/zfs-operator-csi-node")
	needCSI(t)
}

// poolOn makes a pool on a loop device of any storage node, with further fields in its spec.
func poolOn(t testing.TB, n node, size, fields string) pool {
	t.Helper()
	p := poolNamed(unique("pool"))
	p.base = "nodeName: " + string(n)
	device := n.sh(t, "truncate -s %s %[2]s/disk; losetup --find --show %[2]s/disk", size, n.tempDir(t, "/var/tmp"))
	n.later(t, "if [ -d /proc/spl/kstat/zfs/%[1]s ]; then %[2]s; fi; losetup --detach %[3]s; [ ! -d /%[1]s ] || find /%[1]s -xdev -type d -empty -delete",
		p.name, untilIdle("zpool destroy -f "+p.name), device)
	p.removeLater(t)
	p.apply(t, "%s, %s", stripe(disk{path: device}), fields)
	p.ready(t)
	return p
}

// forgetfulPool is on the server, and keeps its trash only for a moment.
func forgetfulPool(t *testing.T) pool {
	t.Helper()
	return poolOn(t, server, "8G", "trashRetention: 15s")
}

// durablePool is on a disk of the server that survives a power cut.
func durablePool(t *testing.T) pool {
	t.Helper()
	hardware := series(1)
	hardware[0].Size = 8 << 30
	return readyPool(t, "durable", plugDisks(t, hardware...)[0], "")
}

// awaitNoVolumes waits until the pool holds nothing but the volumes' parent.
func (p pool) awaitNoVolumes(t *testing.T) {
	t.Helper()
	server.await(t, "", "all=$(zfs list -Hr -t all -o name %[1]s); echo \"$all\" | grep -vx -e %[1]s -e %[1]s/volumes || true", p.name)
}

// upload copies a program to the node for the length of the test, and returns its path there.
func (n node) upload(t testing.TB, program string) string {
	t.Helper()
	file, err := os.Open(program)
	require.NoError(t, err)
	defer func() { _ = file.Close() }()
	path := n.tempDir(t, "/var/tmp") + "/program"
	cmd := lab.SSH(t.Context(), n.vm(), fmt.Sprintf("cat >%[1]s && chmod +x %[1]s", path))
	cmd.Stdin = file
	_, err = vmlab.Output(cmd)
	require.NoError(t, err)
	return path
}

// blackhole drops what the node sends to a TCP port, until restore is called or the test ends.
func (n node) blackhole(t *testing.T, port int) (restore func()) {
	t.Helper()
	return n.drop(t, fmt.Sprint("dport ", port))
}

// drop is blackhole for any ports, as ip rule takes them.
func (n node) drop(t *testing.T, ports string) (restore func()) {
	t.Helper()
	rule := "priority 100 ipproto tcp " + ports + " blackhole"
	n.sh(t, "ip rule add %s", rule)
	return n.later(t, "ip rule delete %s", rule)
}

// dropCaches makes the next reads come from the volumes.
func (n node) dropCaches(t *testing.T) {
	t.Helper()
	n.sh(t, "echo 1 >/proc/sys/vm/drop_caches")
}

// served lists what the server's kernel offers, and to whom.
func served(t *testing.T) string {
	t.Helper()
	return server.sh(t, `sort /var/lib/nfs/etab
		for path in %s/*/tpgt_*/acls/* /sys/kernel/config/nvmet/subsystems/*/allowed_hosts/*; do [ ! -e "$path" ] || echo "$path"; done`, targetsDir)
}

// sessions lists the targets that the node is connected to.
func (n node) sessions(t *testing.T) []string {
	t.Helper()
	return strings.Fields(n.sh(t, `for file in /sys/class/iscsi_session/*/targetname /sys/class/nvme/*/subsysnqn; do [ ! -e "$file" ] || cat "$file"; done`))
}
