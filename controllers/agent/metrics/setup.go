package metrics

import (
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/procfs/blockdevice"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	crmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
)

// SetupAgent registers the metrics of the agent's node, each with the label node.
func SetupAgent(a *base.Agent) error {
	devices, err := blockdevice.NewDefaultFS()
	if err != nil {
		return err
	}
	return node{Agent: a, devices: devices}.register(crmetrics.Registry)
}

// SetupManager registers the metrics that need a view of the whole cluster, or must outlast an agent.
func SetupManager(mgr ctrl.Manager) error {
	return cluster{cache: mgr.GetClient(), now: time.Now}.register(crmetrics.Registry)
}

type node struct {
	*base.Agent
	devices blockdevice.FS
}

func (n node) register(registry prometheus.Registerer) error {
	registry = prometheus.WrapRegistererWith(prometheus.Labels{"node": n.NodeName}, registry)
	return errors.Join(registry.Register(commandsTotal), registry.Register(commandSeconds), registry.Register(collector{
		log: ctrl.Log.WithName("metrics"),
		parts: []part{
			{"pools", n.pools}, {"datasets", n.datasets}, {"disks", n.disks}, {"arc", n.arc},
			{"shares", n.shares}, {"keys", n.keys}, {"plans", n.plans},
		},
	}))
}

type cluster struct {
	cache client.Client
	now   func() time.Time
}

func (c cluster) register(registry prometheus.Registerer) error {
	return registry.Register(collector{
		log:   ctrl.Log.WithName("metrics"),
		parts: []part{{"agents", c.agents}, {"objects", c.objects}, {"replications", c.replications}, {"policies", c.policies}},
	})
}

// shared spares a scrape the copying of thousands of objects, none of which it changes.
const shared = client.UnsafeDisableDeepCopy
