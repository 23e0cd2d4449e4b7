// Package datasetsnapshot takes and holds the snapshots of the agent's node.
package datasetsnapshot

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/controllers/internal/watch"
	"github.com/zfs-operator/zfs-operator/internal/node/pool"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

type reconciler struct {
	*base.Agent
}

// Setup adds the reconciler to the agent's manager.
// A held snapshot cannot drift, so one that is Ready is read again only when its Dataset goes or its pool changes.
func Setup(mgr ctrl.Manager, a *base.Agent) error {
	ofDataset := watch.Matching(a.Client, &v1alpha1.DatasetSnapshotList{}, func(s *v1alpha1.DatasetSnapshot, d *v1alpha1.Dataset) bool {
		moved := d.DeletionTimestamp != nil || d.Status.Move.IsSwitching() || !strings.HasPrefix(s.Status.ZFSName, d.Status.ZFSName+"@")
		return s.Spec.Dataset == d.Name && (moved || !outcome.IsReady(s))
	})
	inPool := watch.Matching(a.Client, &v1alpha1.DatasetSnapshotList{}, func(s *v1alpha1.DatasetSnapshot, p *v1alpha1.ZPool) bool {
		return s.Status.Pool == p.Name
	})
	return a.Register(base.Controller{Name: "datasetsnapshot", Reconciler: reconciler{a}}, ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.DatasetSnapshot{}, base.NotOwnWrite).
		Watches(&v1alpha1.Dataset{}, watch.Enqueue(ofDataset)).
		Watches(&v1alpha1.ZPool{}, watch.Enqueue(inPool), base.PoolReadinessChanged))
}

func (r reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	obj, err := base.Lookup[v1alpha1.DatasetSnapshot](ctx, r.Client, req.Name)
	if obj == nil {
		return ctrl.Result{}, err
	}
	p := &pass{Pass: r.Begin(obj), obj: obj, owner: zfs.SnapshotOwner(obj.TakenAs())}
	if p.dataset, err = base.Lookup[v1alpha1.Dataset](ctx, r.Client, obj.Spec.Dataset); err != nil {
		return ctrl.Result{}, err
	}
	name := obj.Status.ZFSName
	if name == "" && p.dataset != nil {
		name = p.dataset.Status.ZFSName
	}
	p.Pool = r.Node.Pools.Of(name)
	switch {
	case obj.DeletionTimestamp != nil && base.HasFinalizer(obj):
		return p.FinishDeletion(ctx, p.finalize(ctx))
	case obj.DeletionTimestamp != nil || (p.dataset == nil && obj.Status.GUID == ""):
		// The manager reports a missing Dataset.
		return ctrl.Result{}, nil
	}
	return p.Finish(ctx, p.sync(ctx))
}

type pass struct {
	*base.Pass
	obj   *v1alpha1.DatasetSnapshot
	owner zfs.Owner
	// dataset is nil once it has been deleted.
	dataset *v1alpha1.Dataset
}

