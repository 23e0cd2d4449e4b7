package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
	"github.com/zfs-operator/zfs-operator/internal/zfs/props"
)

// wanted is the checked spec.
type wanted struct {
	properties props.Wanted
	// zvol is nil for a filesystem.
	zvol *zfs.Zvol
}

func (p *pass) wanted(ctx context.Context) (wanted, error) {
	if len(p.name) > zfs.MaxNameLength {
		return wanted{}, outcome.Stall(v1alpha1.ReasonInvalidName, fmt.Sprintf(
			"with the pool's name the path has %d bytes, and ZFS allows %d: choose a shorter one", len(p.name), zfs.MaxNameLength))
	}
	versions, err := p.Node.ZFS.Versions(ctx)
	if err != nil {
		return wanted{}, err
	}
	volume := p.obj.Spec.Volume
	if volume == nil {
		properties, err := props.Parse(p.obj.Spec.Properties, props.Filesystem, versions.Series())
		_, clientsErr := nfsClients(p.obj.Spec.NFS)
		return wanted{properties: properties}, cmp.Or(err, clientsErr, p.ensureClaimMountpoint(ctx, properties))
	}
	properties, err := props.Parse(p.obj.Spec.Properties, props.Volume, versions.Series())
	if err == nil && volume.BlockSize != "" {
		err = properties.Add("volblocksize", string(volume.BlockSize))
	}
	if err == nil && volume.Sparse {
		// As a managed property it is put back, and a zvol that stops being sparse gets its reservation.
		err = properties.Add("refreservation", "none")
	}
	if err != nil {
		return wanted{}, err
	}
	size, err := volume.Size.Bytes()
	if err != nil || size <= 0 {
		return wanted{}, outcome.Stall(v1alpha1.ReasonInvalidProperty, fmt.Sprintf("spec.volume.size is %s: write a size above 0 and below 4Ei", volume.Size))
	}
	_, ownReservation := properties.Values["refreservation"]
	return wanted{properties: properties, zvol: &zfs.Zvol{Size: size, Sparse: ownReservation}}, nil
}

func roundUp(size, block int64) int64 { return (size + block - 1) / block * block }

// configure returns the dataset as it then is, with an error too. A step that fails does not hold up the others.
func (p *pass) configure(ctx context.Context, d *zfs.Dataset, want wanted) (_ *zfs.Dataset, err error) {
	for _, step := range []func(context.Context, *zfs.Dataset, wanted) (*zfs.Dataset, error){p.apply, p.overrideInherited, p.recordClaim, p.reserveAgain, p.grow} {
		var stepErr error
		if d, stepErr = step(ctx, d, want); errors.Is(stepErr, zfs.ErrChanging) {
			return d, stepErr
		}
		err = outcome.First(ctx, err, stepErr)
	}
	return d, cmp.Or(err, p.checkWritable(d, want))
}

func (p *pass) apply(ctx context.Context, d *zfs.Dataset, want wanted) (*zfs.Dataset, error) {
	p.allowOverflow(want.properties.Values, d.Referenced, d.RefQuota())
	return p.Pool.Apply(ctx, d, want.properties)
}

// reserveAgain gives a dataset that is back from the trash the reservations that its spec does not name.
func (p *pass) reserveAgain(ctx context.Context, d *zfs.Dataset, want wanted) (*zfs.Dataset, error) {
	return p.Pool.ReserveAgain(ctx, d, want.properties.Values)
}

func (p *pass) grow(ctx context.Context, d *zfs.Dataset, want wanted) (_ *zfs.Dataset, err error) {
	if want.zvol == nil {
		return d, nil
	}
	size := roundUp(want.zvol.Size, d.BlockSize)
	if size > d.VolSize {
		// ZFS shrinks without asking, so the size that we grow from must be the present one.
		if d, err = p.Pool.Reload(ctx, d); err != nil {
			return d, err
		}
	}
	switch {
	case size < d.VolSize && p.obj.Spec.Claim == nil:
		return d, outcome.Stall(v1alpha1.ReasonCannotShrink, fmt.Sprintf(
			"the zvol has %d bytes, and shrinking it to %d would cut off data: raise spec.volume.size", d.VolSize, size))
	case size > d.VolSize:
		if d, err = p.reserve(ctx, d, want, size); err != nil {
			return d, err
		}
		return p.Pool.SetProperties(ctx, d, zfs.Properties{"volsize": strconv.FormatInt(size, 10)})
	}
	return d, nil
}

// reserve gives a thick zvol the space for a new size. Left to itself, zfs grows the device first and shrinks it again
// if the space is lacking, by when a client may have used it.
func (p *pass) reserve(ctx context.Context, d *zfs.Dataset, want wanted, size int64) (*zfs.Dataset, error) {
	if cmp.Or(want.properties.Values["refreservation"], "auto") != "auto" || d.RefReservation() < d.VolSize {
		return d, nil
	}
	needed, err := p.Node.ZFS.FullReservation(ctx, d, size)
	if err != nil || needed <= d.RefReservation() {
		return d, err
	}
	return p.Pool.SetProperties(ctx, d, zfs.Properties{"refreservation": strconv.FormatInt(needed, 10)})
}
