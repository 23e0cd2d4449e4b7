//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	crclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

var errNoAgent = errors.New("the server has no agent pod")

func agentPod() (*corev1.Pod, error) {
	ctx, cancel := bounded()
	defer cancel()
	var pods corev1.PodList
	if err := api.List(ctx, &pods, crclient.InNamespace(namespace),
		crclient.MatchingLabels{"app.kubernetes.io/component": "agent"}, crclient.MatchingFields{"spec.nodeName": string(server)}); err != nil {
		return nil, err
	}
	if len(pods.Items) == 0 {
		return nil, errNoAgent
	}
	return &pods.Items[0], nil
}

// awaitAgent waits for a ready agent other than the former one, and returns the id of its container.
func awaitAgent(t testing.TB, former string) (container string) {
	t.Helper()
	eventually(t, "the agent to be ready", func() error {
		pod, err := agentPod()
		if err != nil {
			return err
		}
		for _, status := range pod.Status.ContainerStatuses {
			_, container, _ = strings.Cut(status.ContainerID, "://")
			if status.Name == "agent" && status.Ready && container != former && pod.DeletionTimestamp == nil {
				return nil
			}
		}
		return fmt.Errorf("%s has %+v", pod.Name, pod.Status.ContainerStatuses)
	})
	return container
}

// agentProcess returns the agent's container, and its process id on the server.
func agentProcess(t *testing.T) (container string, pid int) {
	t.Helper()
	needLab(t, "signals the agent's process")
	container = awaitAgent(t, "")
	pid, err := strconv.Atoi(server.sh(t, `ctr -n k8s.io tasks ls | awk '$1 == "%s" { print $2 }'`, container))
	require.NoError(t, err)
	require.Greater(t, pid, 1)
	return container, pid
}

func restartAgent(t *testing.T) {
	t.Helper()
	former := awaitAgent(t, "")
	pod, err := agentPod()
	require.NoError(t, err)
	kubectl(t, "delete", "pod", "--namespace", namespace, pod.Name, "--wait=false")
	awaitAgent(t, former)
}

// stopAgent takes the server's label away until start is called or the test ends.
func stopAgent(t testing.TB) (start func()) {
	t.Helper()
	start = once(func() {
		kubectl(t, "label", "--overwrite", "node", string(server), v1alpha1.StorageLabel+"=true")
		awaitAgent(t, "")
	})
	t.Cleanup(start)
	kubectl(t, "label", "node", string(server), v1alpha1.StorageLabel+"-")
	awaitNoAgent(t)
	return start
}

func awaitNoAgent(t testing.TB) {
	t.Helper()
	eventually(t, "the agent to stop", func() error {
		_, err := agentPod()
		if errors.Is(err, errNoAgent) {
			return nil
		}
		return errors.Join(errors.New("its pod is not known to be gone"), err)
	})
}

// statusWrites counts in the API server's metrics, because a write that changes nothing leaves no other trace.
func statusWrites(t *testing.T) (total int) {
	t.Helper()
	for labels, count := range samples(t, kubectl(t, "get", "--raw=/metrics"), "apiserver_request_total") {
		if !strings.Contains(labels, `verb="GET"`) && hasAll(labels, `group="zfs-operator.io"`, `subresource="status"`) {
			total += int(count)
		}
	}
	return total
}

// samples returns one metric's values by their labels, as those are written.
func samples(t testing.TB, metrics, name string) map[string]float64 {
	t.Helper()
	values := map[string]float64{}
	for line := range strings.Lines(metrics) {
		if rest, ok := strings.CutPrefix(strings.TrimSpace(line), name+"{"); ok {
			labels, number, _ := strings.Cut(rest, "} ")
			value, err := strconv.ParseFloat(number, 64)
			require.NoError(t, err)
			values[labels] = value
		}
	}
	return values
}

func agentMetrics(t testing.TB) string {
	t.Helper()
	return server.sh(t, `printf 'GET /metrics HTTP/1.0\r\n\r\n' | bash -c 'exec 3<>/dev/tcp/%s/9733; cat >&3; cat <&3'`, server.vm().IP())
}
