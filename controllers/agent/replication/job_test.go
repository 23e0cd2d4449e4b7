package replication

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/transfer"
)

// rig is a job with one Dataset, "a", and an hourly schedule.
type rig struct {
	*testing.T
	job  *job
	plan *plan
}

func withRig(t *testing.T, name string, test func(r rig)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			p := &plan{obj: replicationTo("backup"), members: []member{{Dataset: selectedDataset("a", "tank")}}}
			require.NoError(t, p.parse())
			test(rig{t, newJob(p.obj, 24*time.Hour, func() {}), p})
		})
	})
}

func (r rig) pass() *run {
	r.job.update(r.plan, time.Now())
	return r.job.begin(r.Context(), r.plan, time.Now())
}

// next sleeps until a pass starts a run, and returns how long that took.
func (r rig) next() (*run, time.Duration) {
	for started := time.Now(); ; time.Sleep(r.job.recheck(r.plan, time.Now())) {
		if run := r.pass(); run != nil {
			return run, time.Since(started)
		}
	}
}

func (r rig) write() bool {
	copies, news := r.job.statusToWrite(r.plan, time.Now())
	if news {
		r.plan.obj.Status.Copies = copies
		r.job.reported(copies, time.Now())
	}
	return news
}

func conclude(run *run, syncedTo time.Time, err error) {
	run.Found("a", syncedTo)
	run.Done("a", err)
	run.end()
}

func TestWhenARunStarts(t *testing.T) {
	withRig(t, "at once, then on schedule or on request", func(r rig) {
		conclude(r.pass(), time.Now(), nil)
		run, waited := r.next()
		assert.Equal(r, time.Hour, waited)
		conclude(run, time.Now(), nil)

		r.plan.obj.Annotations = map[string]string{v1alpha1.RunAnnotation: "1"}
		run, waited = r.next()
		assert.Equal(r, time.Second, waited)
		assert.True(r, run.outdated(time.Now().Add(-time.Second)))
		conclude(run, time.Now(), nil)
		assert.Nil(r, r.pass())
	})
	withRig(t, "a time in the future does not block", func(r rig) {
		assert.True(r, r.pass().outdated(time.Now().AddDate(1, 0, 0)))
	})
	withRig(t, "retries wait a minute at most", func(r rig) {
		var waits []int
		for range 9 {
			run, waited := r.next()
			waits = append(waits, int(waited.Seconds()))
			conclude(run, time.Time{}, errors.New("away"))
		}
		assert.Equal(r, []int{0, 1, 2, 4, 8, 16, 32, 60, 60}, waits)
	})
}

func TestWhatCancelsARun(t *testing.T) {
	for name, change := range map[string]func(*plan){
		"an edit":       func(p *plan) { p.obj.Generation++ },
		"a pause":       func(p *plan) { p.members[0].obstacle = errors.New("paused") },
		"a deselection": func(p *plan) { p.members = nil },
	} {
		withRig(t, name, func(r rig) {
			run := r.pass()
			assert.Nil(r, r.pass())
			require.NoError(r, run.ctx.Err())
			change(r.plan)
			assert.Nil(r, r.pass())
			assert.Error(r, run.ctx.Err())
		})
	}
}

func TestWhenTheStatusIsWritten(t *testing.T) {
	withRig(t, "progress every ten seconds, the end at once, and nothing twice", func(r rig) {
		run := r.pass()
		assert.True(r, r.write())
		progress := &transfer.Progress{Started: time.Now()}
		progress.Size.Store(100)
		progress.Sent.Store(50)
		run.Sending("a", progress)
		assert.False(r, r.write())
		time.Sleep(progressEvery)
		require.True(r, r.write())
		assert.EqualValues(r, 50, *r.plan.obj.Status.Copies[0].Transfer.Percent)

		run.Sending("a", nil)
		run.Sent("a", time.Now())
		assert.True(r, r.write())
		conclude(run, time.Now(), nil)
		assert.False(r, r.write())

		r.plan.members = nil
		r.pass()
		assert.True(r, r.write())
		assert.Empty(r, r.plan.obj.Status.Copies)
	})
	withRig(t, "a restart keeps what was shown", func(r rig) {
		then := metav1.Now()
		r.plan.obj.Status.Copies = []v1alpha1.CopyStatus{{Dataset: "a", SyncedTo: &then, LastSuccess: &then, Due: new(metav1.NewTime(then.Add(time.Hour)))}}
		assert.NotNil(r, r.pass(), "the target is asked once")
		assert.False(r, r.write())
	})
}
