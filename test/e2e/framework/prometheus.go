//go:build e2e

package framework

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	crclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/hack/vmlab"
)

// Prometheus is a server that scrapes the agents and the manager, and has the chart's rules.
type Prometheus struct {
	client  *http.Client
	Targets int
}

// ChartFile returns the path of a file in the chart's folder files.
func ChartFile(name string) string {
	return filepath.Join(vmlab.Checkout(), "charts", "zfs-operator", "files", name)
}

// StartPrometheus runs a Prometheus for the length of the test. Each target has the labels that the Prometheus Operator
// gives those of the chart's PodMonitor.
func StartPrometheus(t *testing.T) (p Prometheus) {
	t.Helper()
	NeedLab(t, "runs Prometheus in the lab's network")
	config := fmt.Sprintf(`global: {scrape_interval: 5s, evaluation_interval: 5s}
rule_files: [%q]
scrape_configs:
  - job_name: %s/zfs-operator
    honor_labels: true
    static_configs:
`, ChartFile("alerts.yaml"), Namespace)
	var pods corev1.PodList
	require.NoError(t, API.List(t.Context(), &pods, crclient.InNamespace(Namespace), crclient.MatchingLabels{"app.kubernetes.io/name": "zfs-operator"}))
	for _, pod := range pods.Items {
		container := pod.Spec.Containers[0]
		for _, port := range container.Ports {
			if port.Name == "metrics" && pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodRunning {
				config += fmt.Sprintf("      - {targets: ['%s:%d'], labels: {namespace: %s, pod: %s, container: %s, endpoint: metrics}}\n",
					pod.Status.PodIP, port.ContainerPort, Namespace, pod.Name, container.Name)
				p.Targets++
			}
		}
	}
	t.Cleanup(func() {
		ctx, cancel := Bounded()
		defer cancel()
		assert.NoError(t, Lab.StopPrometheus(ctx))
	})
	var err error
	p.client, err = Lab.StartPrometheus(t.Context(), config)
	require.NoError(t, err)
	p.client.Timeout = Patience
	return p
}

// PromSample is one series in the result of a query.
type PromSample struct {
	Labels map[string]string `json:"metric"`
	// Value is a time and a number in quotes.
	Value [2]json.RawMessage `json:"value"`
}

// Number returns the sample's value.
func (s PromSample) Number(t *testing.T) float64 {
	t.Helper()
	var text string
	require.NoError(t, json.Unmarshal(s.Value[1], &text))
	number, err := strconv.ParseFloat(text, 64)
	require.NoError(t, err)
	return number
}

// Query evaluates a PromQL query now.
func (p Prometheus) Query(query string) ([]PromSample, error) {
	response, err := p.client.PostForm("http://prometheus/api/v1/query", url.Values{"query": {query}})
	if err != nil {
		return nil, err
	}
	var answer struct {
		Error string
		Data  struct{ Result []PromSample }
	}
	if err := errors.Join(json.NewDecoder(response.Body).Decode(&answer), response.Body.Close()); err != nil {
		return nil, err
	}
	if answer.Error != "" {
		return nil, fmt.Errorf("%w: %s", ErrHopeless, answer.Error)
	}
	return answer.Data.Result, nil
}

// Await waits until the query has a result.
func (p Prometheus) Await(t *testing.T, format string, args ...any) (samples []PromSample) {
	t.Helper()
	query := fmt.Sprintf(format, args...)
	Eventually(t, "data from "+query, func() (err error) {
		if samples, err = p.Query(query); err == nil && len(samples) == 0 {
			failing, _ := p.Query("up == 0 or zfs_operator_collector_success == 0") // only a hint
			return fmt.Errorf("there is none; the scrapes that fail are %s", failing)
		}
		return err
	})
	return samples
}

// AssertNone checks that the query has no result.
func (p Prometheus) AssertNone(t *testing.T, format string, args ...any) {
	t.Helper()
	query := fmt.Sprintf(format, args...)
	samples, err := p.Query(query)
	require.NoError(t, err)
	assert.Empty(t, samples, query)
}
