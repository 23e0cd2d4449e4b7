// Package agent wires together what runs on a storage node. Each package below it reconciles one kind.
// What those share is in internal/base, and they reach the pools through internal/node/pool at the top of the repository.
package agent

import (
	"context"
	"errors"

	"github.com/prometheus/client_golang/prometheus"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/zfs-operator/zfs-operator/controllers/agent/dataset"
	"github.com/zfs-operator/zfs-operator/controllers/agent/datasetsnapshot"
	"github.com/zfs-operator/zfs-operator/controllers/agent/diskhealth"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/foreign"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/link"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/move"
	"github.com/zfs-operator/zfs-operator/controllers/agent/metrics"
	"github.com/zfs-operator/zfs-operator/controllers/agent/replication"
	"github.com/zfs-operator/zfs-operator/controllers/agent/secret"
	"github.com/zfs-operator/zfs-operator/controllers/agent/snapshotpolicy"
	"github.com/zfs-operator/zfs-operator/controllers/agent/znode"
	"github.com/zfs-operator/zfs-operator/controllers/agent/zpool"
	"github.com/zfs-operator/zfs-operator/controllers/agent/ztask"
	"github.com/zfs-operator/zfs-operator/controllers/agent/zvolexport"
	"github.com/zfs-operator/zfs-operator/internal/node"
	"github.com/zfs-operator/zfs-operator/internal/transfer"
)

// Options say which node an agent is for.
type Options = base.Options

// Setup adds the agent to a manager that was made with the options' CacheOptions.
func Setup(ctx context.Context, mgr ctrl.Manager, options Options, n *node.Node, registry prometheus.Registerer) error {
	identity, err := transfer.LoadIdentity(n.StateDir)
	if err != nil {
		return err
	}
	options.Replication.PublicKey = identity.PublicKey()
	a := base.New(mgr, options, n)
	l, err := link.Setup(mgr, a, identity, replication.Authorizer(a), move.Authorizer(a))
	if err != nil {
		return err
	}
	moves, err := move.Setup(mgr, a, l)
	if err != nil {
		return err
	}
	return errors.Join(
		base.IndexAttachments(ctx, mgr.GetFieldIndexer()),
		foreign.Setup(ctx, mgr, a),
		znode.Setup(mgr, a),
		diskhealth.Setup(mgr, a),
		zpool.Setup(mgr, a),
		dataset.Setup(ctx, mgr, a, moves),
		datasetsnapshot.Setup(mgr, a),
		zvolexport.Setup(ctx, mgr, a),
		ztask.Setup(mgr, a, l),
		snapshotpolicy.Setup(mgr, a),
		replication.Setup(mgr, a, l),
		secret.Setup(mgr, a),
		metrics.Setup(registry, a),
		mgr.Add(manager.RunnableFunc(a.RenewLease)),
		mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
			n.Watch(ctrl.LoggerInto(ctx, mgr.GetLogger()), options.Resync)
			return nil
		})),
	)
}
