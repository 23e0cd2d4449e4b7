package dataset

import (
	"context"
	"fmt"
	"slices"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/node/trash"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// awaitParents lets a parent that has a Dataset be made by it, with its mountpoint and what else is fixed at creation.
func (p *pass) awaitParents(ctx context.Context) error {
	for _, name := range zfs.Ancestors(p.name)[1:] {
		d, err := p.Pool.Get(ctx, name)
		if err != nil {
			return err
		}
		if d != nil && d.Volume {
			return outcome.Stall(v1alpha1.ReasonWrongType, fmt.Sprintf("%s is a zvol, which can have no children: choose another path", name))
		}
		objects, err := p.atPath(ctx, name)
		if err != nil {
			return err
		}
		// One that is back from the trash or from a copy is not mounted yet, and could not be over a child.
		absent := d == nil || d.Local[zfs.MarkTrashedFrom] != ""
		for _, parent := range objects {
			if absent || (parent.DeletionTimestamp != nil && parent.Status.ProblemReason() != v1alpha1.ReasonHasChildren) {
				return outcome.Wait(v1alpha1.ReasonParentNotReady, fmt.Sprintf("its parent, Dataset %s, is not ready: see its status", parent.Name))
			}
		}
	}
	return p.awaitPausedParents(ctx)
}

// makeParents makes the missing parents, and mounts those that are there. It marks its own,
// so that a Dataset applied later can take one without spec.adopt.
func (p *pass) makeParents(ctx context.Context, want wanted) error {
	for _, name := range zfs.Ancestors(p.name)[1:] {
		if err := p.Pool.EnsureParent(ctx, name, p.makeParent); err != nil {
			return err
		}
	}
	if p.obj.Spec.Volume != nil {
		return nil
	}
	return p.mountAncestors(ctx, p.name, want.properties.Values)
}

func (p *pass) mountAncestors(ctx context.Context, name string, own zfs.Properties) error {
	mountpoint, err := p.Pool.Mountpoint(ctx, name, own)
	if err != nil {
		return err
	}
	return p.Pool.MountAncestors(ctx, name, mountpoint)
}

// checkNotInTrash keeps an empty stand-in from taking the place of a parent that may yet be undeleted.
func (p *pass) checkNotInTrash(ctx context.Context, name string) error {
	items, err := p.Pool.Trash(ctx)
	for _, item := range items {
		if p.zpool.ZFSName()+"/"+item.From == name && item.MovedTo == "" {
			return outcome.Wait(v1alpha1.ReasonParentNotReady, fmt.Sprintf(
				"its parent %s is in the trash: apply %s again, or wait until that has expired", name, item.Owner()))
		}
	}
	return err
}

// awaitPausedParents keeps a child from mounting an ancestor that was paused and unmounted for a repair.
func (p *pass) awaitPausedParents(ctx context.Context) error {
	for _, name := range zfs.Ancestors(p.name) {
		d, err := p.Pool.Get(ctx, name)
		if err != nil {
			return err
		}
		if d == nil || d.Mounted || !d.Mountable() {
			continue
		}
		objects, err := p.atPath(ctx, name)
		if err != nil {
			return err
		}
		paused := slices.ContainsFunc(objects, func(parent v1alpha1.Dataset) bool { return v1alpha1.IsPaused(&parent) })
		if paused || (name == p.zpool.ZFSName() && v1alpha1.IsPaused(p.zpool)) {
			return outcome.Wait(v1alpha1.ReasonParentNotReady, fmt.Sprintf("its parent %s is paused and not mounted", name))
		}
	}
	return nil
}

func (p *pass) makeParent(ctx context.Context, name string) error {
	if err := p.checkNotInTrash(ctx, name); err != nil {
		return err
	}
	if err := p.mountAncestors(ctx, name, nil); err != nil {
		return err
	}
	properties := unshared(zfs.Properties{zfs.MarkParent: "true"})
	mountpoint, err := p.Pool.Mountpoint(ctx, name, nil)
	if err != nil {
		return err
	}
	if p.Node.Pools.EnclosingReadOnly(mountpoint) != nil {
		// It can have no directory there, and a zvol or a filesystem that is mounted elsewhere needs none.
		properties["canmount"] = "off"
	}
	release, err := p.Pool.ReserveMountpoint(ctx, name, properties)
	if err != nil {
		return err
	}
	defer release()
	_, err = p.Pool.Create(ctx, name, nil, properties, nil)
	return err
}

// destroyPlaceholders destroys the parents that were made for paths below this Dataset, if those are all that is left
// in it. It goes from the deepest up, and stops at one that has files. Their trash moves up, and keeps its former path.
// With itself, that includes the one at the Dataset's own path.
func (p *pass) destroyPlaceholders(ctx context.Context, itself bool) error {
	unlock, err := p.Pool.Lock(ctx, p.name)
	if err != nil {
		return err
	}
	defer unlock()
	tree, err := p.Pool.Subtree(ctx, p.name)
	below := slices.DeleteFunc(tree, func(d *zfs.Dataset) bool {
		return (!itself && d.Name == p.name) || slices.ContainsFunc(append(zfs.Ancestors(d.Name), d.Name), trash.IsName)
	})
	if err != nil || slices.ContainsFunc(below, func(d *zfs.Dataset) bool { return !isPlaceholder(d) || !d.Mounted }) {
		return err
	}
	for _, d := range slices.Backward(below) {
		if files, err := p.filesIn(d); files != "" || err != nil {
			return err
		}
		if err := p.Pool.DestroyPlaceholder(ctx, d); err != nil {
			return err
		}
	}
	return nil
}
