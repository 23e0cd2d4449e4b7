package secret

import (
	"context"
	"errors"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/internal/watch"
	"github.com/zfs-operator/zfs-operator/internal/node/trash"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
	"github.com/zfs-operator/zfs-operator/internal/zfs/mounts"
)

// setupUnloading adds the controller that unloads the keys of deleted Datasets. Its requests name pools.
func setupUnloading(mgr ctrl.Manager, a *base.Agent) error {
	return a.Register(base.Controller{Name: "unload-keys", Reconciler: unloader{a}}, ctrl.NewControllerManagedBy(mgr).
		Watches(&v1alpha1.Dataset{}, handler.Funcs{DeleteFunc: func(_ context.Context, e event.DeleteEvent, q base.Queue) {
			for _, request := range watch.Request(zfs.PoolOf(e.Object.(*v1alpha1.Dataset).Status.Encryption.Root)) {
				q.Add(request)
			}
		}}).
		WatchesRawSource(a.OnReread(base.PoolRequest)))
}

type unloader struct{ *base.Agent }

func (u unloader) Reconcile(ctx context.Context, req ctrl.Request) (result ctrl.Result, err error) {
	released := func(d *zfs.Dataset) bool {
		return d.Local[zfs.MarkKeyReleased] != "" && d.IsEncryptionRoot() && !d.Locked
	}
	for _, root := range u.Node.Pools.Of(req.Name).FindAll(released) {
		err = errors.Join(err, unloadIfUnused(ctx, u.Agent, root))
	}
	if errors.Is(err, zfs.ErrBusy) {
		return ctrl.Result{RequeueAfter: base.HostRecheck}, nil
	}
	return result, err
}

// unloadIfUnused leaves the key loaded while a Dataset has it, or anything that is not ours may be using it.
func unloadIfUnused(ctx context.Context, a *base.Agent, root *zfs.Dataset) error {
	pool := a.Node.Pools.Of(root.Name)
	// What is mounted inside would be unmounted with it.
	affected, err := pool.Select(ctx, func(d *zfs.Dataset) bool {
		return d.EncryptionRoot == root.Name || (d.Mounted && mounts.Inside(d.Name, root.Name))
	})
	if err != nil {
		return err
	}
	for _, d := range affected {
		if used, err := isUsed(ctx, a, d); used || err != nil {
			return err
		}
	}
	exports, err := a.Node.ExportsOf(zfs.Names(affected)...)
	if err != nil || len(exports) > 0 {
		return err
	}
	return pool.UnloadKey(ctx, root, affected)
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
