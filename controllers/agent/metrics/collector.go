// Package metrics tells Prometheus what the agent and the manager already know.
//
// A scrape reads caches and the kernel's counters. It starts no process and touches no disk.
package metrics

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const prefix = "zfs_operator_"

// patience bounds the wait for caches that are still filling, well within Prometheus's default timeout.
const patience = 3 * time.Second

var collectorSuccess = gauge("collector_success", "Whether this part of the scrape could read all that it reports on.", "collector")

type metric struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

func gauge(name, help string, labels ...string) metric {
	return metric{prometheus.NewDesc(prefix+name, help, labels, nil), prometheus.GaugeValue}
}

func counter(name, help string, labels ...string) metric {
	return metric{prometheus.NewDesc(prefix+name, help, labels, nil), prometheus.CounterValue}
}

// A part reports on one subject. Its failure costs only its own series.
type part struct {
	name    string
	collect func(context.Context, *scrape) error
}

type collector struct {
	log   logr.Logger
	parts []part
}

// Describe sends nothing, since the series depend on what exists.
func (collector) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (c collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	s := &scrape{out: out, seen: map[series]bool{}}
	for _, p := range c.parts {
		s.err = nil
		err := p.collect(ctx, s)
		if err = errors.Join(err, s.err); err != nil {
			c.log.Info("metrics are incomplete", "collector", p.name, "cause", err.Error())
		}
		s.add(collectorSuccess, truth(err == nil), p.name)
	}
}

type series struct {
	desc   *prometheus.Desc
	labels string
}

// scrape keeps out what would make the registry refuse the whole answer: a repeated series, or a label that is not UTF-8.
type scrape struct {
	out  chan<- prometheus.Metric
	seen map[series]bool
	err  error
}

func (s *scrape) add(m metric, value float64, labels ...string) {
	valid := make([]string, len(labels))
	for i, label := range labels {
		valid[i] = strings.ToValidUTF8(label, "?")
	}
	id := series{m.desc, strings.Join(valid, "\xff")}
	if s.seen[id] {
		return
	}
	s.seen[id] = true
	sample, err := prometheus.NewConstMetric(m.desc, m.kind, value, valid...)
	if err != nil {
		s.err = err
		return
	}
	s.out <- sample
}

// addTime leaves out a time that is unknown.
func (s *scrape) addTime(m metric, t *metav1.Time, labels ...string) {
	if t != nil {
		s.add(m, float64(t.Unix()), labels...)
	}
}

func truth(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

func ratio(percent int32) float64 { return float64(percent) / 100 }
