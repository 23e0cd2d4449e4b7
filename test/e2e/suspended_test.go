//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

// suspend pulls the only disk of a pool, and writes to it so that ZFS notices.
func suspend(t *testing.T, p Pool, only Disk) {
	t.Helper()
	only.Pull(t)
	// This write hangs until the pool is back.
	Server.Sh(t, "dd if=/dev/urandom of=/%s/probe bs=4096 count=1 conv=fsync </dev/null >/dev/null 2>&1 &", p.Name)
	Server.Await(t, "SUSPENDED", "cat /proc/spl/kstat/zfs/%s/state", p.Name)
}

func TestSuspendedPoolLeavesTheOtherWorking(t *testing.T) {
	only := PlugDisks(t, Series(1)...)[0]
	other := SharedPool(t)
	p := ReadyPool(t, "suspended", only, "")
	d := p.ReadyDataset(t, "suspended", "")
	guid, sum := d.Get(t).Status.GUID, d.File().Write(t)
	doomed := p.ReadyDataset(t, "doomed", "deletionPolicy: Delete")
	doomedGUID := doomed.Get(t).Status.GUID

	d.Apply(t, OpenShare)
	stuck, working := d.Mount(t), other.ReadyDataset(t, "working", OpenShare).Mount(t).File().StartWriter(t)
	revive := Once(func() {
		only.Replug(t)
		Server.Sh(t, "zpool clear %s", p.Name)
	})
	t.Cleanup(revive)
	// More than the NFS server has threads. They exist beforehand, since a client makes one file at a time in a directory.
	Client.Sh(t, "cd %s; touch $(seq 40)", stuck.Dir)
	suspend(t, p, only)
	Client.Sh(t, "for n in $(seq 40); do dd if=/dev/zero of=%s/$n count=1 conv=fsync,notrunc </dev/null >/dev/null 2>&1 & done; sleep 5", stuck.Dir)
	working.Finish(t)
	obj := p.NotReady(t, v1alpha1.ReasonPoolSuspended, only.Serial)
	assert.Equal(t, "SUSPENDED", obj.Status.Health)
	assert.False(t, Holds(obj, v1alpha1.Healthy))

	// zfs list leaves a suspended pool's datasets out, which must not pass for their loss.
	d.Apply(t, "properties: {atime: off}, %s", OpenShare)
	seen := d.Await(t, "not Ready", func(d *v1alpha1.Dataset) bool { return !Holds(d, v1alpha1.Ready) })
	assert.Contains(t, []v1alpha1.Reason{v1alpha1.ReasonPoolSuspended, v1alpha1.ReasonPoolNotReady}, seen.Status.Summary)

	doomed.StartDeleting(t)
	doomed.Await(t, "not Ready", func(d *v1alpha1.Dataset) bool { return d.DeletionTimestamp != nil && !Holds(d, v1alpha1.Ready) })

	// A new agent has nothing cached of the pool, and must not hang in its first look at it.
	RestartAgent(t)
	container := AwaitAgent(t, "")
	for range 5 {
		p.Poke(t)
		d.Poke(t)
	}
	other.ReadyDataset(t, "unaffected", "").File().RoundTrip(t)
	// One may have been under way when the disk went.
	commands := Server.Sh(t, `ps -eo comm=,args= | awk '$1 ~ /^(zfs|zpool)$/ && /%s/'`, p.Name)
	assert.LessOrEqual(t, strings.Count(commands, "\n"), 0, "commands pile up:\n%s", commands)
	assert.Equal(t, container, AwaitAgent(t, ""), "the agent was restarted")
	ZNode(Server).Ready(t)
	assert.Equal(t, guid, d.Get(t).Status.GUID)
	assert.NotEqual(t, v1alpha1.ReasonDatasetMissing, d.Get(t).Status.Summary)
	assert.Contains(t, doomed.Get(t).Finalizers, v1alpha1.Finalizer)

	revive()
	p.Ready(t)
	doomed.Gone(t)
	AssertProperties(t, "zfs", doomed.Trashed(t).Name, map[string]string{"guid": doomedGUID})
	assert.Equal(t, guid, d.Ready(t).Status.GUID)
	assert.Equal(t, "off", d.Property(t, "atime"))
	assert.Equal(t, sum, d.File().Read(t))
}
