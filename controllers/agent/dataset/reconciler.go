// Package dataset makes each filesystem and zvol of the agent's node, keeps it as its spec says, and shares it by NFS and SMB.
package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/keys"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/csi/attach"
	"github.com/zfs-operator/zfs-operator/internal/node"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// Indexes of the cached Datasets.
const (
	byPool = "pool"
	// byPath is the ZPool's name and the path in it.
	byPath = "path"
	// byWaiting is the pool of those that wait for another object.
	byWaiting = "waiting"
	// bySMB is "true" for those with spec.smb.
	bySMB = "smb"
	// byMountpoint is where each is mounted.
	byMountpoint = "mountpoint"
	// byRollback is an index of ZTasks: the Dataset that each is rolling back.
	byRollback = "rollback"
)

var waitsForOthers = []v1alpha1.Reason{
	v1alpha1.ReasonParentNotReady, v1alpha1.ReasonSourceNotReady, v1alpha1.ReasonConflict, v1alpha1.ReasonHasChildren,
}

type reconciler struct {
	*base.Agent
	parents parents
}

// Setup adds the reconciler to the agent's manager.
func Setup(ctx context.Context, mgr ctrl.Manager, a *base.Agent) error {
	if err := cmp.Or(addIndexes(ctx, mgr.GetFieldIndexer()), setupVersions(mgr, a)); err != nil {
		return err
	}
	r := &reconciler{Agent: a}
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.Dataset{}).
		Watches(&v1alpha1.Dataset{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, o client.Object) []ctrl.Request {
			return r.datasets(ctx, client.MatchingFields{byWaiting: o.(*v1alpha1.Dataset).Spec.Pool})
		})).
		Watches(&v1alpha1.Dataset{}, handler.EnqueueRequestsFromMapFunc(r.mountedAround), builder.WithPredicates(predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
			was, now := e.ObjectOld.(*v1alpha1.Dataset), e.ObjectNew.(*v1alpha1.Dataset)
			return was.Generation != now.Generation || was.Status.Mountpoint != now.Status.Mountpoint
		}})).
		Watches(&v1alpha1.ZTask{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) (requests []ctrl.Request) {
			for _, name := range rollingBack(o) {
				requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKey{Name: name}})
			}
			return requests
		})).
		Watches(&v1alpha1.ZPool{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, o client.Object) []ctrl.Request {
			return r.datasets(ctx, client.MatchingFields{byPool: o.GetName()})
		}), builder.WithPredicates(base.PoolReadinessChanged)).
		Watches(&v1alpha1.ZNode{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) []ctrl.Request {
			return r.datasets(ctx)
		}), builder.WithPredicates(base.AddressesChanged)).
		Watches(&v1alpha1.ZVolExport{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []ctrl.Request {
			return []ctrl.Request{{NamespacedName: client.ObjectKey{Name: o.(*v1alpha1.ZVolExport).Spec.Dataset}}}
		})).
		Watches(&v1alpha1.DatasetSnapshot{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, o client.Object) []ctrl.Request {
			return r.datasets(ctx, client.MatchingFields{byWaiting: o.(*v1alpha1.DatasetSnapshot).Status.Pool})
		})).
		Watches(&storagev1.VolumeAttachment{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []ctrl.Request {
			if grant, ok := attach.GrantOf(o.(*storagev1.VolumeAttachment)); ok {
				return []ctrl.Request{{NamespacedName: client.ObjectKey{Name: grant.Dataset}}}
			}
			return nil
		})).
		Watches(&corev1.Secret{}, keys.UsersOf(a, &v1alpha1.DatasetList{})).
		// All of them, since one share's Secret can put it in conflict with another.
		Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) []ctrl.Request {
			return r.datasets(ctx, client.MatchingFields{bySMB: "true"})
		})).
		WatchesRawSource(a.OnChange(0, r.afterReread)).
		WithOptions(base.ControllerOptions()).
		Complete(r)
}

