package dataset

import (
	"context"
	"errors"
	"maps"
	"strings"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/host"
	"github.com/zfs-operator/zfs-operator/internal/node"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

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
