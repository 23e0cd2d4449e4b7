package dataset

import (
	"context"
	"errors"
	"slices"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/internal/node"
	"github.com/zfs-operator/zfs-operator/internal/serve/smb"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// setupVersions keeps the SMB shares' Previous Versions current. Its requests name pools, so that one command serves all shares of one.
func setupVersions(mgr ctrl.Manager, a *base.Agent) error {
	request := func(pool string) []ctrl.Request {
		return []ctrl.Request{{NamespacedName: client.ObjectKey{Name: pool}}}
	}
	shared := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		was, now := e.ObjectOld.(*v1alpha1.Dataset).Status, e.ObjectNew.(*v1alpha1.Dataset).Status
		return !slices.Equal(was.SMB, now.SMB) || was.Mountpoint != now.Mountpoint
	}}
	return ctrl.NewControllerManagedBy(mgr).
		Named("previous-versions").
		Watches(&v1alpha1.Dataset{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []ctrl.Request {
			if status := o.(*v1alpha1.Dataset).Status; len(status.SMB) > 0 {
				return request(zfs.PoolOf(status.ZFSName))
			}
			return nil
		}), builder.WithPredicates(shared)).
		WatchesRawSource(a.OnChange(0, func(_ context.Context, c node.Change) []ctrl.Request {
			if c.Kind != node.PoolReread {
				return nil
			}
			return request(c.Pool)
		})).
		WithOptions(base.ControllerOptions()).
		Complete(reconcile.Func(func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
			return ctrl.Result{}, linkVersions(ctx, a.Node, req.Name)
		}))
}

func linkVersions(ctx context.Context, node *node.Node, pool string) error {
	var shares []smb.Share
	var datasets []string
	for _, share := range node.SMB.Shares() {
		if zfs.PoolOf(share.Dataset) != pool {
			continue
		}
		// The Dataset reports what is missing, and the pool's return causes another pass.
		if d, _ := node.Catalog.Get(ctx, share.Dataset); d != nil {
			shares, datasets = append(shares, share), append(datasets, d.Name)
		}
	}
	if len(shares) == 0 {
		return nil
	}
	snapshots, err := node.ZFS.Snapshots(ctx, datasets...)
	if err != nil {
		return err
	}
	versions := map[string][]smb.Version{}
	for _, s := range snapshots {
		versions[s.Dataset()] = append(versions[s.Dataset()], smb.Version{Snapshot: s.Short(), Taken: s.Created})
	}
	for _, share := range shares {
		err = errors.Join(err, node.SMB.SetVersions(share, versions[share.Dataset]))
	}
	return err
}