func addIndexes(ctx context.Context, indexer client.FieldIndexer) error {
	add := func(index string, key func(*v1alpha1.Dataset) string) error {
		return indexer.IndexField(ctx, &v1alpha1.Dataset{}, index, func(o client.Object) []string { return []string{key(o.(*v1alpha1.Dataset))} })
	}
	return cmp.Or(
		add(byPool, func(d *v1alpha1.Dataset) string { return d.Spec.Pool }),
		add(byPath, func(d *v1alpha1.Dataset) string { return d.Spec.Pool + "/" + d.PathInPool() }),
		indexer.IndexField(ctx, &v1alpha1.ZTask{}, byRollback, rollingBack),
		add(byMountpoint, func(d *v1alpha1.Dataset) string { return d.Status.Mountpoint }),
		add(bySMB, func(d *v1alpha1.Dataset) string { return strconv.FormatBool(d.Spec.SMB != nil) }),
		add(byWaiting, func(d *v1alpha1.Dataset) string {
			if slices.Contains(waitsForOthers, d.Status.Summary) {
				return d.Spec.Pool
			}
			return "-"
		}),
	)
}

func (r *reconciler) datasets(ctx context.Context, options ...client.ListOption) []ctrl.Request {
	return base.Requests[*v1alpha1.Dataset](ctx, r.Agent, &v1alpha1.DatasetList{}, nil, options...)
}

// mountedAround asks for a pass over the Datasets that one is mounted in, whose shares must hide or show it.
func (r *reconciler) mountedAround(ctx context.Context, o client.Object) (requests []ctrl.Request) {
	for dir := path.Dir(o.(*v1alpha1.Dataset).Status.Mountpoint); len(dir) > 1; dir = path.Dir(dir) {
		requests = append(requests, r.datasets(ctx, client.MatchingFields{byMountpoint: dir})...)
	}
	return requests
}

// afterReread is how drift is found: the passes compare with what was just read, and run no command of their own.
func (r *reconciler) afterReread(ctx context.Context, c node.Change) []ctrl.Request {
	if c.Kind != node.PoolReread {
		return nil
	}
	return base.Requests(ctx, r.Agent, &v1alpha1.DatasetList{}, func(d *v1alpha1.Dataset) bool {
		return d.Status.ZFSName == "" || zfs.PoolOf(d.Status.ZFSName) == c.Pool
	})
}

func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	obj, err := base.Lookup[v1alpha1.Dataset](ctx, r.Client, req.Name)
	if err != nil {
		return ctrl.Result{}, err
	}
	if obj == nil {
		return ctrl.Result{}, r.releaseOrphans(ctx, req.Name)
	}
	pool, err := base.Lookup[v1alpha1.ZPool](ctx, r.Client, obj.Spec.Pool)
	if err != nil || (pool != nil && pool.Spec.NodeName != r.NodeName) {
		return ctrl.Result{}, err
	}
	p := &pass{Pass: r.Begin(obj), parents: &r.parents, obj: obj, pool: pool, name: obj.Status.ZFSName, owner: zfs.DatasetOwner(obj.Name)}
	if pool != nil {
		p.name = pool.ZFSName() + "/" + obj.PathInPool()
	}
	if p.attachments, err = r.Attachments(ctx, obj.Name, v1alpha1.Local, v1alpha1.NFS); err != nil {
		return ctrl.Result{}, err
	}
	switch {
	case obj.DeletionTimestamp != nil && base.IsHeld(obj):
		return p.FinishDeletion(ctx, p.finalize(ctx))
	case obj.DeletionTimestamp != nil || pool == nil:
		// The manager reports a missing ZPool.
		err := p.withoutPool(ctx)
		return ctrl.Result{RequeueAfter: p.Recheck}, err
	}
	return p.Finish(ctx, p.syncAndAnswer(ctx))
}

type pass struct {
	*base.Pass
	parents *parents
	obj     *v1alpha1.Dataset
	// pool is nil only while obj is being deleted.
	pool *v1alpha1.ZPool
	// name is the full name in ZFS.
	name  string
	owner zfs.Owner
	// attachments are those by NFS and the direct mounts. The others are the ZVolExport's.
	attachments []base.Attachment
	// offered is the dataset once it is mounted and shared as the spec and the attachments ask.
	offered *zfs.Dataset
	// sharedBySMB is set once that share is as the spec asks.
	sharedBySMB bool
	// restricted is set once an NFS share that cannot be served admits nobody whom it should not.
	restricted bool
	// left is the first failure of a step that is not needed to serve.
	left error
}

