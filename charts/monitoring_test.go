package charts_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/zfs-operator/zfs-operator/internal/testutil/testenv"
)

const (
	alerts     = chart + "/files/alerts.yaml"
	alertTests = "charts/testdata/alerts_test.yaml"
	monitored  = "--set metrics.podMonitor.enabled=true,metrics.prometheusRule.enabled=true,metrics.dashboard.enabled=true "
)

func file(t *testing.T, path string) string {
	text, err := os.ReadFile(testenv.Path(t, path))
	require.NoError(t, err)
	return string(text)
}

// specOf decodes the spec of a kind whose types we do not have.
func specOf[T any](t *testing.T, objects manifests, key string) (spec T) {
	require.Contains(t, objects, key)
	text, err := yaml.Marshal(objects[key].Object["spec"])
	require.NoError(t, err)
	require.NoError(t, yaml.Unmarshal(text, &spec))
	return spec
}

type ruleFile struct {
	Groups []struct {
		Rules []struct {
			Alert, Expr string
			Annotations struct{ Summary, Runbook string }
		}
	}
}

func TestAlertsFireWhenTheyShould(t *testing.T) {
	assert.Contains(t, newShell(t).run("promtool check rules "+alerts+"; promtool test rules "+alertTests+" 2>&1"), "SUCCESS")
}

func TestEveryAlertHasARunbookAndATest(t *testing.T) {
	var rules ruleFile
	require.NoError(t, yaml.Unmarshal([]byte(file(t, alerts)), &rules))
	require.NotEmpty(t, rules.Groups)
	manual, tests := file(t, "docs/monitoring.md"), file(t, alertTests)
	for _, group := range rules.Groups {
		for _, rule := range group.Rules {
			assert.Equal(t, "docs/monitoring.md#"+strings.ToLower(rule.Alert), rule.Annotations.Runbook)
			assert.True(t, strings.Contains(manual, "\n### "+rule.Alert+"\n"), "%s has no runbook", rule.Alert)
			assert.True(t, strings.Contains(tests, "- alertname: "+rule.Alert+"\n"), "%s has no test", rule.Alert)
		}
	}
}

func TestMonitoringObjectsHoldTheFilesUnchanged(t *testing.T) {
	objects := parse(t, newShell(t).run(render+monitored+
		"--set metrics.podMonitor.labels.release=a,metrics.prometheusRule.labels.release=b,metrics.dashboard.labels.release=c"))
	var rules ruleFile
	require.NoError(t, yaml.Unmarshal([]byte(file(t, alerts)), &rules))
	assert.Equal(t, rules, specOf[ruleFile](t, objects, "PrometheusRule/zfs-operator"))

	dashboard := typed[corev1.ConfigMap](t, objects, "ConfigMap/zfs-operator-dashboard")
	assert.JSONEq(t, file(t, chart+"/files/dashboard.json"), dashboard.Data["zfs-operator.json"])
	assert.Subset(t, dashboard.Labels, map[string]string{"grafana_dashboard": "1", "release": "c"})
	assert.Equal(t, "a", objects["PodMonitor/zfs-operator"].GetLabels()["release"])
	assert.Equal(t, "b", objects["PrometheusRule/zfs-operator"].GetLabels()["release"])
}

func TestPodMonitorFindsTheAgentAndTheManager(t *testing.T) {
	monitor := specOf[struct {
		Selector            metav1.LabelSelector
		PodMetricsEndpoints []struct{ Port string }
	}](t, parse(t, newShell(t).run(render+monitored)), "PodMonitor/zfs-operator")
	selector, err := metav1.LabelSelectorAsSelector(&monitor.Selector)
	require.NoError(t, err)
	agent, manager := pods(t, "")
	for port, pod := range map[int32]corev1.PodTemplateSpec{9733: agent, 8080: manager} {
		assert.True(t, selector.Matches(labels.Set(pod.Labels)))
		assert.Contains(t, pod.Spec.Containers[0].Ports, corev1.ContainerPort{Name: monitor.PodMetricsEndpoints[0].Port, ContainerPort: port})
	}
	assert.False(t, selector.Matches(labels.Set(csiNodePod(t, "").Labels)))
}

func TestMetricsCanBeSwitchedOff(t *testing.T) {
	agent, manager := pods(t, "--set metrics.enabled=false")
	assert.Empty(t, agent.Spec.Containers[0].Ports)
	assert.NotContains(t, strings.Join(append(agent.Spec.Containers[0].Args, manager.Spec.Containers[0].Args...), " "), "metrics")

	_, err := newShell(t).try(render + monitored + "--set metrics.enabled=false")
	assert.ErrorContains(t, err, "need metrics.enabled=true")
}

// An upgrade with --reuse-values renders this chart with the defaults of the older one.
func TestOlderValuesGiveTheDefaults(t *testing.T) {
	s := newShell(t)
	var values map[string]any
	require.NoError(t, yaml.Unmarshal([]byte(file(t, chart+"/values.yaml")), &values))
	delete(values, "metrics")
	delete(values["agent"].(map[string]any), "replicationPort")
	older, err := yaml.Marshal(values)
	require.NoError(t, err)
	dir := filepath.Join(t.TempDir(), "chart")
	require.NoError(t, os.CopyFS(dir, os.DirFS(testenv.Path(t, chart))))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "values.yaml"), older, 0o600))

	for _, flags := range []string{"", monitored} {
		assert.Equal(t, s.run(render+flags), s.run(strings.Replace(render, chart, dir, 1)+flags))
	}
}
