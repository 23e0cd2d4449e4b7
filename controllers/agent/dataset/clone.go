package dataset

import (
	"context"
	"fmt"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
	"github.com/zfs-operator/zfs-operator/internal/zfs/props"
)

// source returns the name of the snapshot to clone, or "" for a dataset that starts empty.
func (p *pass) source(ctx context.Context, want wanted) (string, error) {
	if p.obj.Spec.Source == nil {
		return "", nil
	}
	name := p.obj.Spec.Source.Snapshot.Name
	obj, err := base.Lookup[v1alpha1.DatasetSnapshot](ctx, p.Client, name)
	if err != nil {
		return "", err
	}
	if obj == nil || obj.Status.GUID == "" || obj.DeletionTimestamp != nil {
		return "", outcome.Wait(v1alpha1.ReasonSourceNotReady, fmt.Sprintf("ZPool %s has no ready DatasetSnapshot %s to clone", p.zpool.Name, name))
	}
	if obj.Status.Pool != p.zpool.Name {
		return "", outcome.Stall(v1alpha1.ReasonSourceNotReady, fmt.Sprintf(
			"DatasetSnapshot %s is in ZPool %s, and a clone must be in its snapshot's pool: apply this Dataset anew there", name, obj.Status.Pool))
	}
	unlock, err := p.Pool.RLock(ctx, p.Pool.Name)
	if err != nil {
		return "", err
	}
	origin, snapshot, err := p.Pool.FindSnapshot(ctx, base.SnapshotRef(obj))
	unlock()
	if err != nil {
		return "", err
	}
	if snapshot == nil {
		return "", outcome.Stall(v1alpha1.ReasonSourceNotReady, fmt.Sprintf("the snapshot of DatasetSnapshot %s is gone: choose another", name))
	}
	if err := p.checkType(origin); err != nil {
		return "", err
	}
	if err := p.checkOriginKey(ctx, origin); err != nil {
		return "", err
	}
	if want.zvol != nil && roundUp(want.zvol.Size, origin.BlockSize) < snapshot.VolSize {
		return "", outcome.Stall(v1alpha1.ReasonCannotShrink, fmt.Sprintf(
			"the snapshot has %d bytes: raise spec.volume.size to at least that", snapshot.VolSize))
	}
	// What is fixed at creation comes from the origin, and must agree with the spec.
	_, err = want.properties.Diff(origin.Local, nil)
	p.allowOverflow(want.properties.Values, snapshot.Referenced, 0)
	return snapshot.Name, err
}

// clone leaves growing a zvol to the usual pass.
func (p *pass) clone(ctx context.Context, snapshot string, want wanted, properties zfs.Properties) (*zfs.Dataset, error) {
	for name := range properties {
		if props.IsCreationOnly(name) {
			delete(properties, name)
		}
	}
	if want.zvol != nil && !want.zvol.Sparse {
		// Unlike a new zvol, a clone reserves nothing by itself.
		properties["refreservation"] = "auto"
	}
	return p.Pool.Clone(ctx, snapshot, p.name, properties)
}
