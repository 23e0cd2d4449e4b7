// Package metrics tells Prometheus what the agent already knows of its node.
package metrics

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/procfs/blockdevice"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/internal/scrape"
)

// Setup registers the metrics of the agent's node, each with the label node.
func Setup(registry prometheus.Registerer, a *base.Agent) error {
	devices, err := blockdevice.NewDefaultFS()
	if err != nil {
		return err
	}
	return collector{Agent: a, devices: devices}.register(registry)
}

type collector struct {
	*base.Agent
	devices blockdevice.FS
}

func (n collector) register(registry prometheus.Registerer) error {
	registry = prometheus.WrapRegistererWith(prometheus.Labels{"node": n.NodeName}, registry)
	return errors.Join(registry.Register(commandsTotal), registry.Register(commandSeconds), registry.Register(scrape.Collector{
		"pools": n.pools, "datasets": n.datasets, "disks": n.disks, "arc": n.arc, "shares": n.shares, "keys": n.keys, "plans": n.plans,
	}))
}

// shared spares a scrape the copying of thousands of objects, none of which it changes.
const shared = client.UnsafeDisableDeepCopy
