//go:build e2e

package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/hack/vmlab"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// roomyDisk is for what needs more than the 128 MiB that ZFS holds back of any pool: removing a vdev, and dRAID.
const roomyDisk = 1 << 30

// roomy enlarges these disks of a series.
func roomy(hardware []vmlab.Disk) []vmlab.Disk {
	for i := range hardware {
		hardware[i].Size = roomyDisk
	}
	return hardware
}

// vdevGroup spells a group of named disks.
func vdevGroup(name, fields string, disks ...disk) string {
	return fmt.Sprintf("{name: %s, %s, devices: %s}", name, fields, devices(disks...))
}

func vdevGroups(groups ...string) string { return "vdevs: [" + strings.Join(groups, ", ") + "]" }

func mirror(disks ...disk) string { return vdevGroups(vdevGroup("data", "type: mirror", disks...)) }

func settledPool(t *testing.T, label, spec string) pool {
	t.Helper()
	p := newPool(t, label)
	p.apply(t, "%s", spec)
	p.settled(t)
	return p
}

// isSettled holds for a pool that is as its spec says, with nothing at fault and nothing to do.
func isSettled(p *v1alpha1.ZPool) bool {
	return p.Status.ObservedGeneration == p.Generation && p.Status.Plan == nil &&
		holds(p, v1alpha1.Ready) && holds(p, v1alpha1.Healthy) && !holds(p, v1alpha1.Stalled)
}

func (p pool) settled(t testing.TB) *v1alpha1.ZPool {
	t.Helper()
	return p.await(t, "healthy and without a plan", isSettled)
}

// nextPass returns the status of a pass that began after the call. Its edit changes nothing on the disks.
func (p pool) nextPass(t *testing.T) *v1alpha1.ZPool {
	t.Helper()
	p.patch(t, fmt.Sprintf(`{"spec": {"trashRetention": "%ds"}}`, 1_000_000+rand.N(1_000_000)))
	return p.await(t, "looked at again", func(*v1alpha1.ZPool) bool { return true })
}

// assertStillWaiting shows that no approval so far counts for the plan.
func (p pool) assertStillWaiting(t *testing.T, plan *v1alpha1.Plan) {
	t.Helper()
	now := p.nextPass(t).Status.Plan
	require.NotNil(t, now, "the plan has run")
	assert.Equal(t, plan.ID, now.ID)
	assert.False(t, slices.ContainsFunc(now.Steps, func(s v1alpha1.PlanStep) bool { return s.Approved }), "a step is approved: %+v", now.Steps)
}

// propose applies a spec to a working pool, and checks that its plan waits without a write to the pool or the new disks.
func (p pool) propose(t *testing.T, spec string, fresh []disk, words ...string) *v1alpha1.Plan {
	t.Helper()
	history, blank := p.history(t, "zpool "), fingerprints(t, fresh...)
	p.apply(t, "%s", spec)
	plan := p.awaitPlan(t, words...)
	p.assertStillWaiting(t, plan)
	obj := p.get(t)
	assert.True(t, says(obj, v1alpha1.Ready, "True", v1alpha1.ReasonPlanWaiting, plan.ID) && !holds(obj, v1alpha1.Stalled), describe(obj))
	assert.Equal(t, v1alpha1.ReasonPlanWaiting, obj.Status.Summary)
	assert.Equal(t, history, p.history(t, "zpool "), "the pool changed before approval")
	assert.Equal(t, blank, fingerprints(t, fresh...), "a disk changed before approval")
	return plan
}

// reshape is propose, then the approval and the wait for the plan's end.
func (p pool) reshape(t *testing.T, spec string, fresh []disk, words ...string) *v1alpha1.Plan {
	t.Helper()
	plan := p.propose(t, spec, fresh, words...)
	p.approve(t, plan.ID)
	p.settled(t)
	return plan
}

func (p pool) awaitWarning(t *testing.T, words ...string) *v1alpha1.ZPool {
	t.Helper()
	return p.await(t, fmt.Sprintf("warning of %q", words), func(obj *v1alpha1.ZPool) bool {
		return slices.ContainsFunc(obj.Status.Warnings, func(warning string) bool { return hasAll(warning, words...) })
	})
}

// awaitMembers waits until the group has exactly these disks, and the pool is settled.
func (p pool) awaitMembers(t *testing.T, group string, disks ...disk) {
	t.Helper()
	want := slices.Sorted(slices.Values(mapped(disks, func(d disk) string { return d.Serial })))
	p.await(t, fmt.Sprintf("healthy with %q in group %s", want, group), func(obj *v1alpha1.ZPool) bool {
		return isSettled(obj) && slices.Equal(want, slices.Sorted(slices.Values(serialsByGroup(obj)[group])))
	})
}

// awaitSpares takes the states that zpool status shows, sorted.
func (p pool) awaitSpares(t *testing.T, states ...string) {
	t.Helper()
	server.await(t, strings.Join(states, "\n"), `zpool status %s | awk '$2 == "AVAIL" || $2 == "INUSE" { print $2 }' | sort`, p.name)
}

func (n node) number(t testing.TB, format string, args ...any) int64 {
	t.Helper()
	number, err := strconv.ParseInt(n.sh(t, format, args...), 10, 64)
	require.NoError(t, err)
	return number
}

func (p pool) rawSize(t *testing.T) int64 {
	t.Helper()
	return server.number(t, "zpool get -Hp -o value size %s", p.name)
}

// zfsSeries is the series of the server's module.
func zfsSeries(t *testing.T) zfs.Series {
	t.Helper()
	series := zfs.Version(server.sh(t, "cat /sys/module/zfs/version")).Series()
	require.NotZero(t, series)
	return series
}

// workload is a client that writes to the pool over NFS all along, and has left a sample there.
type workload struct {
	writer
	sum string
}

func (p pool) startWorkload(t *testing.T) workload {
	t.Helper()
	needClient(t)
	file := p.readyDataset(t, "load", openShare).mount(t).file()
	// The records get a file of their own, which a long test cannot make reach the sample.
	records := file
	records.path += "-records"
	return workload{sum: file.write(t), writer: records.startWriter(t)}
}

// check reads the sample back while the writer goes on.
func (w workload) check(t *testing.T) {
	t.Helper()
	w.advance(t)
	assert.Equal(t, w.sum, place{on: w.on, path: strings.TrimSuffix(w.path, "-records")}.read(t))
}

// finish also has ZFS verify every block, since the client's reads may come from the server's cache.
func (w workload) finish(t *testing.T, p pool) {
	t.Helper()
	w.check(t)
	w.writer.finish(t)
	status := server.sh(t, "zpool wait -t resilver,scrub %[1]s; zpool scrub -w %[1]s; zpool status %[1]s", p.name)
	assert.Contains(t, status, "with 0 errors")
	assert.Contains(t, status, "No known data errors")
}

func serialsByGroup(p *v1alpha1.ZPool) map[string][]string {
	serials := map[string][]string{}
	for _, v := range p.Status.Vdevs {
		for _, member := range v.Disks {
			serials[v.Group] = append(serials[v.Group], member.Serial)
		}
	}
	return serials
}
