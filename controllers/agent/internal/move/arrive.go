package move

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/node/pool"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
	"github.com/zfs-operator/zfs-operator/internal/zfs/mounts"
)

// Arrive gives the copy of a committed move its place, if this pool has one for the Dataset, and waits for an ancestor's.
// makeRoom makes the parents. It runs no command for a Dataset that has not moved.
func (m *Mover) Arrive(ctx context.Context, p Pass, makeRoom outcome.Step) error {
	obj, at := p.Object, placeOf(m.Agent, p.Object, p.ZPool)
	if err := at.finishRestore(ctx, p); err != nil {
		return err
	}
	top, err := at.awaitedCopy(ctx, obj)
	if err != nil {
		return err
	}
	if top != "" && top != at.name {
		if err := outcome.InOrder(ctx, at.awaitSource, makeRoom); err != nil {
			return err
		}
	}
	if top == "" {
		return at.awaitAncestor(ctx, obj)
	}
	if v1alpha1.IsPaused(obj) {
		return outcome.Paused("the data has moved here, and is not served yet")
	}
	m.Stop(obj.Name)
	return at.serve(ctx, p, top)
}

// serve gives a hidden tree the Dataset's place.
func (p place) serve(ctx context.Context, pass Pass, top string) error {
	_, err := p.pool.Restore(ctx, top, p.name, p.keysOf(pass.Object, top), func(refusal error) { pass.Warn(v1alpha1.ReasonFailed, refusal.Error()) })
	return err
}

// keysOf lets the spec of a new Dataset name another Secret for a tree's key than the one on record.
func (p place) keysOf(obj *v1alpha1.Dataset, top string) pool.Keys {
	return func(ctx context.Context, secret string) (zfs.Key, error) {
		if obj.Status.GUID == "" && obj.Spec.Encryption != nil && p.pool.Find(func(d *zfs.Dataset) bool {
			return (d.Name == top || d.Name == p.name) && d.Local[zfs.MarkKeySecret] == secret
		}) != nil {
			secret = obj.Spec.Encryption.SecretName
		}
		return p.keys(ctx, secret)
	}
}

// awaitedCopy returns the name of the tree that is to be restored as the Dataset's, or "".
func (p place) awaitedCopy(ctx context.Context, obj *v1alpha1.Dataset) (string, error) {
	d, err := p.pool.Get(ctx, p.name)
	if err != nil {
		return "", err
	}
	if base.DatasetIdentity(obj).Owns(d) && d.Local[zfs.MarkMovedTo] == "" {
		// One that is half restored. An ancestor's pass restores its descendants.
		if outer, err := p.pool.Marked(ctx, p.name, zfs.MarkRecord); outer == nil || outer.Name != p.name {
			return "", err
		}
		return p.name, nil
	}
	if obj.Status.ZFSName != "" {
		return "", nil
	}
	container, err := p.container(ctx)
	if container == nil {
		return "", err
	}
	if source := container.Local[zfs.MarkArrived]; source != "" && (obj.Status.GUID == "" || obj.Status.GUID == source) {
		return copyIn(container), nil
	}
	if obj.Status.GUID == "" && d == nil && obj.Backup() == nil {
		return "", outcome.Stall(v1alpha1.ReasonMoved, "a move into this pool was not finished, so the data is in the pool that it came from: apply this Dataset with that one in spec.pool")
	}
	return "", nil
}

// awaitSource waits for the source of a move to go to the trash, if it is in this pool or has one of the node's mountpoints.
func (p place) awaitSource(context.Context) error {
	source := p.Node.Pools.Find(func(d *zfs.Dataset) bool {
		return d.Owner() == zfs.DatasetOwner(p.dataset) && d.Local[zfs.MarkMovedTo] != "" && !pool.IsHidden(d.Name)
	})
	if source == nil {
		return nil
	}
	return outcome.Wait(v1alpha1.ReasonMoving, "waiting for "+source.Name+" to go to the trash").After(time.Second)
}

// awaitAncestor waits while the place is in a tree that is leaving this pool, or arriving in it.
func (p place) awaitAncestor(ctx context.Context, obj *v1alpha1.Dataset) error {
	if obj.Status.ZFSName == "" && isAwaited(ctx, p.pool, obj) {
		return outcome.Wait(v1alpha1.ReasonMoving, "waiting for the ancestor that it has moved with").After(time.Second)
	}
	for _, mark := range []string{zfs.MarkRecord, zfs.MarkMovedTo} {
		outer, err := p.pool.Marked(ctx, p.name, mark)
		if err != nil {
			return err
		}
		// Only we set the record of a dataset that has an owner. That of a Replication's copy is for good.
		if outer != nil && outer.Owner() != "" {
			return outcome.Wait(v1alpha1.ReasonMoving, "waiting for the move of "+outer.Name).After(time.Second)
		}
	}
	return nil
}

// isAwaited reports whether a container in the pool has a whole copy of a tree that a Dataset is in.
func isAwaited(ctx context.Context, owner *pool.Pool, obj *v1alpha1.Dataset) bool {
	containers, _ := owner.WithMark(ctx, zfs.MarkArrived) // the pool has just been read
	return slices.ContainsFunc(containers, func(container *zfs.Dataset) bool {
		top, _ := owner.Get(ctx, copyIn(container))
		if top == nil {
			return false
		}
		r, err := zfs.ParseRecord(top.Local)
		return err == nil && mounts.Inside(obj.PathInPool(), r.Path)
	})
}

func parseLeftBehind(marks zfs.Properties) (left []v1alpha1.LeftBehind) {
	if mark := marks[zfs.MarkLeftBehind]; mark != "" && json.Unmarshal([]byte(mark), &left) != nil {
		return nil
	}
	return left
}

// mostLeftBehind is what a status holds.
const mostLeftBehind = 16

func setLeftBehind(marks zfs.Properties, left []v1alpha1.LeftBehind) {
	text, _ := json.Marshal(left[max(len(left)-mostLeftBehind, 0):]) // every field marshals
	if marks[zfs.MarkLeftBehind] = string(text); len(left) == 0 {
		delete(marks, zfs.MarkLeftBehind)
	}
}

// LeftBehind returns what a dataset's mark says that lost pools have of it, with what the manager has added to the status.
func LeftBehind(d *zfs.Dataset, shown []v1alpha1.LeftBehind) []v1alpha1.LeftBehind {
	left := parseLeftBehind(d.Local)
	for i, entry := range left {
		if at := slices.IndexFunc(shown, func(s v1alpha1.LeftBehind) bool { return s.GUID == entry.GUID }); at >= 0 {
			left[i] = shown[at]
		}
	}
	return left
}
