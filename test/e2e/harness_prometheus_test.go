//go:build e2e

package e2e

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

// prometheus scrapes the agents and the manager, and has the chart's rules.
type prometheus struct {
	client  *http.Client
	targets int
}

func chartFile(name string) string {
	return filepath.Join(vmlab.Checkout(), "charts", "zfs-operator", "files", name)
}

// startPrometheus gives each target the labels that the Prometheus Operator gives those of the chart's PodMonitor.
func startPrometheus(t *testing.T) (p prometheus) {
	t.Helper()
	needLab(t, "runs Prometheus in the lab's network")
	config := fmt.Sprintf(`global: {scrape_interval: 5s, evaluation_interval: 5s}
rule_files: [%q]
scrape_configs:
  - job_name: %s/zfs-operator
    honor_labels: true
    static_configs:
`, chartFile("alerts.yaml"), namespace)
	var pods corev1.PodList
	require.NoError(t, api.List(t.Context(), &pods, crclient.InNamespace(namespace), crclient.MatchingLabels{"app.kubernetes.io/name": "zfs-operator"}))
	for _, pod := range pods.Items {
		container := pod.Spec.Containers[0]
		for _, port := range container.Ports {
			if port.Name == "metrics" && pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodRunning {
				config += fmt.Sprintf("      - {targets: ['%s:%d'], labels: {namespace: %s, pod: %s, container: %s, endpoint: metrics}}\n",
					pod.Status.PodIP, port.ContainerPort, namespace, pod.Name, container.Name)
				p.targets++
			}
		}
	}
	t.Cleanup(func() {
		ctx, cancel := bounded()
		defer cancel()
		assert.NoError(t, lab.StopPrometheus(ctx))
	})
	var err error
	p.client, err = lab.StartPrometheus(t.Context(), config)
	require.NoError(t, err)
	p.client.Timeout = patience
	return p
}

type promSample struct {
	Labels map[string]string `json:"metric"`
	// Value is a time and a number in quotes.
	Value [2]json.RawMessage `json:"value"`
}

func (s promSample) number(t *testing.T) float64 {
	t.Helper()
	var text string
	require.NoError(t, json.Unmarshal(s.Value[1], &text))
	number, err := strconv.ParseFloat(text, 64)
	require.NoError(t, err)
	return number
}

func (p prometheus) query(query string) ([]promSample, error) {
	response, err := p.client.PostForm("http://prometheus/api/v1/query", url.Values{"query": {query}})
	if err != nil {
		return nil, err
	}
	var answer struct {
		Error string
		Data  struct{ Result []promSample }
	}
	if err := errors.Join(json.NewDecoder(response.Body).Decode(&answer), response.Body.Close()); err != nil {
		return nil, err
	}
	if answer.Error != "" {
		return nil, fmt.Errorf("%w: %s", errHopeless, answer.Error)
	}
	return answer.Data.Result, nil
}

// await waits until the query has a result.
func (p prometheus) await(t *testing.T, format string, args ...any) (samples []promSample) {
	t.Helper()
	query := fmt.Sprintf(format, args...)
	eventually(t, "data from "+query, func() (err error) {
		if samples, err = p.query(query); err == nil && len(samples) == 0 {
			failing, _ := p.query("up == 0 or zfs_operator_collector_success == 0") // only a hint
			return fmt.Errorf("there is none; the scrapes that fail are %s", failing)
		}
		return err
	})
	return samples
}

func (p prometheus) assertNone(t *testing.T, format string, args ...any) {
	t.Helper()
	query := fmt.Sprintf(format, args...)
	samples, err := p.query(query)
	require.NoError(t, err)
	assert.Empty(t, samples, query)
}
