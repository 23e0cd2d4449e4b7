//go:build e2e

package e2e

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

// pinInNFSCache leaves the shares in the server's cache behind a minute of flushes, as many changes at once do while clients work.
func pinInNFSCache(t *testing.T, shares ...dataset) {
	t.Helper()
	mounts := mapped(shares, func(d dataset) mount { return d.mount(t) })
	server.sh(t, `while [ $(cat %s) -lt $(($(date +%%s) + 60)) ]; do exportfs -f; done`, nfsFlush)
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

func TestNFSCacheDoesNotFailTheExportOfAPool(t *testing.T) {
	needClient(t)
	p := readyPool(t, "cached", plugDisks(t, series(1)...)[0], "")
	pinInNFSCache(t, p.readyDataset(t, "shared", openShare))

	p.task(t, "Export").approved(t, "zpool export").succeeds(t)
	assert.False(t, p.imported(t))
	p.task(t, "Import").succeeds(t)
}
