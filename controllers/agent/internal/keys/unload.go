package keys

import (
	"context"
	"errors"

	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/internal/zfs/mounts"
	"github.com/zfs-operator/zfs-operator/internal/node"
	"github.com/zfs-operator/zfs-operator/internal/node/trash"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// setupUnloading adds the controller that unloads the keys of deleted Datasets. Its requests name pools.
func setupUnloading(mgr ctrl.Manager, a *base.Agent) error {
	request := func(pool string) []ctrl.Request {
		return []ctrl.Request{{NamespacedName: client.ObjectKey{Name: pool}}}
	}
	return ctrl.NewControllerManagedBy(mgr).
		Named("unload-keys").
		Watches(&v1alpha1.Dataset{}, handler.Funcs{DeleteFunc: func(_ context.Context, e event.DeleteEvent, q workqueue.TypedRateLimitingInterface[ctrl.Request]) {
			if root := e.Object.(*v1alpha1.Dataset).Status.Encryption.Root; root != "" {
				q.Add(request(zfs.PoolOf(root))[0])
			}
		}}).
		WatchesRawSource(a.OnChange(0, func(_ context.Context, c node.Change) []ctrl.Request {
			if c.Kind != node.PoolReread {
				return nil
			}
			return request(c.Pool)
		})).
		WithOptions(base.ControllerOptions()).
		Complete(reconcile.Func(func(ctx context.Context, req ctrl.Request) (result ctrl.Result, err error) {
			for _, root := range a.Node.Catalog.Known(req.Name) {
				if root.Local[zfs.MarkKeyReleased] != "" && root.IsEncryptionRoot() && !root.Locked {
					err = errors.Join(err, unloadIfUnused(ctx, a, root))
				}
			}
			if errors.Is(err, zfs.ErrBusy) {
				return ctrl.Result{RequeueAfter: base.HostRecheck}, nil
			}
			return result, err
		}))
}

// unloadIfUnused leaves the key loaded while a Dataset has it, or anything that is not ours may be using it.
func unloadIfUnused(ctx context.Context, a *base.Agent, root *zfs.Dataset) error {
	pool := zfs.PoolOf(root.Name)
	// What is mounted inside would be unmounted with it.
	affected, err := a.Node.Catalog.Select(ctx, pool, func(d *zfs.Dataset) bool {
		return d.EncryptionRoot == root.Name || (d.Mounted && mounts.Inside(d.Name, root.Name))
	})
	if err != nil {
		return err
	}
	var names []string
	for _, d := range affected {
		if used, err := isUsed(ctx, a, d); used || err != nil {
			return err
		}
		names = append(names, d.Name)
	}
	offers, err := a.Node.OffersOf(pool)
	if err != nil || !offers.Of(names...).Empty() {
		return err
	}
	return a.Node.Lock(ctx, root, affected)
}

func isUsed(ctx context.Context, a *base.Agent, d *zfs.Dataset) (bool, error) {
	name, ours := d.Owner().Dataset()
	if !ours {
		return d.Local[zfs.MarkParent] == "" && (d.Mounted || (d.Volume && !d.Hidden)), nil
	}
	if _, trashed := trash.AsItem(d); trashed {
		return false, nil
	}
	obj, err := base.Lookup[v1alpha1.Dataset](ctx, a.Client, name)
	return obj != nil && zfs.PoolOf(d.Name)+"/"+obj.PathInPool() == d.Name, err
}