func (p *pass) sync(ctx context.Context) error {
	if err := p.AddFinalizer(ctx, p.obj); err != nil {
		return err
	}
	// The snapshot's dataset must not move to the trash, or back, until the pass is done with it.
	unlock, err := p.Pool.RLock(ctx, p.Pool.Name)
	if err != nil {
		return err
	}
	defer unlock()
	d, snapshot, err := p.find(ctx)
	if err != nil {
		return err
	}
	paused, existing := v1alpha1.IsPaused(p.obj), p.obj.Spec.Existing
	switch {
	case snapshot == nil && p.obj.Status.GUID != "":
		return outcome.Stall(v1alpha1.ReasonSnapshotMissing, fmt.Sprintf(
			"%s was destroyed or renamed by hand, and is not taken again: rename it back, or delete this DatasetSnapshot", p.obj.Status.ZFSName))
	case snapshot == nil && existing != "":
		return outcome.Stall(v1alpha1.ReasonSnapshotMissing, fmt.Sprintf(
			"%s has no snapshot %s: `kubectl zfs snapshots %s` lists them", d.Name, existing, p.obj.Spec.Dataset))
	case snapshot == nil && paused:
		return outcome.Paused("the snapshot is not taken")
	case snapshot == nil:
		if snapshot, err = p.take(ctx, d); err != nil {
			return err
		}
	case existing == "" && (snapshot.Owner() != p.owner || snapshot.DeferDestroy):
		return outcome.Stall(v1alpha1.ReasonNotOwned, fmt.Sprintf(
			"%s exists, and is somebody else's or only kept for its clones: choose another name", snapshot.Name))
	}
	if (snapshot.Holds == 0 || p.obj.Status.GUID == "") && !paused {
		if err := p.Node.ZFS.Hold(ctx, snapshot.Name, p.tag()); err != nil {
			return err
		}
	}
	if existing == "" && snapshot.Local[zfs.MarkRestoreBytes] == "" && !paused {
		// One command gives all of a group the same marks.
		snapshot.Local[zfs.MarkRestoreBytes] = strconv.FormatInt(d.RefQuota(), 10)
		if err := p.Node.ZFS.Set(ctx, snapshot.Name, zfs.Properties{zfs.MarkRestoreBytes: snapshot.Local[zfs.MarkRestoreBytes]}); err != nil {
			return err
		}
	}
	p.describe(d, snapshot)
	return nil
}

// tag names the object's hold. Several objects may hold one existing snapshot.
func (p *pass) tag() string {
	if p.obj.Spec.Existing == "" {
		return zfs.HoldTag
	}
	return zfs.HoldTag + "/" + v1alpha1.NodeLabelValue(p.obj.Name)
}

// find returns the snapshot and its dataset, or if it was never taken, the dataset alone.
// It waits while the snapshot is between two pools, so that nothing is done to it in one alone.
func (p *pass) find(ctx context.Context) (d *zfs.Dataset, snapshot *zfs.Snapshot, err error) {
	moving := outcome.Wait(v1alpha1.ReasonMoving, "Dataset "+p.obj.Spec.Dataset+" is moving: see its status").After(time.Second)
	if p.dataset != nil && (p.dataset.Status.Move.IsSwitching() || p.dataset.IsArriving()) {
		p.Usable = outcome.IsReady(p.obj)
		return nil, nil, moving
	}
	if p.obj.Status.GUID != "" {
		d, snapshot, err = p.Pool.FindSnapshot(ctx, base.SnapshotRef(p.obj))
	} else if d, err = p.DatasetOf(ctx, p.dataset); d == nil {
		return nil, nil, cmp.Or[error](err, base.DatasetNotReady(p.obj.Spec.Dataset))
	} else {
		snapshot, err = p.Node.ZFS.GetSnapshot(ctx, d.Name+"@"+cmp.Or(p.obj.Spec.Existing, p.obj.TakenAs()))
	}
	if d == nil || err != nil {
		return nil, nil, err
	}
	// The snapshots of stale data are the only ones, and stay in use.
	moved, movedErr := p.Pool.Marked(ctx, d.Name, zfs.MarkMovedTo)
	if moved != nil && moved.Local[zfs.MarkStale] == "" && moved.Local[zfs.MarkKeeps] == "" {
		p.Usable = outcome.IsReady(p.obj)
		return nil, nil, moving
	}
	return d, snapshot, movedErr
}

func (p *pass) take(ctx context.Context, d *zfs.Dataset) (*zfs.Snapshot, error) {
	name := d.Name + "@" + p.obj.TakenAs()
	if len(name) > zfs.MaxNameLength {
		return nil, outcome.Stall(v1alpha1.ReasonInvalidName, fmt.Sprintf(
			"with its dataset's the name has %d bytes, and ZFS allows %d: choose a shorter one", len(name), zfs.MaxNameLength))
	}
	if p.dataset.DeletionTimestamp != nil {
		return nil, outcome.Wait(v1alpha1.ReasonDatasetNotReady, fmt.Sprintf("Dataset %s is being deleted", p.dataset.Name))
	}
	// A snapshot does not keep its filesystem's quota.
	marks := zfs.Properties{zfs.MarkObject: string(p.owner), zfs.MarkRestoreBytes: strconv.FormatInt(d.RefQuota(), 10)}
	var err error
	if p.obj.Spec.Group != nil {
		err = p.takeGroup(ctx)
	} else {
		err = p.Node.ZFS.TakeSnapshot(ctx, name, marks)
	}
	// Another member's pass may have been faster.
	snapshot, readErr := p.Node.ZFS.GetSnapshot(ctx, name)
	if snapshot == nil || snapshot.Owner() != p.owner {
		return nil, cmp.Or(err, readErr, zfs.ErrChanging)
	}
	return snapshot, nil
}

