package pool

import (
	"cmp"
	"context"
	"fmt"

	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// OtherPoolError is a pool that is imported under a ZPool's name, and is not that object's.
type OtherPoolError struct {
	Name  string
	Owner zfs.Owner
}

func (e *OtherPoolError) Error() string {
	zpool, _ := e.Owner.Pool()
	return fmt.Sprintf("the imported pool %s is not that of ZPool %s", e.Name, zpool)
}

// Identity is what an object knows its pool or dataset by.
type Identity struct {
	// Owner is the object's mark, which counts only where it is set locally.
	Owner zfs.Owner
	// GUID is the one in the object's status. Until it has one, the mark alone decides.
	GUID string
}

// Owns reports whether a dataset exists, and is this object's. A copy that was made to take its place counts.
func (id Identity) Owns(d *zfs.Dataset) bool {
	return d != nil && d.Owner() == id.Owner && (id.GUID == "" || id.GUID == d.GUID || id.GUID == d.Local[zfs.MarkReplaces])
}

// Owned returns the dataset of this name as last read, or nil if there is none or it is not the object's.
func (p *Pool) Owned(ctx context.Context, name string, id Identity) (*zfs.Dataset, error) {
	d, err := p.Get(ctx, name)
	if !id.Owns(d) {
		return nil, err
	}
	return d, nil
}

// Root returns the pool's root dataset if the pool works and has a ZPool's mark. It runs no command once the pool has been read.
func (p *Pool) Root(ctx context.Context, id Identity) (*zfs.Dataset, error) {
	// A ZPool's GUID is that of the pool, which the root does not have.
	root, err := p.Owned(ctx, p.Name, Identity{Owner: id.Owner})
	if root == nil {
		return nil, cmp.Or[error](err, &OtherPoolError{p.Name, id.Owner})
	}
	return root, nil
}

// Status reads the pool's vdevs and properties afresh, and returns them with Root if it has the ZPool's GUID too.
func (p *Pool) Status(ctx context.Context, id Identity) (*zfs.Pool, *zfs.Dataset, error) {
	status, err := p.zfs.ReadPool(ctx, p.Name)
	if err != nil {
		return nil, nil, err
	}
	if status.GUID != id.GUID {
		return nil, nil, &OtherPoolError{p.Name, id.Owner}
	}
	root, err := p.Root(ctx, id)
	return status, root, err
}
