// Package scrape is the Prometheus collector that the agent and the manager share.
//
// A scrape reads caches and the kernel's counters. It starts no process and touches no disk.
package scrape

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

// Prefix starts the name of every metric.
const Prefix = "zfs_operator_"

// patience bounds the wait for caches that are still filling, well within Prometheus's default timeout.
const patience = 3 * time.Second

var collectorSuccess = Gauge("collector_success", "Whether this part of the scrape could read all that it reports on.", "collector")

// Metric describes a family of series.
type Metric struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

// Gauge describes a value that goes up and down.
func Gauge(name, help string, labels ...string) Metric {
	return Metric{prometheus.NewDesc(Prefix+name, help, labels, nil), prometheus.GaugeValue}
}

// Counter describes a value that only grows.
func Counter(name, help string, labels ...string) Metric {
	return Metric{prometheus.NewDesc(Prefix+name, help, labels, nil), prometheus.CounterValue}
}

// Collector reports on subjects, by name. A subject's failure costs only its own series.
type Collector map[string]func(context.Context, *Samples) error

// Describe sends nothing, since the series depend on what exists.
func (Collector) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (c Collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	s := &Samples{out: out, seen: map[series]bool{}}
	for name, collect := range c {
		s.err = nil
		err := collect(ctx, s)
		if err = errors.Join(err, s.err); err != nil {
			ctrl.Log.WithName("metrics").Info("metrics are incomplete", "collector", name, "cause", err.Error())
		}
		s.Add(collectorSuccess, Bool(err == nil), name)
	}
}

type series struct {
	desc   *prometheus.Desc
	labels string
}

// Samples takes the series of one scrape. It keeps out what would make the registry refuse the whole answer: a repeated series, or a label that is not UTF-8.
type Samples struct {
	out  chan<- prometheus.Metric
	seen map[series]bool
	err  error
}

// Add reports one series.
func (s *Samples) Add(m Metric, value float64, labels ...string) {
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

// AddTime reports a time, unless it is unknown.
func (s *Samples) AddTime(m Metric, t *metav1.Time, labels ...string) {
	if t != nil {
		s.Add(m, float64(t.Unix()), labels...)
	}
}

// Bool is 1 for true and 0 for false.
func Bool(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// Ratio turns a percentage into a fraction.
func Ratio(percent int32) float64 { return float64(percent) / 100 }

// EachObject visits the cached objects of these kinds, and must not change them. It goes on past a kind that it cannot list.
func EachObject(ctx context.Context, cache client.Reader, visit func(kind string, obj v1alpha1.Object), lists ...client.ObjectList) error {
	var errs []error
	for _, list := range lists {
		err := cache.List(ctx, list, client.UnsafeDisableDeepCopy)
		if err == nil {
			err = meta.EachListItem(list, func(obj runtime.Object) error {
				visit(reflect.TypeOf(obj).Elem().Name(), obj.(v1alpha1.Object))
				return nil
			})
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
