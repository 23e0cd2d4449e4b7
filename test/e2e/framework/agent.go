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

// AgentPod returns the pod of the server's agent.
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

// RestartAgent replaces the pod of the server's agent, and returns when the new one is ready.
func RestartAgent(t testing.TB) {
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

// AwaitNoAgent waits until the server has no agent pod.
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

// KillAgent kills the node's agent, which has no time to tidy up. The kubelet starts it again.
func (n Node) KillAgent(t *testing.T) {
	t.Helper()
	var pods corev1.PodList
	require.NoError(t, API.List(t.Context(), &pods, crclient.InNamespace(Namespace),
		crclient.MatchingLabels{"app.kubernetes.io/component": "agent"}, crclient.MatchingFields{"spec.nodeName": string(n)}))
	require.Len(t, pods.Items, 1)
	require.Len(t, pods.Items[0].Status.ContainerStatuses, 1)
	_, container, _ := strings.Cut(pods.Items[0].Status.ContainerStatuses[0].ContainerID, "://")
	n.Sh(t, "ctr -n k8s.io tasks kill --signal SIGKILL %s", container)
}
