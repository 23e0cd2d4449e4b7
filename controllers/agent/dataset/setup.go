package dataset

import (
	"context"
	"errors"
	"path"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/keys"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/move"
	"github.com/zfs-operator/zfs-operator/controllers/internal/watch"
	"github.com/zfs-operator/zfs-operator/internal/csi/attach"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// Indexes of the cached Datasets.
const (
	byPool = "pool"
	// byPath is the ZPool's name and the path in it.
	byPath = "path"
	// byComing is the same for the pool that a Dataset is to be served from, and is not yet.
	byComing = "coming"
	// byWaiting is the pool of those that wait for another object.
	byWaiting = "waiting"
	// bySMB is "true" for those with spec.smb.
	bySMB = "smb"
	// byMountpoint is where each is mounted.
	byMountpoint = "mountpoint"
	// byStopped is an index of ZTasks: the Datasets whose clients each wants stopped.
	byStopped = "stopped"
)

var waitsForOthers = []v1alpha1.Reason{
	v1alpha1.ReasonParentNotReady, v1alpha1.ReasonSourceNotReady, v1alpha1.ReasonConflict, v1alpha1.ReasonHasChildren,
}

// Setup adds the reconciler to the agent's manager.
func Setup(ctx context.Context, mgr ctrl.Manager, a *base.Agent, moves *move.Mover) error {
	r := &reconciler{a, moves}
	watches := ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.Dataset{}).
		Watches(&v1alpha1.Dataset{}, watch.Enqueue(func(ctx context.Context, d *v1alpha1.Dataset) []ctrl.Request {
			return r.indexed(ctx, byWaiting, d.CurrentPool())
		})).
		Watches(&v1alpha1.Dataset{}, watch.Enqueue(r.mountedAround), watch.Updates(func(was, now *v1alpha1.Dataset) bool {
			return was.Generation != now.Generation || was.Status.Mountpoint != now.Status.Mountpoint
		})).
		Watches(&v1alpha1.Dataset{}, watch.Enqueue(r.inSameMove), moveChanged).
		Watches(&v1alpha1.ZTask{}, watch.Enqueue(func(_ context.Context, task *v1alpha1.ZTask) []ctrl.Request {
			return requestsFor(task.Status.Checkpoint.Stopped)
		})).
		Watches(&v1alpha1.ZPool{}, watch.Enqueue(func(ctx context.Context, zpool *v1alpha1.ZPool) []ctrl.Request {
			return r.indexed(ctx, byPool, zpool.Name)
		}), base.PoolReadinessChanged).
		Watches(&v1alpha1.ZNode{}, watch.Enqueue(func(ctx context.Context, _ *v1alpha1.ZNode) []ctrl.Request {
			return watch.Requests[*v1alpha1.Dataset](ctx, a.Client, &v1alpha1.DatasetList{}, nil)
		}), base.AddressesChanged).
		Watches(&v1alpha1.ZVolExport{}, watch.Enqueue(func(_ context.Context, export *v1alpha1.ZVolExport) []ctrl.Request {
			return watch.Request(export.Spec.Dataset)
		})).
		Watches(&v1alpha1.DatasetSnapshot{}, watch.Enqueue(func(ctx context.Context, snapshot *v1alpha1.DatasetSnapshot) []ctrl.Request {
			return r.indexed(ctx, byWaiting, snapshot.Status.Pool)
		})).
		Watches(&storagev1.VolumeAttachment{}, watch.Enqueue(func(ctx context.Context, attachment *storagev1.VolumeAttachment) []ctrl.Request {
			grant, _ := attach.GrantOf(attachment)
			if d, _ := base.Lookup[v1alpha1.Dataset](ctx, a.Client, grant.Dataset); d != nil && d.Status.Move != nil {
				// The Dataset that leads its move waits for the node to let go.
				return append(watch.Request(d.Name), watch.Request(d.Status.Move.With)...)
			}
			return watch.Request(grant.Dataset)
		})).
		Watches(&corev1.Secret{}, keys.UsersOf(a, &v1alpha1.DatasetList{})).
		// All of them, since one share's Secret can put it in conflict with another.
		Watches(&corev1.Secret{}, watch.Enqueue(func(ctx context.Context, _ *corev1.Secret) []ctrl.Request {
			return r.indexed(ctx, bySMB, "true")
		})).
		WatchesRawSource(a.OnReread(r.inPool))
	return errors.Join(addIndexes(ctx, mgr.GetFieldIndexer()), setupVersions(mgr, a), a.Register(base.Controller{Name: "dataset", Reconciler: r}, watches))
}

func addIndexes(ctx context.Context, indexer client.FieldIndexer) error {
	add := func(index string, key func(*v1alpha1.Dataset) string) error {
		return indexer.IndexField(ctx, &v1alpha1.Dataset{}, index, func(o client.Object) []string { return []string{key(o.(*v1alpha1.Dataset))} })
	}
	return errors.Join(
		indexer.IndexField(ctx, &v1alpha1.ZTask{}, byStopped, func(o client.Object) []string { return o.(*v1alpha1.ZTask).Status.Checkpoint.Stopped }),
		add(byPool, func(d *v1alpha1.Dataset) string { return d.CurrentPool() }),
		add(byPath, (*v1alpha1.Dataset).Place),
		add(byComing, func(d *v1alpha1.Dataset) string {
			if d.ChangesPool() || d.IsArriving() {
				return d.Spec.Pool + "/" + d.PathInPool()
			}
			return "-"
		}),
		add(byMountpoint, func(d *v1alpha1.Dataset) string { return d.Status.Mountpoint }),
		add(bySMB, func(d *v1alpha1.Dataset) string { return strconv.FormatBool(d.Spec.SMB != nil) }),
		add(byWaiting, func(d *v1alpha1.Dataset) string {
			if slices.Contains(waitsForOthers, d.Status.ProblemReason()) {
				return d.CurrentPool()
			}
			return "-"
		}),
	)
}

func requestsFor(names []string) (requests []ctrl.Request) {
	for _, name := range names {
		requests = append(requests, watch.Request(name)...)
	}
	return requests
}

// indexed asks for a pass over the Datasets that have this value in an index.
func (r *reconciler) indexed(ctx context.Context, index, value string) []ctrl.Request {
	return watch.Requests[*v1alpha1.Dataset](ctx, r.Client, &v1alpha1.DatasetList{}, nil, client.MatchingFields{index: value})
}

// mountedAround asks for a pass over the Datasets that one is mounted in, whose shares must hide or show it.
func (r *reconciler) mountedAround(ctx context.Context, d *v1alpha1.Dataset) (requests []ctrl.Request) {
	for dir := path.Dir(d.Status.Mountpoint); len(dir) > 1; dir = path.Dir(dir) {
		requests = append(requests, r.indexed(ctx, byMountpoint, dir)...)
	}
	return requests
}

// inPool asks for a pass over a pool's Datasets. That is how drift is found: they compare with what was just read, and run no command.
func (r *reconciler) inPool(ctx context.Context, pool string) []ctrl.Request {
	return watch.Requests(ctx, r.Client, &v1alpha1.DatasetList{}, func(d *v1alpha1.Dataset) bool {
		return d.Status.ZFSName == "" || zfs.PoolOf(d.Status.ZFSName) == pool
	})
}
