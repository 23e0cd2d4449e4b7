//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// queueFlushes gives the NFS server's cache a minute's worth of them.
func queueFlushes(t *testing.T) {
	t.Helper()
	server.sh(t, `while [ $(cat %s) -lt $(($(date +%%s) + 60)) ]; do exportfs -f; done`, nfsFlush)
}

// pinInNFSCache leaves the shares in the server's cache behind queued flushes, as many changes at once do while clients work.
func pinInNFSCache(t *testing.T, shares ...dataset) {
	t.Helper()
	mounts := mapped(shares, func(d dataset) mount { return d.mount(t) })
	queueFlushes(t)
	for _, m := range mounts {
		m.file().write(t)
		m.unmount()
	}
}

func TestNFSCacheDoesNotKeepManySharesBusy(t *testing.T) {
	needClient(t)
	p := sharedPool(t)
	shares := mapped(slices.Repeat([]string{"cached"}, 9), func(label string) dataset {
		return p.readyDataset(t, label, "deletionPolicy: Delete, "+openShare)
	})
	pinInNFSCache(t, shares...)

	moved, deleted := shares[0], shares[1:]
	moved.apply(t, "properties: {mountpoint: %s-moved}, %s", moved.dir(), openShare)
	for _, d := range deleted {
		d.startDeleting(t)
	}
	for _, d := range deleted {
		d.gone(t)
		d.trashed(t)
	}
	moved.awaitProperty(t, "mountpoint", moved.dir()+"-moved")
	moved.ready(t)
	assert.NotEmpty(t, moved.mount(t).file().read(t))
}

func TestNFSCacheCatchesUpBesideBusyDatasets(t *testing.T) {
	p := sharedPool(t)
	p.readyDataset(t, "share", openShare)
	// Each third is enough to flush more than once a second.
	held := mapped(slices.Repeat([]string{"held"}, 18), func(label string) dataset { return p.readyDataset(t, label, "deletionPolicy: Delete") })
	deleted, hidden, pinned := held[:6], held[6:12], held[12:]
	// Like a container that follows the node's mounts.
	stop := server.background(t, "exec unshare --mount --propagation slave bash -c "+
		quote("for dir in "+strings.Join(mapped(held, dataset.dir), " ")+"; do exec {fd}<$dir; done; exec sleep 900"))
	queueFlushes(t)

	for i := range deleted {
		deleted[i].startDeleting(t)
		hidden[i].apply(t, `properties: {canmount: "off"}`)
		pinned[i].apply(t, "properties: {mountpoint: %s}", pinned[i].dir())
	}
	server.await(t, "1", "echo $(($(cat %s) - $(date +%%s) < 15))", nfsFlush)
	for _, d := range held {
		assert.Equal(t, "yes", server.sh(t, "zfs get -Ho value mounted %s", d.zfsName()))
	}

	stop()
	for i := range deleted {
		deleted[i].gone(t)
		hidden[i].awaitProperty(t, "canmount", "off")
		server.await(t, "local", "zfs get -Ho source mountpoint %s", pinned[i].zfsName())
	}
}

func TestNFSCacheDoesNotFailTheExportOfAPool(t *testing.T) {
	needClient(t)
	p := readyPool(t, "cached", plugDisks(t, series(1)...)[0], "")
	pinInNFSCache(t, p.readyDataset(t, "shared", openShare))

	p.task(t, "Export").approved(t, "zpool export").succeeds(t)
	assert.False(t, p.imported(t))
	p.task(t, "Import").succeeds(t)
}
