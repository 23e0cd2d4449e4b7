//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

// queueFlushes gives the NFS server's cache a minute's worth of them.
func queueFlushes(t *testing.T) {
	t.Helper()
	Server.Sh(t, `while [ $(cat %s) -lt $(($(date +%%s) + 60)) ]; do exportfs -f; done`, NFSFlush)
}

// pinInNFSCache leaves the shares in the server's cache behind queued flushes, as many changes at once do while clients work.
func pinInNFSCache(t *testing.T, shares ...Dataset) {
	t.Helper()
	mounts := Mapped(shares, func(d Dataset) Mount { return d.Mount(t) })
	queueFlushes(t)
	for _, m := range mounts {
		m.File().Write(t)
		m.Unmount()
	}
}

func TestNFSCacheDoesNotKeepManySharesBusy(t *testing.T) {
	NeedClient(t)
	p := SharedPool(t)
	shares := Mapped(slices.Repeat([]string{"cached"}, 9), func(label string) Dataset {
		return p.ReadyDataset(t, label, "deletionPolicy: Delete, "+OpenShare)
	})
	pinInNFSCache(t, shares...)

	moved, deleted := shares[0], shares[1:]
	moved.Apply(t, "properties: {mountpoint: %s-moved}, %s", moved.Dir(), OpenShare)
	for _, d := range deleted {
		d.StartDeleting(t)
	}
	for _, d := range deleted {
		d.Gone(t)
		d.Trashed(t)
	}
	moved.AwaitProperty(t, "mountpoint", moved.Dir()+"-moved")
	moved.Ready(t)
	assert.NotEmpty(t, moved.Mount(t).File().Read(t))
}

func TestNFSCacheCatchesUpBesideBusyDatasets(t *testing.T) {
	p := SharedPool(t)
	p.ReadyDataset(t, "share", OpenShare)
	// Each third is enough to flush more than once a second.
	held := Mapped(slices.Repeat([]string{"held"}, 18), func(label string) Dataset { return p.ReadyDataset(t, label, "deletionPolicy: Delete") })
	deleted, hidden, moved := held[:6], held[6:12], held[12:]
	// Like a container that follows the node's mounts.
	stop := Server.Background(t, "exec unshare --mount --propagation slave bash -c "+
		Quote("for dir in "+strings.Join(Mapped(held, Dataset.Dir), " ")+"; do exec {fd}<$dir; done; exec sleep 900"))
	queueFlushes(t)

	for i := range deleted {
		deleted[i].StartDeleting(t)
		hidden[i].Apply(t, `properties: {canmount: "off"}`)
		moved[i].Apply(t, "properties: {mountpoint: %s-moved}", moved[i].Dir())
	}
	Server.Await(t, "1", "echo $(($(cat %s) - $(date +%%s) < 15))", NFSFlush)
	for _, d := range held {
		assert.Equal(t, "yes", Server.Sh(t, "zfs get -Ho value mounted %s", d.ZFSName()))
	}

	stop()
	for i := range deleted {
		deleted[i].Gone(t)
		hidden[i].AwaitProperty(t, "canmount", "off")
		moved[i].AwaitProperty(t, "mountpoint", moved[i].Dir()+"-moved")
	}
}

func TestNFSCacheDoesNotFailTheExportOfAPool(t *testing.T) {
	NeedClient(t)
	p := ReadyPool(t, "cached", PlugDisks(t, Series(1)...)[0], "")
	pinInNFSCache(t, p.ReadyDataset(t, "shared", OpenShare))

	p.Task(t, "Export").Approved(t, "zpool export").Succeeds(t)
	assert.False(t, p.Imported(t))
	p.Task(t, "Import").Succeeds(t)
}
