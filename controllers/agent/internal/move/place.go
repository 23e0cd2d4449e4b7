// Package move takes a Dataset's data, with its descendants, to another pool.
//
// The source's agent drives a move (source.go, run.go), and the target's receives it into a container (destination.go). A mark on
// that container and then one on the source commit it. The Dataset is then routed to the target, which serves the copy (arrive.go),
// and each pool puts away what is left (sweep.go). If the source is lost, the target starts from a copy that it has (failover.go).
package move

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/keys"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/node/pool"
	"github.com/zfs-operator/zfs-operator/internal/schedule/retention"
	"github.com/zfs-operator/zfs-operator/internal/transfer"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// place is where one Dataset's data comes to in a pool of this node.
type place struct {
	*base.Agent
	pool *pool.Pool
	// dataset is the object's name, and name the full name that its data is to have.
	dataset, name string
}

func placeOf(a *base.Agent, obj *v1alpha1.Dataset, zpool *v1alpha1.ZPool) place {
	return place{Agent: a, pool: a.Node.Pools.Of(zpool.ZFSName()), dataset: obj.Name, name: zpool.ZFSName() + "/" + obj.PathInPool()}
}

// path is the name below the pool.
func (p place) path() string { return p.name[len(p.pool.Name)+1:] }

// container returns the dataset that holds the copy, or nil.
func (p place) container(ctx context.Context) (*zfs.Dataset, error) {
	found, err := p.pool.OwnedBy(ctx, zfs.MoveOwner(p.dataset))
	if len(found) == 0 {
		return nil, err
	}
	return found[0], nil
}

// copyIn is the name of the top of the copy in a container.
func copyIn(container *zfs.Dataset) string { return container.Name + "/data" }

// parent returns the nearest dataset above the place that exists. What is made below it gets its key.
func (p place) parent(ctx context.Context) (*zfs.Dataset, error) {
	for _, name := range slices.Backward(zfs.Ancestors(p.name)) {
		if d, err := p.pool.Get(ctx, name); d != nil || err != nil {
			return d, err
		}
	}
	return nil, zfs.ErrChanging
}

// ensureContainer makes the container unless it exists, with the key of this object's spec unless that is nil.
func (p place) ensureContainer(ctx context.Context, encryptAs *v1alpha1.Dataset) (*zfs.Dataset, error) {
	if container, err := p.container(ctx); container != nil || err != nil {
		return container, err
	}
	parent, err := p.parent(ctx)
	if err != nil {
		return nil, err
	}
	properties := transfer.ContainerProperties(zfs.MoveOwner(p.dataset))
	var key *zfs.Key
	if encryptAs != nil {
		if key, err = keys.ForCreate(ctx, p.Agent, encryptAs, properties); err != nil {
			return nil, err
		}
	}
	sum := sha256.Sum256([]byte(p.dataset))
	name := fmt.Sprintf("%s/%s%x", parent.Name, pool.MovePrefix, sum[:8])
	// A power cut can leave it without its properties.
	if bare, err := p.pool.Read(ctx, name); err != nil {
		return nil, err
	} else if bare != nil {
		return p.pool.SetProperties(ctx, bare, properties)
	}
	return p.pool.Create(ctx, name, nil, properties, key)
}

func (p place) keys(ctx context.Context, secret string) (zfs.Key, error) {
	return keys.Read(ctx, p.Agent, secret)
}

func refuse(format string, args ...any) error {
	return outcome.Stall(v1alpha1.ReasonCannotMove, fmt.Sprintf(format, args...)).After(base.HostRecheck)
}

// checkFree returns nil if the data can get its name. What is there may be the dataset that it is a copy of.
func (p place) checkFree(ctx context.Context, obj *v1alpha1.Dataset) error {
	parent, err := p.parent(ctx)
	switch {
	case err != nil:
		return err
	case parent.Volume:
		return refuse("%s is a zvol, which can have no children: delete it, or choose another pool", parent.Name)
	case parent.Locked:
		return refuse("the key of %s is not loaded: see the status of its object", parent.EncryptionRoot)
	}
	leaving := func(d *zfs.Dataset) bool {
		return d.Local[zfs.MarkMovedTo] != "" || d.Local[zfs.MarkStale] != "" ||
			slices.ContainsFunc(obj.Status.LeftBehind, func(left v1alpha1.LeftBehind) bool { return left.GUID == d.GUID })
	}
	wait := func(d *zfs.Dataset) error {
		return outcome.Wait(v1alpha1.ReasonMoving, fmt.Sprintf("%s has left that pool, and is about to go to the trash", d.Name)).After(time.Second)
	}
	if leaving(parent) {
		return wait(parent)
	}
	tree, err := p.pool.Subtree(ctx, p.name)
	if tree = pool.WithoutTrash(tree); len(tree) == 0 || tree[0].GUID == obj.Status.GUID {
		return err
	}
	if leaving(tree[0]) {
		return wait(tree[0])
	}
	if slices.ContainsFunc(tree, func(d *zfs.Dataset) bool { return d.Local[zfs.MarkParent] == "" || d.Owner() != "" }) {
		return refuse("%s exists in that pool: delete or move it and all that is in it, or choose another pool", p.name)
	}
	return nil
}

