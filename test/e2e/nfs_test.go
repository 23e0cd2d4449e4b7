//go:build e2e

package e2e

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

func TestNFSClientRules(t *testing.T) {
	t.Parallel()
	NeedClient(t)
	const v4, v6 = "192.0.2.0/24", "2001:db8::/64"
	d := SharedPool(t).ReadyDataset(t, "rules",
		`nfs: {clients: [{network: `+v4+`, rootSquash: false}, {network: "`+v6+`", readOnly: true}]}`)
	rules := d.NFSRules(t)
	require.ElementsMatch(t, []string{v4, v6}, slices.Collect(maps.Keys(rules)))
	assert.Subset(t, rules[v4], []string{"rw", "no_root_squash", "sync"})
	assert.Subset(t, rules[v6], []string{"ro", "root_squash"})
	assert.NotContains(t, slices.Concat(rules[v4], rules[v6]), "crossmnt")
	assert.Equal(t, "off", d.Property(t, "sharenfs"))
	source, m := d.Get(t).Status.NFS[0], d.Mount(t)
	sum := m.File().RoundTrip(t)

	d.Apply(t, "nfs: {clients: [{network: %s, readOnly: true, rootSquash: false}]}", Client.VM().IP())
	d.Ready(t)
	_, err := m.File().TryWrite()
	assert.ErrorContains(t, err, "Read-only file system")
	assert.Equal(t, sum, m.File().Read(t))
	m.Unmount()

	d.Apply(t, "nfs: {clients: [{network: 192.0.2.99}]}")
	d.Ready(t)
	_, err = TryMount(t, source)
	assert.ErrorContains(t, err, "mount.nfs")

	d.Apply(t, "nfs: {clients: []}")
	d.Ready(t)
	assert.Empty(t, d.NFSRules(t))
}

func TestNFSPathWithASpace(t *testing.T) {
	t.Parallel()
	NeedClient(t)
	p := SharedPool(t)
	d := p.DatasetAt(t, "space", p.NewDataset(t, "space").Path+"/Home Movies")
	d.Apply(t, OpenShare)
	assert.Equal(t, d.Mount(t).File().RoundTrip(t), d.File().Read(t))
}

func TestNFSIdentityIsStableAndUnique(t *testing.T) {
	t.Parallel()
	NeedClient(t)
	p := SharedPool(t)
	origin := p.ReadyDataset(t, "origin", OpenShare)
	child, clone := p.DatasetAt(t, "child", origin.Path+"/child"), p.NewDataset(t, "clone")
	Server.Sh(t, "zfs snapshot %[1]s@base; zfs clone %[1]s@base %[2]s", origin.ZFSName(), clone.ZFSName())
	child.Apply(t, OpenShare)
	clone.Apply(t, "adopt: true, %s", OpenShare)
	child.Ready(t)
	clone.Ready(t)
	fsids := []string{origin.FSID(t), child.FSID(t), clone.FSID(t)}
	assert.Len(t, slices.Compact(slices.Sorted(slices.Values(fsids))), 3, "fsids %q", fsids)

	m := clone.Mount(t)
	sum := m.File().Write(t)
	// A delegation that the client holds would keep the dataset busy.
	Server.Sh(t, "exportfs -u 192.0.2.0/24:%[1]s; echo %[1]s >/proc/fs/nfsd/unlock_filesystem; %[2]s", clone.Dir(), UntilIdle("zfs unmount "+clone.ZFSName()))
	clone.Poke(t)
	clone.AwaitProperty(t, "mounted", "yes")
	clone.AwaitShared(t)
	assert.Equal(t, fsids[2], clone.FSID(t))
	assert.Equal(t, sum, m.File().Read(t), "the client's handles still work")
}

func TestNFSExportOfSomebodyElseIsLeftAlone(t *testing.T) {
	NeedClient(t)
	p := SharedPool(t)
	theirs := p.NewDataset(t, "theirs")
	file := "/etc/exports.d/" + theirs.Name + ".exports"
	Server.Later(t, "rm -f %s; exportfs -ra", file)
	Server.Sh(t, "zfs create %s; mkdir -p /etc/exports.d; echo '%s 192.0.2.99(ro,no_subtree_check)' >%s; exportfs -ra", theirs.ZFSName(), theirs.Dir(), file)
	before := theirs.NFSRules(t)
	require.NotEmpty(t, before)

	p.ReadyDataset(t, "ours", OpenShare).Delete(t)
	assert.Equal(t, before, theirs.NFSRules(t))
}
