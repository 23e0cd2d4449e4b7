package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/move"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/controllers/internal/watch"
	"github.com/zfs-operator/zfs-operator/internal/node/trash"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
	"github.com/zfs-operator/zfs-operator/internal/zfs/mounts"
)

// movePass returns the pass as a move sees it, with the Datasets above this one that have this key in an index.
func (p *pass) movePass(ctx context.Context, index, pool string) (move.Pass, error) {
	mp := move.Pass{Pass: p.Pass, Object: p.obj, ZPool: p.zpool}
	for _, above := range zfs.Ancestors(pool + "/" + p.obj.PathInPool())[1:] {
		var list v1alpha1.DatasetList
		if err := p.Client.List(ctx, &list, client.MatchingFields{index: above}); err != nil {
			return mp, err
		}
		mp.Above = append(mp.Above, list.Items...)
	}
	return mp, nil
}

// failOver is the whole pass of a Dataset that is routed here because its pool is lost, and its spec names one of this node.
func (r *reconciler) failOver(ctx context.Context, obj *v1alpha1.Dataset, target *v1alpha1.ZPool) (ctrl.Result, error) {
	p := &pass{Pass: r.Begin(obj), moves: r.moves, obj: obj, zpool: target}
	mp, err := p.movePass(ctx, byComing, target.Name)
	if err == nil && !outcome.IsReady(target) {
		err = base.PoolNotReady(target.Name).After(base.HostRecheck)
	}
	if err == nil {
		err = r.moves.FailOver(ctx, mp)
	}
	return p.Finish(ctx, err)
}

// followData finishes a move that the disks say is committed: it lets the Dataset go if its data has left, and restores what has arrived.
// It returns nil if the pass may go on with what is at the Dataset's path.
func (p *pass) followData(ctx context.Context) error {
	moved, err := p.Pool.Marked(ctx, p.name, zfs.MarkMovedTo)
	if err != nil {
		return err
	}
	if d, _ := p.Pool.Get(ctx, p.name); moved != nil && p.obj.Status.ZFSName != "" && p.isOurs(d) {
		if err := errors.Join(p.withdrawShare(ctx), p.dropRecords(ctx)); err != nil {
			return err
		}
		return p.moves.Commit(p.obj, moved.Local[zfs.MarkMovedTo], false)
	}
	return p.moves.Arrive(ctx, move.Pass{Pass: p.Pass, Object: p.obj, ZPool: p.zpool}, p.makeRoom)
}

// makeRoom readies the place of data that has moved here.
func (p *pass) makeRoom(ctx context.Context) error {
	if err := outcome.InOrder(ctx, p.awaitParents, p.awaitParentKey, p.checkPathConflicts); err != nil {
		return err
	}
	// A path may have led through here, to children that have left since.
	d, err := p.Pool.Get(ctx, p.name)
	if d != nil && isPlaceholder(d) {
		err = p.destroyPlaceholders(ctx, true)
		d, _ = p.Pool.Get(ctx, p.name) // the pool has just been read
	}
	if err != nil || d != nil {
		return cmp.Or(err, error(outcome.Stall(v1alpha1.ReasonConflict, fmt.Sprintf(
			"the data has moved into this pool, but %s is in its way: rename or destroy that", p.name)).After(base.HostRecheck)))
	}
	return p.makeParents(ctx, wanted{})
}

// advanceMove returns what a move has to say. While it is switching, the dataset is not to be served.
func (p *pass) advanceMove(ctx context.Context, d *zfs.Dataset) error {
	p.setStatus(d)
	mp, err := p.movePass(ctx, byPath, p.obj.CurrentPool())
	if err != nil {
		return err
	}
	var tasks v1alpha1.ZTaskList
	if err := p.Client.List(ctx, &tasks, client.MatchingFields{byStopped: p.obj.Name}); err != nil {
		return err
	}
	if len(tasks.Items) > 0 {
		mp.Restore = new(slices.MinFunc(tasks.Items, func(a, b v1alpha1.ZTask) int { return cmp.Compare(a.Name, b.Name) }))
	}
	return p.moves.Advance(ctx, mp, d)
}

// endMove cancels or finishes the move of a Dataset that is being deleted, so that its policy meets the data.
func (p *pass) endMove(ctx context.Context) error {
	if p.zpool == nil || (p.obj.Status.Move == nil && !p.obj.IsArriving()) || p.Pool.Check() != nil {
		return nil
	}
	if err := p.followData(ctx); err != nil || p.obj.Status.Move == nil {
		return err
	}
	d, err := p.Pool.Owned(ctx, p.name, base.DatasetIdentity(p.obj))
	if d == nil {
		return err
	}
	return p.advanceMove(ctx, d)
}

// checkNotMoved keeps an empty dataset from standing in for one that has left this pool.
func checkNotMoved(item *trash.Item) error {
	if item.MovedTo == "" {
		return nil
	}
	return outcome.Stall(v1alpha1.ReasonMoved, fmt.Sprintf(
		"its data has moved to ZPool %s, and %s is only what was left: apply this Dataset anew with that pool. To start empty instead, choose another path, or empty the trash",
		item.MovedTo, item.Name))
}

// inSameMove asks for a pass over the Datasets whose move depends on this one.
func (r *reconciler) inSameMove(ctx context.Context, d *v1alpha1.Dataset) (requests []ctrl.Request) {
	if !d.WantsMove() && d.Status.Move == nil && !d.IsArriving() {
		return nil
	}
	if move := d.Status.Move; move != nil && move.Restore != "" {
		return requestsFor(append([]string{move.With}, move.Members...))
	}
	for _, above := range zfs.Ancestors(d.Place())[1:] {
		requests = append(requests, r.indexed(ctx, byPath, above)...)
	}
	below := watch.Requests(ctx, r.Client, &v1alpha1.DatasetList{}, func(other *v1alpha1.Dataset) bool { return mounts.Inside(other.PathInPool(), d.PathInPool()) })
	return append(requests, below...)
}

// moveChanged passes the updates of a Dataset that others in its move wait for.
var moveChanged = watch.Updates(func(was, now *v1alpha1.Dataset) bool {
	a, b := cmp.Or(was.Status.Move, &v1alpha1.MoveStatus{}), cmp.Or(now.Status.Move, &v1alpha1.MoveStatus{})
	return was.Generation != now.Generation || was.Status.ZFSName != now.Status.ZFSName || a.Phase != b.Phase || !slices.Equal(a.Members, b.Members)
})