// putAway empties and destroys the container of a move that has not happened. What was a Replication's copy is that again,
// and the rest goes to the trash, from where a later move can go on.
func (p place) putAway(ctx context.Context, container *zfs.Dataset, as pool.Retirement) error {
	tree, err := p.pool.ReadTree(ctx, copyIn(container))
	if err == nil && len(tree) > 0 {
		tree, _, err = p.pool.AbortReceives(ctx, copyIn(container))
	}
	for _, d := range slices.Backward(tree) {
		if err == nil && d.Local[zfs.MarkCopyOf] != "" {
			err = p.returnCopy(ctx, d)
		}
	}
	if err == nil {
		tree, err = p.pool.ReadTree(ctx, copyIn(container))
	}
	if err == nil && len(tree) > 0 {
		if slices.ContainsFunc(tree, func(d *zfs.Dataset) bool { return d.Local[zfs.MarkKeeps] != "" }) {
			as.Retention = nil
		} else {
			err = p.releaseHolds(ctx, tree[0].Name)
		}
		if err == nil && tree[0].EncryptionRoot == container.Name {
			err = p.pool.OwnKey(ctx, tree[0], p.keys)
		}
		if err == nil {
			err = p.pool.Retire(ctx, tree[0].Name, as)
		}
	}
	if err != nil {
		return err
	}
	return p.pool.DestroyContainer(ctx, container.Name)
}

func (p place) releaseHolds(ctx context.Context, top string) error {
	lineages, err := p.Node.ZFS.ReadTree(ctx, top)
	if err != nil {
		return err
	}
	// The snapshots of deleted children still have their objects here.
	maps.DeleteFunc(lineages, func(name string, _ *zfs.Lineage) bool { return pool.IsHidden(name[len(top):]) })
	return p.pool.ReleaseHolds(ctx, lineages)
}

// canReturn reports whether the Replication whose copy a dataset was still has its container, and no new copy.
func (p place) canReturn(ctx context.Context, d *zfs.Dataset) (bool, error) {
	name := d.Local[zfs.MarkCopyOf]
	if zfs.PoolOf(name) != p.pool.Name {
		return false, nil
	}
	container, err := p.pool.Get(ctx, path.Dir(name))
	if container == nil {
		return false, err
	}
	other, err := p.pool.Read(ctx, name)
	_, replicated := container.Owner().Replication()
	return replicated && other == nil && (d.EncryptionRoot == "" || d.IsEncryptionRoot() || d.EncryptionRoot == container.EncryptionRoot) && err == nil, err
}

// returnCopy makes a part of a move's copy a Replication's again. It loses the snapshots that our other objects have on the
// source, since nothing would prune them here.
func (p place) returnCopy(ctx context.Context, d *zfs.Dataset) error {
	if ok, err := p.canReturn(ctx, d); !ok {
		return err
	}
	if err := p.releaseHolds(ctx, d.Name); err != nil {
		return err
	}
	lineages, err := p.Node.ZFS.ReadTree(ctx, d.Name)
	for name, l := range lineages {
		var foreign []string
		for _, s := range l.Snapshots() {
			if _, moves := s.Owner.Move(); s.Owner != "" && !moves && !retention.IsReplicated(s.Name) && !s.Pinned && s != l.Last() {
				foreign = append(foreign, s.Name)
			}
		}
		err = errors.Join(err, p.Node.ZFS.DestroySnapshots(ctx, name, foreign))
	}
	if err == nil {
		d, err = p.pool.Rename(ctx, d.Name, d.Local[zfs.MarkCopyOf])
	}
	if err == nil {
		_, err = p.pool.Inherit(ctx, d, zfs.MarkKeeps, zfs.MarkCopyOf)
	}
	return err
}
