//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

// suspend pulls the only disk of a pool, and writes to it so that ZFS notices.
func suspend(t *testing.T, p pool, only disk) {
	t.Helper()
	only.pull(t)
	// This write hangs until the pool is back.
	server.sh(t, "dd if=/dev/urandom of=/%s/probe bs=4096 count=1 conv=fsync </dev/null >/dev/null 2>&1 &", p.name)
	server.await(t, "SUSPENDED", "cat /proc/spl/kstat/zfs/%s/state", p.name)
}

func TestSuspendedPoolLeavesTheOtherWorking(t *testing.T) {
	only := plugDisks(t, series(1)...)[0]
	other := sharedPool(t)
	p := readyPool(t, "suspended", only, "")
	d := p.readyDataset(t, "suspended", "")
	guid, sum := d.get(t).Status.GUID, d.file().write(t)
	doomed := p.readyDataset(t, "doomed", "deletionPolicy: Delete")
	doomedGUID := doomed.get(t).Status.GUID

	d.apply(t, openShare)
	stuck, working := d.mount(t), other.readyDataset(t, "working", openShare).mount(t).file().startWriter(t)
	revive := once(func() {
		only.replug(t)
		server.sh(t, "zpool clear %s", p.name)
	})
	t.Cleanup(revive)
	suspend(t, p, only)
	// More than the NFS server has threads.
	client.sh(t, "for n in $(seq 40); do dd if=/dev/zero of=%s/$n count=1 conv=fsync </dev/null >/dev/null 2>&1 & done", stuck.dir)
	working.finish(t)
	obj := p.notReady(t, v1alpha1.ReasonPoolSuspended, only.Serial)
	assert.Equal(t, "SUSPENDED", obj.Status.Health)
	assert.False(t, holds(obj, v1alpha1.Healthy))

	// zfs list leaves a suspended pool's datasets out, which must not pass for their loss.
	d.apply(t, "properties: {atime: off}, %s", openShare)
	seen := d.await(t, "not Ready", func(d *v1alpha1.Dataset) bool { return !holds(d, v1alpha1.Ready) })
	assert.Contains(t, []v1alpha1.Reason{v1alpha1.ReasonPoolSuspended, v1alpha1.ReasonPoolNotReady}, seen.Status.Summary)

	doomed.startDeleting(t)
	doomed.await(t, "not Ready", func(d *v1alpha1.Dataset) bool { return d.DeletionTimestamp != nil && !holds(d, v1alpha1.Ready) })

	// A new agent has nothing cached of the pool, and must not hang in its first look at it.
	restartAgent(t)
	container := awaitAgent(t, "")
	for range 5 {
		p.poke(t)
		d.poke(t)
	}
	other.readyDataset(t, "unaffected", "").file().roundTrip(t)
	// One may have been under way when the disk went.
	commands := server.sh(t, `ps -eo comm=,args= | awk '$1 ~ /^(zfs|zpool)$/ && /%s/'`, p.name)
	assert.LessOrEqual(t, strings.Count(commands, "\n"), 0, "commands pile up:\n%s", commands)
	assert.Equal(t, container, awaitAgent(t, ""), "the agent was restarted")
	znode(server).ready(t)
	assert.Equal(t, guid, d.get(t).Status.GUID)
	assert.NotEqual(t, v1alpha1.ReasonDatasetMissing, d.get(t).Status.Summary)
	assert.Contains(t, doomed.get(t).Finalizers, v1alpha1.Finalizer)

	revive()
	p.ready(t)
	doomed.gone(t)
	assertProperties(t, "zfs", doomed.trashed(t).Name, map[string]string{"guid": doomedGUID})
	assert.Equal(t, guid, d.ready(t).Status.GUID)
	assert.Equal(t, "off", d.property(t, "atime"))
	assert.Equal(t, sum, d.file().read(t))
}
