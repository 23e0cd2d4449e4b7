//go:build e2e

package e2e

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/zfs-operator/zfs-operator/hack/vmlab"
)

// pod idles with its claims mounted. It is user 1000 with fsGroup 2000, unless it has a raw device, which only root may open.
type pod struct {
	name   string
	on     node
	claims []claim
	// hostDir, if set, is a directory of the node that the pod sees as /host.
	hostDir string
	// command, if set, runs in place of idling.
	command []string
	// security, if set, has the entries of its securityContext. subPath applies to each claim.
	security, subPath string
	// ownNetwork gives it a network namespace of its own.
	ownNetwork bool
}

func podOn(n node, claims ...claim) pod { return pod{name: unique("pod"), on: n, claims: claims} }

// path is where pods have the claim's directory or device.
func (c claim) path() string { return "/volumes/" + c.name }

func (p pod) String() string { return "pod/" + p.name }

func (p pod) manifest() string {
	var volumes, mounts, raw []string
	security := "runAsUser: 1000, runAsGroup: 1000, fsGroup: 2000"
	for _, c := range p.claims {
		volumes = append(volumes, fmt.Sprintf("{name: %[1]s, persistentVolumeClaim: {claimName: %[1]s}}", c.name))
		if c.raw {
			raw, security = append(raw, fmt.Sprintf("{name: %s, devicePath: %s}", c.name, c.path())), ""
		} else {
			mounts = append(mounts, fmt.Sprintf("{name: %s, mountPath: %s, subPath: %q}", c.name, c.path(), p.subPath))
		}
	}
	if p.hostDir != "" {
		volumes = append(volumes, "{name: host, hostPath: {path: "+p.hostDir+"}}")
		mounts = append(mounts, "{name: host, mountPath: /host}")
	}
	// A selector and not nodeName, because late binding needs the scheduler. The host's network saves setting one up.
	return fmt.Sprintf(`apiVersion: v1
kind: Pod
metadata: {name: %s, namespace: %s}
spec:
  nodeSelector: {kubernetes.io/hostname: %s}
  hostNetwork: %t
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 2
  tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists}]
  securityContext: {%s}
  volumes: [%s]
  containers: [{name: main, image: %q, command: %s, volumeMounts: [%s], volumeDevices: [%s]}]
`, p.name, tenant, p.on, !p.ownNetwork, cmp.Or(p.security, security), strings.Join(volumes, ", "), vmlab.BusyboxImage, yamlList(p.command...), strings.Join(mounts, ", "), strings.Join(raw, ", "))
}

// asRoot has no fsGroup.
func (p pod) asRoot() pod {
	p.security = "runAsUser: 0"
	return p
}

func startPods(t testing.TB, pods ...pod) []pod {
	t.Helper()
	for _, p := range create(t, pods...) {
		p.running(t)
	}
	return pods
}

func startPod(t testing.TB, n node, claims ...claim) pod {
	t.Helper()
	return startPods(t, podOn(n, claims...))[0]
}

func (p pod) running(t testing.TB) {
	t.Helper()
	awaitVolumes(t, p.String()+" to run", p.checkRunning)
}

func (p pod) checkRunning() error {
	var obj corev1.Pod
	if err := fetch(p.name, &obj); err != nil || obj.Status.Phase == corev1.PodRunning {
		return err
	}
	return fmt.Errorf("%s is %s", p, obj.Status.Phase)
}

func (p pod) try(format string, args ...any) (string, error) {
	return tryKubectl("", "exec", "--namespace", tenant, p.name, "--", "sh", "-euo", "pipefail", "-c", fmt.Sprintf(format, args...))
}

func (p pod) sh(t *testing.T, format string, args ...any) string {
	t.Helper()
	out, err := p.try(format, args...)
	require.NoError(t, err)
	return out
}

// each runs a script for every claim in one call, with $v as its path. The script must print one line.
func (p pod) each(t *testing.T, script string) []string {
	t.Helper()
	lines := strings.Split(p.sh(t, "for v in %s; do %s; done", strings.Join(mapped(p.claims, claim.path), " "), script), "\n")
	require.Len(t, lines, len(p.claims))
	return lines
}

// write stores and syncs a random sample in each filesystem, and returns the checksums.
func (p pod) write(t *testing.T) []string {
	t.Helper()
	return p.each(t, "dd if=/dev/urandom of=$v/sample bs=256k count=1 iflag=fullblock conv=fsync status=none; md5sum <$v/sample")
}

func (p pod) read(t *testing.T) []string {
	t.Helper()
	return p.each(t, "md5sum <$v/sample")
}

// assertSize compares what df says, which is less by the filesystem's own records.
func (p pod) assertSize(t *testing.T, size string) {
	t.Helper()
	want := resource.MustParse(size)
	for i, line := range p.each(t, "stat -f -c '%b %S' $v") {
		var blocks, blockSize int64
		_, err := fmt.Sscan(line, &blocks, &blockSize)
		require.NoError(t, err)
		assert.InDelta(t, 0.86, float64(blocks*blockSize)/float64(want.Value()), 0.15, "size of %s, as a part of %s", p.claims[i], size)
	}
}

// startGrowing asks for a new size of the pods' claims.
func startGrowing(t *testing.T, size string, pods ...pod) {
	t.Helper()
	for _, p := range pods {
		applyAll(t, mapped(p.claims, func(c claim) claim { return c.sized(size) })...)
	}
}

func (p pod) awaitGrown(t *testing.T, size string) {
	t.Helper()
	var poked time.Time
	for _, c := range p.claims {
		awaitVolumes(t, c.String()+" to grow", func() error {
			var pvc corev1.PersistentVolumeClaim
			if err := fetch(c.name, &pvc); err != nil || pvc.Status.Capacity.Storage().Cmp(resource.MustParse(size)) >= 0 {
				return err
			}
			// Left alone, the kubelet looks at a pod's volumes about once a minute.
			if time.Since(poked) > 10*time.Second {
				poked = time.Now()
				kubectl(t, "annotate", "--overwrite", "--namespace", tenant, p.String(), "e2e.test/poke="+unique("poke"))
			}
			return fmt.Errorf("its status is %+v", pvc.Status)
		})
	}
	p.assertSize(t, size)
}
