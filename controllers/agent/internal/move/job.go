package move

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/link"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/transfer"
)

const (
	// So many moves of a node are surveyed, and so many copied, at a time. A switch never waits for them.
	mostSurveys = 4
	mostCopies  = 3
	// Each backup that is being restored takes its chunks' memory.
	mostFetches = 1
	// progressEvery is how often the figures of a running transfer are written.
	progressEvery  = 5 * time.Second
	longestBackoff = 30 * time.Second
	// longestRedial is short, since a peer that is away refuses before anything is taken or sent, and may only be restarting.
	longestRedial = 3 * time.Second
)

// Mover is the agent's part in the moves of its Datasets.
type Mover struct {
	*base.Agent
	link                     *link.Link
	surveys, copies, fetches *semaphore.Weighted

	// mu guards the rest.
	mu           sync.Mutex
	jobs         map[string]*job
	lastSnapshot int64
}

// Setup returns the Mover, and adds the controller that puts away what moves leave in a pool.
func Setup(mgr ctrl.Manager, a *base.Agent, l *link.Link) (*Mover, error) {
	m := &Mover{
		Agent: a, link: l, jobs: map[string]*job{},
		surveys: semaphore.NewWeighted(mostSurveys), copies: semaphore.NewWeighted(mostCopies), fetches: semaphore.NewWeighted(mostFetches),
	}
	return m, setupSweep(mgr, a)
}

// job is what this process remembers of one move. Only its Dataset's pass uses it, and losing it costs one more round.
type job struct {
	progress transfer.Progress
	// shown is when the figures were last put into the status, and shownBytes how much had been sent then.
	shown      time.Time
	shownBytes int64
	// task is the latest, which may have ended.
	task *task
	// failures counts the tasks that have failed in a row, and interruptions the switches that have failed.
	failures, interruptions int
}

// task is one run in the background. Its results may be read once it has ended.
type task struct {
	// purpose tells a task that the present status asks for from an earlier one.
	purpose   string
	cancel    context.CancelFunc
	done      chan struct{}
	ended     time.Time
	cancelled bool
	survey    *survey
	err       error
}

func (t *task) running() bool {
	if t == nil {
		return false
	}
	select {
	case <-t.done:
		return false
	default:
		return true
	}
}

// job returns a Dataset's job, which goes on from the figures in its status if it is new.
func (m *Mover) job(obj *v1alpha1.Dataset) *job {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.jobs[obj.Name] == nil {
		j := &job{}
		if move := obj.Status.Move; move != nil {
			j.progress.Sent.Store(move.SentBytes)
			j.progress.Size.Store(move.Bytes)
		}
		m.jobs[obj.Name] = j
	}
	return m.jobs[obj.Name]
}

// Stop cancels a Dataset's task, and reports whether it has ended. One that has not asks for a pass when it does.
func (m *Mover) Stop(name string) (ended bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if j := m.jobs[name]; j != nil && j.task.running() {
		j.task.cancel()
		return false
	}
	delete(m.jobs, name)
	return true
}

// await returns the ended task of this purpose, or nil while one is at work. It begins one if there is none, and again if the
// last has failed, or is older than maxAge. A task that is being repeated has the results of the one before it.
func (j *job) await(ctx context.Context, p *base.Pass, r *run, purpose string, maxAge time.Duration, work func(context.Context, *task) error) *task {
	last := j.task
	if last.running() {
		if last.purpose != purpose {
			last.cancel()
		}
		p.RecheckIn(progressEvery)
		return nil
	}
	if last == nil || last.cancelled || last.purpose != purpose {
		j.failures, last = 0, nil
	} else {
		if last.err != nil {
			maxAge = last.backoff(j.failures)
		}
		if left := maxAge - time.Since(last.ended); left > 0 {
			p.RecheckIn(left)
			return last
		}
		if j.failures++; last.err == nil {
			j.failures = 0
		}
	}
	j.begin(ctx, r, purpose, work)
	p.RecheckIn(progressEvery)
	return last
}

// backoff is the pause after a failure that so many have come before.
func (t *task) backoff(earlier int) time.Duration {
	longest := longestBackoff
	if t.purpose != fetching && transfer.HasReason(t.err, v1alpha1.ReasonUnreachable) {
		longest = longestRedial
	}
	return min(250*time.Millisecond<<min(earlier, 8), longest)
}

func (j *job) begin(ctx context.Context, r *run, purpose string, work func(context.Context, *task) error) {
	log, wake := ctrl.LoggerFrom(ctx), base.Requeuer(ctx)
	ctx, cancel := context.WithCancel(ctrl.LoggerInto(r.link.Context, log))
	t := &task{purpose: purpose, cancel: cancel, done: make(chan struct{})}
	j.task = t
	r.link.Go(func() {
		defer wake()
		defer close(t.done)
		defer cancel()
		t.err = work(ctx, t)
		if t.cancelled = ctx.Err() != nil; t.err != nil && !t.cancelled {
			log.Info("a step of the move has failed", "step", purpose, "cause", t.err.Error())
		}
		t.ended = time.Now()
	})
}

// inTurn runs work once the node has room for it.
func inTurn(ctx context.Context, room *semaphore.Weighted, work func() error) error {
	if err := room.Acquire(ctx, 1); err != nil {
		return err
	}
	defer room.Release(1)
	return work()
}

// showProgress puts the figures into the status. While bytes flow it does so only now and then, since each write causes a pass.
func (j *job) showProgress(status *v1alpha1.MoveStatus) {
	sent, elapsed := j.progress.Sent.Load(), time.Since(j.shown)
	running := j.task.running()
	if running && elapsed < progressEvery {
		return
	}
	status.SentBytes, status.Bytes, status.BytesPerSecond = sent, max(j.progress.Size.Load(), sent), 0
	shown := status.Progress
	if status.Progress = (v1alpha1.Progress{}); running && !j.shown.IsZero() && sent > j.shownBytes {
		status.BytesPerSecond = int64(float64(sent-j.shownBytes) / elapsed.Seconds())
		left := time.Duration(float64(status.Bytes-sent) / float64(max(status.BytesPerSecond, 1)) * float64(time.Second))
		status.Progress = outcome.Work{Percent: 100 * float64(sent) / float64(status.Bytes), Left: left}.Progress(shown)
	}
	j.shown, j.shownBytes = time.Now(), sent
}
