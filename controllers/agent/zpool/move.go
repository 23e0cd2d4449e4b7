package zpool

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/host"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

const noHostID = "00000000"

// checkHostID guards the import of a pool that this host has never had. ZFS refuses one that another host
// has not exported, but tells the hosts apart by their ids alone.
func (p *pass) checkHostID(ctx context.Context) error {
	if p.record.GUID != "" || len(p.record.Creating) > 0 {
		return nil
	}
	var znodes v1alpha1.ZNodeList
	if err := p.Live.List(ctx, &znodes); err != nil {
		return err
	}
	own, err := p.Node.HostID()
	if err != nil {
		return err
	}
	for _, other := range znodes.Items {
		if other.Name != p.NodeName && (own == noHostID || own == other.Status.HostID) {
			return outcome.Stall(v1alpha1.ReasonCannotImport, fmt.Sprintf(
				"this node's host id (%s) does not set it apart from %s, so ZFS could import a pool that is in use there: run zgenhostid -f here and reboot",
				own, other.Name)).After(base.HostRecheck)
		}
	}
	return nil
}

// recorded asks for a pass over each pool that this node imports at boot. One that has moved meanwhile is not in its cache.
func recorded(a *base.Agent) source.Func {
	return func(ctx context.Context, queue base.Queue) error {
		names, err := a.Node.PoolRecords.Keys()
		if err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "listing the pools on record")
		}
		for _, name := range names {
			queue.Add(ctrl.Request{NamespacedName: types.NamespacedName{Name: name}})
		}
		return nil
	}
}

// forgetIfMoved keeps this node from importing at boot a pool whose ZPool now names another, and from offering
// its shares. While any export lacks its filesystem, mountd leaves clients of withdrawn exports waiting for good.
func (r *reconciler) forgetIfMoved(ctx context.Context, name string) error {
	obj, err := base.Lookup[v1alpha1.ZPool](ctx, r.Live, name)
	if obj == nil || obj.Spec.NodeName == r.NodeName {
		return err
	}
	record, err := r.Node.PoolRecords.Get(name)
	if host.IgnoreDamaged(err) != nil {
		return err
	}
	if record != nil && record.GUID != "" && errors.Is(r.Node.ZFS.Check(record.Name), zfs.ErrNotImported) {
		exports, err := r.Node.ExportsOfPool(record.Name)
		if err := errors.Join(err, exports.Withdraw(ctx)); err != nil {
			return err
		}
	}
	return r.Node.PoolRecords.Delete(name)
}
