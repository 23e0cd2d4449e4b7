//go:build e2e

package e2e

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNFSClientRules(t *testing.T) {
	t.Parallel()
	needClient(t)
	const v4, v6 = "192.0.2.0/24", "2001:db8::/64"
	d := sharedPool(t).readyDataset(t, "rules",
		`nfs: {clients: [{network: `+v4+`, rootSquash: false}, {network: "`+v6+`", readOnly: true}]}`)
	rules := d.nfsRules(t)
	require.ElementsMatch(t, []string{v4, v6}, slices.Collect(maps.Keys(rules)))
	assert.Subset(t, rules[v4], []string{"rw", "no_root_squash", "sync"})
	assert.Subset(t, rules[v6], []string{"ro", "root_squash"})
	assert.NotContains(t, slices.Concat(rules[v4], rules[v6]), "crossmnt")
	assert.Equal(t, "off", d.property(t, "sharenfs"))
	source, m := d.get(t).Status.NFS[0], d.mount(t)
	sum := m.file().roundTrip(t)

	d.apply(t, "nfs: {clients: [{network: %s, readOnly: true, rootSquash: false}]}", client.vm().IP())
	d.ready(t)
	_, err := m.file().tryWrite()
	assert.ErrorContains(t, err, "Read-only file system")
	assert.Equal(t, sum, m.file().read(t))
	m.unmount()

	d.apply(t, "nfs: {clients: [{network: 192.0.2.99}]}")
	d.ready(t)
	_, err = tryMount(t, source)
	assert.ErrorContains(t, err, "mount.nfs")

	d.apply(t, "nfs: {clients: []}")
	d.ready(t)
	assert.Empty(t, d.nfsRules(t))
}

func TestNFSPathWithASpace(t *testing.T) {
	t.Parallel()
	needClient(t)
	p := sharedPool(t)
	d := p.datasetAt(t, "space", p.newDataset(t, "space").path+"/Home Movies")
	d.apply(t, openShare)
	assert.Equal(t, d.mount(t).file().roundTrip(t), d.file().read(t))
}

func TestNFSIdentityIsStableAndUnique(t *testing.T) {
	t.Parallel()
	needClient(t)
	p := sharedPool(t)
	origin := p.readyDataset(t, "origin", openShare)
	child, clone := p.datasetAt(t, "child", origin.path+"/child"), p.newDataset(t, "clone")
	server.sh(t, "zfs snapshot %[1]s@base; zfs clone %[1]s@base %[2]s", origin.zfsName(), clone.zfsName())
	child.apply(t, openShare)
	clone.apply(t, "adopt: true, %s", openShare)
	child.ready(t)
	clone.ready(t)
	fsids := []string{origin.fsid(t), child.fsid(t), clone.fsid(t)}
	assert.Len(t, slices.Compact(slices.Sorted(slices.Values(fsids))), 3, "fsids %q", fsids)

	m := clone.mount(t)
	sum := m.file().write(t)
	// A delegation that the client holds would keep the dataset busy.
	server.sh(t, "exportfs -u 192.0.2.0/24:%[1]s; echo %[1]s >/proc/fs/nfsd/unlock_filesystem; %[2]s", clone.dir(), untilIdle("zfs unmount "+clone.zfsName()))
	clone.poke(t)
	clone.awaitProperty(t, "mounted", "yes")
	clone.awaitShared(t)
	assert.Equal(t, fsids[2], clone.fsid(t))
	assert.Equal(t, sum, m.file().read(t), "the client's handles still work")
}

func TestNFSExportOfSomebodyElseIsLeftAlone(t *testing.T) {
	needClient(t)
	p := sharedPool(t)
	theirs := p.newDataset(t, "theirs")
	file := "/etc/exports.d/" + theirs.name + ".exports"
	server.later(t, "rm -f %s; exportfs -ra", file)
	server.sh(t, "zfs create %s; mkdir -p /etc/exports.d; echo '%s 192.0.2.99(ro,no_subtree_check)' >%s; exportfs -ra", theirs.zfsName(), theirs.dir(), file)
	before := theirs.nfsRules(t)
	require.NotEmpty(t, before)

	p.readyDataset(t, "ours", openShare).delete(t)
	assert.Equal(t, before, theirs.nfsRules(t))
}
