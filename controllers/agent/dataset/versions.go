package dataset

import (
	"context"
	"errors"
	"slices"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/internal/watch"
	"github.com/zfs-operator/zfs-operator/internal/node"
	"github.com/zfs-operator/zfs-operator/internal/serve/smb"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// setupVersions keeps the SMB shares' Previous Versions current. Its requests name pools, so that one command serves all shares of one.
func setupVersions(mgr ctrl.Manager, a *base.Agent) error {
	link := func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
		return ctrl.Result{}, linkVersions(ctx, a.Node, req.Name)
	}
	return a.Register(base.Controller{Name: "previous-versions", Reconciler: reconcile.Func(link)}, ctrl.NewControllerManagedBy(mgr).
		Watches(&v1alpha1.Dataset{}, watch.Enqueue(func(_ context.Context, d *v1alpha1.Dataset) []ctrl.Request {
			if len(d.Status.SMB) == 0 {
				return nil
			}
			return watch.Request(zfs.PoolOf(d.Status.ZFSName))
		}), watch.Updates(func(was, now *v1alpha1.Dataset) bool {
			return !slices.Equal(was.Status.SMB, now.Status.SMB) || was.Status.Mountpoint != now.Status.Mountpoint
		})).
		WatchesRawSource(a.OnReread(base.PoolRequest)))
}

func linkVersions(ctx context.Context, node *node.Node, pool string) error {
	var shares []smb.Share
	var datasets []string
	all, err := node.SMB.List()
	for _, share := range all {
		if zfs.PoolOf(share.Dataset) != pool {
			continue
		}
		// The Dataset reports what is missing, and the pool's return causes another pass.
		if d, _ := node.Pools.Of(pool).Get(ctx, share.Dataset); d != nil {
			shares, datasets = append(shares, share), append(datasets, d.Name)
		}
	}
	if len(shares) == 0 || err != nil {
		return err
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
