//go:build e2e

package framework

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

func AgentPod() (*corev1.Pod, error) {
	ctx, cancel := Bounded()
	defer cancel()
	var pods corev1.PodList
	if err := API.List(ctx, &pods, crclient.InNamespace(Namespace),
		crclient.MatchingLabels{"app.kubernetes.io/component": "agent"}, crclient.MatchingFields{"spec.nodeName": string(Server)}); err != nil {
		return nil, err
	}
	if len(pods.Items) == 0 {
		return nil, errNoAgent
	}
	return &pods.Items[0], nil
}

// AwaitAgent waits for a ready agent other than the former one, and returns the id of its container.
func AwaitAgent(t testing.TB, former string) (container string) {
	t.Helper()
	Eventually(t, "the agent to be ready", func() error {
		pod, err := AgentPod()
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

// AgentProcess returns the agent's container, and its process id on the server.
func AgentProcess(t *testing.T) (container string, pid int) {
	t.Helper()
	NeedLab(t, "signals the agent's process")
	container = AwaitAgent(t, "")
	pid, err := strconv.Atoi(Server.Sh(t, `ctr -n k8s.io tasks ls | awk '$1 == "%s" { print $2 }'`, container))
	require.NoError(t, err)
	require.Greater(t, pid, 1)
	return container, pid
}

func RestartAgent(t *testing.T) {
	t.Helper()
	former := AwaitAgent(t, "")
	pod, err := AgentPod()
	require.NoError(t, err)
	Kubectl(t, "delete", "pod", "--namespace", Namespace, pod.Name, "--wait=false")
	AwaitAgent(t, former)
}

// StopAgent takes the server's label away until start is called or the test ends.
func StopAgent(t testing.TB) (start func()) {
	t.Helper()
	start = Once(func() {
		Kubectl(t, "label", "--overwrite", "node", string(Server), v1alpha1.StorageLabel+"=true")
		AwaitAgent(t, "")
	})
	t.Cleanup(start)
	Kubectl(t, "label", "node", string(Server), v1alpha1.StorageLabel+"-")
	AwaitNoAgent(t)
	return start
}

func AwaitNoAgent(t testing.TB) {
	t.Helper()
	Eventually(t, "the agent to stop", func() error {
		_, err := AgentPod()
		if errors.Is(err, errNoAgent) {
			return nil
		}
		return errors.Join(errors.New("its pod is not known to be gone"), err)
	})
}

// StatusWrites counts in the API server's metrics, because a write that changes nothing leaves no other trace.
func StatusWrites(t *testing.T) (total int) {
	t.Helper()
	for labels, count := range Samples(t, Kubectl(t, "get", "--raw=/metrics"), "apiserver_request_total") {
		if !strings.Contains(labels, `verb="GET"`) && HasAll(labels, `group="zfs-operator.io"`, `subresource="status"`) {
			total += int(count)
		}
	}
	return total
}

// Samples returns one metric's values by their labels, as those are written.
func Samples(t testing.TB, metrics, name string) map[string]float64 {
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

func AgentMetrics(t testing.TB) string {
	t.Helper()
	return Server.Sh(t, `printf 'GET /metrics HTTP/1.0\r\n\r\n' | bash -c 'exec 3<>/dev/tcp/%s/9733; cat >&3; cat <&3'`, Server.VM().IP())
}
