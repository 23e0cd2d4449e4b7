// Package zfscontract is what the operator relies on in ZFS. It runs against the fake and the real one, so that the fake cannot drift.
package zfscontract

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// Run checks the contract below a mounted filesystem, which has no children and is not encrypted.
func Run(t *testing.T, client *zfs.Client, parent string) {
	for name, check := range map[string]func(contract){
		"datasets": contract.datasets, "marks": contract.marks, "zvols": contract.zvols, "snapshots": contract.snapshots, "keys": contract.keys,
	} {
		t.Run(name, func(t *testing.T) { check(contract{t, t.Context(), client, parent + "/" + name}) })
	}
}

type contract struct {
	t   *testing.T
	ctx context.Context
	zfs *zfs.Client
	// name is a dataset that does not exist yet.
	name string
}

func (c contract) must(err error) {
	c.t.Helper()
	require.NoError(c.t, err)
}

func (c contract) get(name string) *zfs.Dataset {
	c.t.Helper()
	d, err := c.zfs.Get(c.ctx, name)
	c.must(err)
	return d
}

func (c contract) create(name string, properties zfs.Properties) *zfs.Dataset {
	c.t.Helper()
	c.must(c.zfs.Create(c.ctx, name, nil, properties, nil))
	return c.get(name)
}

func (c contract) datasets() {
	require.Nil(c.t, c.get(c.name))
	require.Error(c.t, c.zfs.Create(c.ctx, c.name+"/child", nil, nil, nil), "its parent is missing")
	top, child := c.create(c.name, nil), c.create(c.name+"/child", nil)
	assert.True(c.t, top.Mounted)
	assert.Equal(c.t, top.Mountpoint+"/child", child.Mountpoint)
	assert.False(c.t, c.create(c.name+"/off", zfs.Properties{"canmount": "off"}).Mounted)
	require.Error(c.t, c.zfs.Create(c.ctx, c.name, nil, nil, nil), "it exists")
	require.Error(c.t, c.zfs.Destroy(c.ctx, c.name), "it has children")

	c.must(c.zfs.Unmount(c.ctx, child.Name))
	assert.False(c.t, c.get(child.Name).Mounted)
	c.must(c.zfs.Mount(c.ctx, child.Name))
	moved := c.name + "-moved"
	c.must(c.zfs.Rename(c.ctx, c.name, moved))
	require.Nil(c.t, c.get(child.Name))
	now := c.get(moved + "/child")
	assert.Equal(c.t, child.GUID, now.GUID)
	assert.Equal(c.t, top.Mountpoint+"-moved/child", now.Mountpoint)
	assert.True(c.t, now.Mounted)

	c.must(c.zfs.Destroy(c.ctx, now.Name))
	children, _, err := c.zfs.Dependents(c.ctx, moved)
	c.must(err)
	assert.Equal(c.t, []string{moved + "/off"}, children)
}

func (c contract) marks() {
	owner := zfs.DatasetOwner("contract")
	assert.Equal(c.t, owner, c.create(c.name, zfs.Properties{zfs.MarkObject: string(owner)}).Owner())
	assert.Empty(c.t, c.create(c.name+"/child", nil).Owner(), "an inherited mark is none")
	c.must(c.zfs.Set(c.ctx, c.name, zfs.Properties{"quota": "1073741824", "atime": "off"}))
	c.must(c.zfs.Set(c.ctx, c.name, zfs.Properties{"quota": "none"}))
	assert.Subset(c.t, c.get(c.name).Local, zfs.Properties{"quota": "0", "atime": "off"})
	c.must(c.zfs.Inherit(c.ctx, c.name, zfs.MarkObject))
	assert.Empty(c.t, c.get(c.name).Owner())
}

