package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/google/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/keys"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/host"
	"github.com/zfs-operator/zfs-operator/internal/node"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// ensureDataset returns this object's dataset. If the spec is sound it creates, adopts or undeletes one.
func (p *pass) ensureDataset(ctx context.Context, want wanted, specErr error) (*zfs.Dataset, error) {
	if err := p.finishCreation(ctx); err != nil {
		return nil, err
	}
	d, err := p.Pool.Get(ctx, p.name)
	if err != nil {
		return nil, err
	}
	paused := v1alpha1.IsPaused(p.obj)
	if !p.isOurs(d) {
		if specErr != nil {
			return nil, specErr
		}
		if paused {
			return nil, outcome.Paused("the dataset is not there, or not this object's")
		}
	}
	if err := p.AddFinalizer(ctx, p.obj); err != nil {
		return nil, err
	}
	if !p.isOurs(d) {
		if d, err = p.createOrAdopt(ctx, d, want); err != nil {
			return nil, err
		}
	}
	if err := p.checkType(d); err != nil || paused {
		return d, err
	}
	return p.Pool.Unhide(ctx, d)
}

func (p *pass) isOurs(d *zfs.Dataset) bool { return base.DatasetIdentity(p.obj).Owns(d) }

// checkType refuses a dataset that differs from the spec in what ZFS cannot change.
func (p *pass) checkType(d *zfs.Dataset) error {
	if d.Volume == (p.obj.Spec.Volume != nil) {
		return p.checkEncrypted(d)
	}
	advice := "is a filesystem: apply this Dataset anew without spec.volume"
	if d.Volume {
		advice = "is a zvol: apply this Dataset anew with spec.volume"
	}
	return outcome.Stall(v1alpha1.ReasonWrongType, fmt.Sprintf("%s %s, or with another path", d.Name, advice))
}

func (p *pass) createOrAdopt(ctx context.Context, d *zfs.Dataset, want wanted) (_ *zfs.Dataset, err error) {
	known := p.obj.Status.GUID != ""
	// For a new dataset that seems absent, zfs create is itself the check.
	if d != nil || known {
		if d, err = p.Pool.Read(ctx, p.name); err != nil || p.isOurs(d) {
			return d, err
		}
	}
	if d == nil {
		if original, err := p.displaced(ctx); err != nil {
			return nil, err
		} else if original != nil {
			return p.restoreDisplaced(ctx, original, want)
		}
	}
	if known && (d == nil || !p.obj.Spec.Adopt) {
		return nil, p.reportMissing(ctx, d)
	}
	if err := p.checkPathConflicts(ctx); err != nil {
		return nil, err
	}
	if d != nil && isPlaceholder(d) && p.obj.Spec.Encryption != nil && !d.IsEncryptionRoot() {
		if d, err = p.replacePlaceholder(ctx, d); err != nil {
			return nil, err
		}
	}
	if d != nil {
		return p.adopt(ctx, d, want)
	}
	return p.create(ctx, want)
}

// reportMissing stops sharing the path, where something else may now be mounted.
func (p *pass) reportMissing(ctx context.Context, other *zfs.Dataset) error {
	if err := p.withdrawShare(ctx); err != nil {
		return err
	}
	status := &p.obj.Status
	status.Mountpoint, status.Device, status.Used, status.Available = "", "", "", ""
	if other != nil {
		return outcome.Stall(v1alpha1.ReasonNotOwned, fmt.Sprintf(
			"%s is no longer the dataset that this object had, or has lost its mark: set spec.adopt to take it as it is", p.name))
	}
	return outcome.Stall(v1alpha1.ReasonDatasetMissing, fmt.Sprintf(
		"%s was destroyed or renamed by hand, and is not made again empty: rename it back or restore it, or delete and apply this Dataset again", p.name))
}

// atPath returns the Datasets that want this full name in our pool.
func (p *pass) atPath(ctx context.Context, name string) ([]v1alpha1.Dataset, error) {
	var list v1alpha1.DatasetList
	err := p.Client.List(ctx, &list, client.MatchingFields{byPath: p.obj.CurrentPool() + name[len(p.zpool.ZFSName()):]})
	return list.Items, err
}

func (p *pass) checkPathConflicts(ctx context.Context) error {
	rivals, err := p.atPath(ctx, p.name)
	for i := range rivals {
		if rival := &rivals[i]; rival.Name != p.obj.Name && (rival.Status.GUID != "" || base.Precedes(rival, p.obj)) {
			return p.pathConflict(rival.Name)
		}
	}
	return err
}

func (p *pass) pathConflict(by string) error {
	return outcome.Stall(v1alpha1.ReasonConflict, fmt.Sprintf("%s belongs to Dataset %s: delete one of the two, or choose another path", p.name, by))
}

func (p *pass) adopt(ctx context.Context, d *zfs.Dataset, want wanted) (_ *zfs.Dataset, err error) {
	former, marked := d.Owner().Dataset()
	var owner *v1alpha1.Dataset
	if marked {
		// The cache holds only what has been routed here.
		if owner, err = base.Lookup[v1alpha1.Dataset](ctx, p.Live, former); err != nil {
			return nil, err
		}
	}
	if owner != nil && former != p.obj.Name && owner.CurrentPool() == p.obj.CurrentPool() && owner.PathInPool() == p.obj.PathInPool() {
		return nil, p.pathConflict(former)
	}
	if !isPlaceholder(d) && !p.obj.Spec.Adopt {
		return nil, outcome.Stall(v1alpha1.ReasonNotOwned, fmt.Sprintf(
			"%s exists and is not this object's, so it is left alone: set spec.adopt to take it over, or choose another path", d.Name))
	}
	if err := p.checkFits(d, want); err != nil {
		return nil, err
	}
	if marked && owner == nil {
		// Its share is still served if its finalizer was removed by hand.
		if err := p.Node.Unshare(ctx, former); err != nil {
			return nil, err
		}
	}
	return p.Pool.SetProperties(ctx, d, zfs.Properties{zfs.MarkObject: string(p.owner)})
}

