// Package diskhealth asks the node's disks about their health, runs their self-tests, and keeps their bays' LEDs right.
package diskhealth

import (
	"context"
	"errors"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/internal/watch"
	"github.com/zfs-operator/zfs-operator/internal/node"
)

// settleDelay lets a burst of disk events pass, and what is more urgent go first.
const settleDelay = 5 * time.Second

// Setup adds the reconcilers to the agent's manager. Each has one request: the node.
func Setup(mgr ctrl.Manager, a *base.Agent) error {
	self := watch.Request(a.NodeName)
	ownZNode := watch.Enqueue(func(context.Context, client.Object) []ctrl.Request { return self })
	onDisks := func(_ context.Context, c node.Change) []ctrl.Request {
		if c.Kind != node.DisksChanged {
			return nil
		}
		return self
	}
	return errors.Join(
		a.Register(base.Controller{Name: "smart", Reconciler: monitor{a}}, ctrl.NewControllerManagedBy(mgr).
			Watches(&v1alpha1.ZNode{}, ownZNode, base.NotOwnWrite).
			WatchesRawSource(a.OnChange(settleDelay, onDisks))),
		a.Register(base.Controller{Name: "lights", Reconciler: lights{a}}, ctrl.NewControllerManagedBy(mgr).
			Watches(&v1alpha1.ZNode{}, ownZNode).Watches(&v1alpha1.ZPool{}, ownZNode).Watches(&v1alpha1.ZTask{}, ownZNode)),
	)
}