func (c contract) zvols() {
	const size = 1 << 20
	c.must(c.zfs.Create(c.ctx, c.name, &zfs.Zvol{Size: size - 1}, zfs.Properties{"volblocksize": "32768"}, nil))
	thick := c.get(c.name)
	assert.True(c.t, thick.Volume)
	assert.Equal(c.t, []int64{size, 32768}, []int64{thick.VolSize, thick.BlockSize}, "the size is rounded up")
	assert.GreaterOrEqual(c.t, thick.RefReservation(), thick.VolSize)
	c.must(c.zfs.Create(c.ctx, c.name+"-sparse", &zfs.Zvol{Size: size, Sparse: true}, zfs.Properties{"volmode": "none"}, nil))
	assert.Zero(c.t, c.get(c.name+"-sparse").RefReservation())
	assert.True(c.t, c.get(c.name+"-sparse").Hidden)
}

func (c contract) snapshots() {
	c.create(c.name, nil)
	owner := zfs.PolicyOwner("contract")
	left := func() (names []string) {
		snapshots, err := c.zfs.Snapshots(c.ctx, c.name)
		c.must(err)
		for _, s := range snapshots {
			names = append(names, s.Short())
		}
		return names
	}
	foreign, held, free := c.name+"@foreign", c.name+"@held", c.name+"@free"
	c.must(c.zfs.TakeSnapshot(c.ctx, foreign, nil))
	c.must(c.zfs.SnapshotAtomically(c.ctx, []string{c.name}, "held", owner))
	c.must(c.zfs.SnapshotAtomically(c.ctx, []string{c.name}, "free", owner))
	require.Error(c.t, c.zfs.SnapshotAtomically(c.ctx, []string{c.name, c.name + "/missing"}, "half", owner))
	require.Equal(c.t, []string{"foreign", "held", "free"}, left(), "oldest first")
	require.Error(c.t, c.zfs.Destroy(c.ctx, c.name), "it has snapshots")

	for range 2 {
		c.must(c.zfs.Hold(c.ctx, held, zfs.HoldTag))
		c.must(c.zfs.Release(c.ctx, free, zfs.HoldTag))
	}
	c.must(c.zfs.Prune(c.ctx, owner, []string{foreign, held, free}))
	require.Equal(c.t, []string{"foreign", "held"}, left())
	c.must(c.zfs.DestroyDeferred(c.ctx, held))
	s, err := c.zfs.GetSnapshot(c.ctx, held)
	c.must(err)
	assert.True(c.t, s.DeferDestroy)
	assert.Equal(c.t, owner, s.Owner())
	assert.EqualValues(c.t, 1, s.Holds)
	c.must(c.zfs.Release(c.ctx, held, zfs.HoldTag))
	assert.Equal(c.t, []string{"foreign"}, left())
}

func (c contract) keys() {
	first, err := zfs.ParsePassphrase("first sesame")
	c.must(err)
	second, err := zfs.ParsePassphrase("second sesame")
	c.must(err)
	c.must(c.zfs.Create(c.ctx, c.name, nil, zfs.Properties{"canmount": "off"}, &first))
	root, child := c.get(c.name), c.create(c.name+"/child", zfs.Properties{"canmount": "noauto"})
	assert.True(c.t, root.IsEncryptionRoot())
	assert.Equal(c.t, root.Name, child.EncryptionRoot)

	c.must(c.zfs.ChangeKey(c.ctx, root.Name, second))
	require.ErrorIs(c.t, c.zfs.CheckKey(c.ctx, root, first), zfs.ErrWrongKey)
	c.must(c.zfs.UnloadKey(c.ctx, root.Name))
	assert.True(c.t, c.get(child.Name).Locked)
	require.Error(c.t, c.zfs.Mount(c.ctx, child.Name))
	require.ErrorIs(c.t, c.zfs.LoadKey(c.ctx, root, first), zfs.ErrWrongKey)
	c.must(c.zfs.LoadKey(c.ctx, root, second))
	assert.False(c.t, c.get(child.Name).Locked)
	require.Error(c.t, c.zfs.LoadKey(c.ctx, root, second), "it is loaded")
}