func (p *pass) withoutPool(ctx context.Context) error {
	cause := fmt.Errorf("there is no ZPool %s", p.obj.Spec.Pool)
	return errors.Join(p.restrict(ctx, cause), p.answer(ctx, nil, cause))
}

func (p *pass) syncAndAnswer(ctx context.Context) error {
	err := p.sync(ctx)
	cause := err
	if cause == nil && p.offered == nil {
		cause = outcome.Paused("Dataset " + p.obj.Name + " is paused")
	}
	restrictErr := p.restrict(ctx, err)
	return cmp.Or(p.answer(ctx, p.offered, cause), err, restrictErr)
}

func (p *pass) sync(ctx context.Context) error {
	if err := p.checkPool(ctx); err != nil {
		return err
	}
	want, specErr := p.wanted(ctx)
	d, err := p.obtain(ctx, want, specErr)
	if err != nil {
		return err
	}
	d, keyErr := p.keepKey(ctx, d)
	if d.Locked {
		return p.whileLocked(ctx, d, keyErr)
	}
	if v1alpha1.IsPaused(p.obj) {
		p.describe(d)
		p.Usable = d.Mounted || !d.Mountable()
		if !p.Usable {
			return outcome.Paused("the dataset is not mounted")
		}
		return cmp.Or(keyErr, specErr)
	}
	// A bad edit leaves a dataset that works mounted and shared.
	editErr := specErr
	if editErr == nil {
		d, editErr = p.configure(ctx, d, want)
	}
	d, err = p.offer(ctx, d)
	p.describe(d)
	return cmp.Or(err, keyErr, editErr, p.dropClearOriginals(ctx))
}

// checkPool passes only if the imported pool of that name is the ZPool's.
func (p *pass) checkPool(ctx context.Context) error {
	ready := outcome.Get(p.pool, v1alpha1.Ready)
	if summary := p.pool.Status.Summary; summary == v1alpha1.ReasonConflict || summary == v1alpha1.ReasonNotOwned {
		// Another pool has the name, and may have mounted its own data at our path.
		if !outcome.IsReady(p.pool) && !v1alpha1.IsPaused(p.obj) {
			if err := p.withdrawShare(ctx); err != nil {
				return err
			}
		}
	}
	if p.pool.Status.Summary == v1alpha1.ReasonKeyNotLoaded && !outcome.IsReady(p.pool) {
		return p.poolLocked()
	}
	if p.pool.Status.GUID == "" || ready == nil || ready.Status == metav1.ConditionFalse {
		return outcome.Wait(v1alpha1.ReasonPoolNotReady, fmt.Sprintf("ZPool %s is not ready: see its status", p.pool.Name))
	}
	root, err := p.Node.Catalog.Get(ctx, p.pool.ZFSName())
	if err == nil && root.Owner() != zfs.PoolOwner(p.pool.Name) {
		return outcome.Wait(v1alpha1.ReasonPoolNotReady, fmt.Sprintf("the imported pool %s is not that of ZPool %s", root.Name, p.pool.Name))
	}
	return err
}

func (p *pass) describe(d *zfs.Dataset) {
	status := &p.obj.Status
	status.ZFSName, status.GUID, status.VolumeBytes = d.Name, d.GUID, d.VolSize
	status.Used, status.Available = outcome.Usage(status.Used, d.Used), outcome.Usage(status.Available, d.Available)
	status.QuotaBytes, status.Unformatted = d.RefQuota(), d.Local[zfs.MarkUnformatted] != ""
	status.Mountpoint, status.Device = "", ""
	if d.Mounted {
		status.Mountpoint = d.Mountpoint
	}
	if d.Volume && !d.Hidden && !d.Locked {
		status.Device = zfs.DevicePath(d.Name)
	}
}