func (p *pass) describe(d *zfs.Dataset, snapshot *zfs.Snapshot) {
	status := &p.obj.Status
	quota, err := strconv.ParseInt(snapshot.Local[zfs.MarkRestoreBytes], 10, 64)
	if err != nil {
		// Somebody else took it.
		quota = max(d.RefQuota(), snapshot.Referenced)
	}
	status.ZFSName, status.GUID, status.CreationTime = snapshot.Name, snapshot.GUID, new(metav1.NewTime(snapshot.Created))
	status.Volume, status.BlockBytes, status.RestoreBytes = d.Volume, d.BlockSize, cmp.Or(snapshot.VolSize, quota, snapshot.Referenced)
	if status.Pool == "" {
		status.Pool = p.dataset.CurrentPool()
	}
}

func (p *pass) finalize(ctx context.Context) error {
	if v1alpha1.IsPaused(p.obj) {
		return outcome.Paused("the DatasetSnapshot is being deleted")
	}
	if deletes, err := p.DeletesData(ctx, p.obj, p.obj.Spec.DeletionPolicy, "datasetsnapshots"); err != nil || !deletes {
		return err
	}
	if p.obj.Status.GUID == "" && (p.dataset == nil || p.dataset.Status.GUID == "") {
		for _, pool := range p.Node.Pools.Known() {
			if found, err := p.dropUnreported(ctx, pool); found || err != nil {
				return err
			}
		}
		return nil
	}
	unlock, err := p.Pool.RLock(ctx, p.Pool.Name)
	if err != nil {
		return err
	}
	defer unlock()
	_, snapshot, err := p.find(ctx)
	if problem := outcome.AsProblem(err); problem != nil && problem.Reason == v1alpha1.ReasonDatasetNotReady {
		// Its dataset is no longer there to be searched by name.
		_, err = p.dropUnreported(ctx, p.Pool)
	}
	if err != nil || snapshot == nil {
		return err
	}
	return p.drop(ctx, snapshot)
}

func (p *pass) drop(ctx context.Context, snapshot *zfs.Snapshot) error {
	switch {
	case p.obj.Spec.Existing != "":
		return p.Node.ZFS.Release(ctx, snapshot.Name, p.tag())
	case snapshot.Owner() != p.owner:
		return nil
	}
	// In this order the release is what destroys it, and a crash between the two leaves it held.
	if err := p.Node.ZFS.DestroyDeferred(ctx, snapshot.Name); err != nil || snapshot.Holds == 0 {
		return err
	}
	return p.Node.ZFS.Release(ctx, snapshot.Name, p.tag())
}

// dropUnreported looks for a snapshot that was taken just before a crash, of a Dataset that has since been deleted.
func (p *pass) dropUnreported(ctx context.Context, in *pool.Pool) (found bool, _ error) {
	unlock, err := in.RLock(ctx, in.Name)
	if err != nil {
		return false, err
	}
	defer unlock()
	datasets, err := in.OwnedBy(ctx, zfs.DatasetOwner(p.obj.Spec.Dataset))
	for _, d := range datasets {
		snapshot, err := p.Node.ZFS.GetSnapshot(ctx, d.Name+"@"+cmp.Or(p.obj.Spec.Existing, p.obj.TakenAs()))
		if err != nil {
			return false, err
		}
		if snapshot != nil {
			return true, p.drop(ctx, snapshot)
		}
	}
	return false, err
}