// checkFits refuses existing data that the spec could not be applied to.
func (p *pass) checkFits(d *zfs.Dataset, want wanted) error {
	if err := p.checkType(d); err != nil {
		return err
	}
	_, err := want.properties.Diff(d.Local, d.Local)
	return err
}

// create makes the dataset, or brings it back from the trash.
func (p *pass) create(ctx context.Context, want wanted) (*zfs.Dataset, error) {
	// A parent that went to the trash meanwhile would take it along.
	unlock, err := p.Pool.RLock(ctx, p.name)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if err := outcome.InOrder(ctx, p.awaitParents, p.awaitParentKey); err != nil {
		return nil, err
	}
	item, err := p.Pool.FindInTrash(ctx, p.owner, p.name)
	if err != nil {
		return nil, err
	}
	if p.obj.Backup() != nil && (item == nil || item.MovedTo != "") {
		return nil, p.restoreBackup(ctx, want)
	}
	if p.usesExistingSource(ctx, item != nil && item.MovedTo == "") {
		return p.reassignSource(ctx, want)
	}
	if item != nil {
		if err := cmp.Or(checkNotMoved(item), p.checkType(item.Dataset)); err != nil {
			return nil, err
		}
		if err := p.makeParents(ctx, want); err != nil {
			return nil, err
		}
		return p.Pool.Rename(ctx, item.Name, p.name)
	}
	return p.createNew(ctx, want)
}

func (p *pass) createNew(ctx context.Context, want wanted) (*zfs.Dataset, error) {
	if p.MaxDatasets > 0 && p.Node.Pools.Count() >= p.MaxDatasets {
		return nil, outcome.Stall(v1alpha1.ReasonOutOfSpace, fmt.Sprintf(
			"node %s has reached its limit of %d datasets, the trash included: delete some, use another node, or raise the chart's agent.maxDatasets", p.NodeName, p.MaxDatasets))
	}
	snapshot, err := p.source(ctx, want)
	if err != nil {
		return nil, err
	}
	properties := zfs.Properties{zfs.MarkObject: string(p.owner)}
	maps.Copy(properties, p.claimMarks())
	maps.Copy(properties, want.properties.Values)
	maps.Copy(properties, want.properties.Record())
	key, err := keys.ForCreate(ctx, p.Agent, p.obj, properties)
	if err != nil {
		return nil, err
	}
	if want.zvol == nil {
		unshared(properties)[zfs.MarkFSID] = uuid.NewString()
		release, err := p.Pool.ReserveMountpoint(ctx, p.name, properties)
		if err != nil {
			return nil, p.unlessItExists(ctx, err)
		}
		defer release()
	}
	if err := p.makeParents(ctx, want); err != nil {
		return nil, err
	}
	var d *zfs.Dataset
	err = p.recordCreation(want, properties, func() (err error) {
		if snapshot == "" {
			d, err = p.Pool.Create(ctx, p.name, want.zvol, properties, key)
		} else {
			d, err = p.clone(ctx, snapshot, want, properties)
		}
		return err
	})
	if err != nil {
		return nil, p.unlessItExists(ctx, err)
	}
	return d, nil
}

// unlessItExists starts over if the dataset is there after all: made by hand just now, or by a command that then failed.
func (p *pass) unlessItExists(ctx context.Context, err error) error {
	if d, _ := p.Pool.Read(ctx, p.name); d != nil {
		return zfs.ErrChanging
	}
	return err
}

// recordCreation keeps a record while create runs. ZFS commits a new dataset before its properties,
// so a power cut can leave one that has no mark.
func (p *pass) recordCreation(want wanted, properties zfs.Properties, create func() error) error {
	marks := maps.Clone(properties)
	// The usual pass sets the others.
	maps.DeleteFunc(marks, func(name, _ string) bool { return !strings.HasPrefix(name, zfs.MarkPrefix) })
	if want.zvol != nil && !want.zvol.Sparse {
		marks["refreservation"] = "auto"
	}
	if err := p.Node.Creations.Put(p.obj.Name, node.Creation{ObjectUID: string(p.obj.UID), Name: p.name, Marks: marks}); err != nil {
		return err
	}
	return errors.Join(create(), p.Node.Creations.Delete(p.obj.Name))
}

// finishCreation marks the dataset whose creation a power cut has interrupted, if there is one.
func (p *pass) finishCreation(ctx context.Context) error {
	if p.obj.Status.GUID != "" || v1alpha1.IsPaused(p.obj) {
		return nil
	}
	record, err := p.Node.Creations.Get(p.obj.Name)
	if record == nil {
		return host.IgnoreDamaged(err)
	}
	d, err := p.Pool.Read(ctx, p.name)
	if err == nil && d != nil && d.Owner() == "" && record.Name == p.name && record.ObjectUID == string(p.obj.UID) {
		_, err = p.Pool.SetProperties(ctx, d, record.Marks)
	}
	if err != nil {
		return err
	}
	return p.Node.Creations.Delete(p.obj.Name)
}
