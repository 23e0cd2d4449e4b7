package charts_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

const render = "helm template zfs-operator " + chart + " --namespace zfs-operator "

func pods(t *testing.T, flags string) (agent, manager corev1.PodTemplateSpec) {
	objects := parse(t, newShell(t).run(render+flags))
	return typed[appsv1.DaemonSet](t, objects, "DaemonSet/zfs-operator-agent").Spec.Template,
		typed[appsv1.Deployment](t, objects, "Deployment/zfs-operator-manager").Spec.Template
}

func TestLint(t *testing.T) {
	assert.Contains(t, newShell(t).run("helm lint --strict "+chart), "0 chart(s) failed")
}

func TestRenderingTwiceGivesTheSame(t *testing.T) {
	s := newShell(t)
	assert.Equal(t, s.run(render), s.run(render))
}

func TestKustomizeGivesWhatTheChartGives(t *testing.T) {
	s := newShell(t)
	kustomized := parse(t, s.run("kubectl kustomize config/default"))
	delete(kustomized, "Namespace/zfs-operator")
	// Kustomize does not know that these are cluster-scoped. The server ignores their namespace.
	for _, kind := range []string{"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"} {
		for _, name := range []string{"/zfs-operator-agent", "/zfs-operator-agent-scope", "/zfs-operator-claims", "/zfs-operator-csi-node"} {
			require.Contains(t, kustomized, kind+name)
			kustomized[kind+name].SetNamespace("")
		}
	}
	assert.Equal(t, parse(t, s.run(render)), kustomized, "run hack/generate")
}

func TestSchemaRefusesBadValues(t *testing.T) {
	for value, want := range map[string]string{
		"image.repositry=x":                 "repositry",
		"agnet.verbose=true":                "agnet",
		"agent.resources.limit.memory=1Gi":  "limit",
		"agent.resync=often":                "resync",
		"agent.healthPort=70000":            "healthPort",
		"manager.tolerations[0].efect=None": "efect",
		"imagePullSecrets[0]=login":         "imagePullSecrets",
		"kubeletDir=var/lib/kubelet":        "kubeletDir",
		"sidecars.attacher.image=x":         "attacher",
		"metrics.podMonitor.interval=often": "interval",
		"localPV[0].name=a":                 "nodeName",
		"localPV[0].parameters.poolname=a":  "poolname",
	} {
		_, err := newShell(t).try(render + "--set '" + value + "'")
		require.Error(t, err, value)
		_, complaint, found := strings.Cut(err.Error(), "schema")
		assert.True(t, found, err)
		assert.Contains(t, complaint, want)
	}
}

func TestAgentDefaults(t *testing.T) {
	agent, _ := pods(t, "")
	assert.Empty(t, agent.Spec.Volumes, "a private copy of the host's mounts keeps datasets busy")
	assert.Equal(t, []corev1.Toleration{{Operator: corev1.TolerationOpExists}}, agent.Spec.Tolerations)
	assert.Empty(t, agent.Spec.Containers[0].Resources.Limits)
	assert.Equal(t, []string{
		"agent", "--node-name=$(NODE_NAME)", "--namespace=$(POD_NAMESPACE)", "--health-address=127.0.0.1:9731",
		"--replication-port=9734", "--metrics-address=[$(NODE_IP)]:9733", "--max-datasets=10000",
	}, agent.Spec.Containers[0].Args)
}

func TestValuesReachThePods(t *testing.T) {
	agent, manager := pods(t, "--values charts/testdata/values.yaml")
	for _, pod := range []corev1.PodTemplateSpec{agent, manager, csiNodePod(t, "--values charts/testdata/values.yaml")} {
		container := pod.Spec.Containers[0]
		assert.Equal(t, "registry.example.com/zfs-operator:7", container.Image)
		assert.Equal(t, corev1.PullAlways, container.ImagePullPolicy)
		assert.Equal(t, []corev1.LocalObjectReference{{Name: "login"}}, pod.Spec.ImagePullSecrets)
		assert.Equal(t, []corev1.Toleration{{Key: container.Name, Operator: corev1.TolerationOpExists}}, pod.Spec.Tolerations)
		assert.Equal(t, map[string]string{"owner": container.Name}, pod.Annotations)
		assert.Equal(t, "1Gi", container.Resources.Limits.Memory().String())
		assert.Empty(t, pod.Spec.PriorityClassName)
	}
	container := agent.Spec.Containers[0]
	assert.Subset(t, container.Args, []string{
		"--health-address=127.0.0.1:9999", "--replication-port=9997", "--metrics-address=[$(NODE_IP)]:9996", "--resync=10m", "--verbose",
		"--max-datasets=2000000",
	})
	for _, probe := range []*corev1.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
		assert.Equal(t, 9999, probe.HTTPGet.Port.IntValue())
	}
	assert.Equal(t, "control", manager.Spec.NodeSelector["role"])
	assert.NotNil(t, manager.Spec.Affinity.PodAntiAffinity)
}
