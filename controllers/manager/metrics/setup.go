// Package metrics tells Prometheus what needs a view of the whole cluster, or must outlast an agent.
package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/controllers/internal/scrape"
)

// Setup registers the manager's metrics, which are read from its cache.
func Setup(registry prometheus.Registerer, cache client.Reader, now func() time.Time) error {
	c := cluster{cache, now}
	return registry.Register(scrape.Collector{"agents": c.agents, "objects": c.objects, "replications": c.replications, "policies": c.policies})
}

type cluster struct {
	cache client.Reader
	now   func() time.Time
}
