package base

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/host/keylock"
	"github.com/zfs-operator/zfs-operator/internal/node/pool"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// raceDelay is the pause before starting over after a race with another writer.
const raceDelay = 200 * time.Millisecond

// Pass is one look at one object. Its steps change the status in memory, and Finish writes it.
type Pass struct {
	*Agent
	// Pool is the owner of the pool that the object is in, for the kinds that have one.
	Pool *pool.Pool
	// Usable is set once the thing is seen to work, so that a later problem leaves it Ready.
	Usable bool
	// Recheck, if set, asks for another pass even if all is well.
	Recheck time.Duration
	// Result is what a task has done, once it has succeeded.
	Result string

	object, before v1alpha1.Object
}

// Begin starts a pass over an object.
func (a *Agent) Begin(obj v1alpha1.Object) *Pass {
	return &Pass{Agent: a, object: obj, before: obj.DeepCopyObject().(v1alpha1.Object)}
}

// RecheckIn asks for another pass after d at the latest.
func (p *Pass) RecheckIn(d time.Duration) {
	if d > 0 && (p.Recheck == 0 || d < p.Recheck) {
		p.Recheck = d
	}
}

// Finish sets Ready and Stalled from how the pass ended, and writes the status if it changed.
func (p *Pass) Finish(ctx context.Context, err error) (ctrl.Result, error) {
	// A lock that was refused queues the next pass itself.
	if ctx.Err() != nil || errors.Is(err, keylock.ErrBusy) {
		return ctrl.Result{}, nil
	}
	if apierrors.IsConflict(err) || errors.Is(err, zfs.ErrChanging) {
		return ctrl.Result{RequeueAfter: raceDelay}, nil
	}
	problem := Classify(err)
	p.setConditions(problem, err)
	if writeErr := p.writeStatus(ctx); apierrors.IsConflict(writeErr) {
		return ctrl.Result{RequeueAfter: raceDelay}, nil
	} else if writeErr != nil {
		return ctrl.Result{}, errors.Join(err, writeErr)
	}
	if problem != nil {
		p.RecheckIn(cmp.Or(problem.Recheck, p.Resync))
		return ctrl.Result{RequeueAfter: p.Recheck}, nil
	}
	if err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: p.Recheck}, nil
}

// FinishDeletion releases the object if err is nil, and otherwise reports why it must stay.
func (p *Pass) FinishDeletion(ctx context.Context, err error) (ctrl.Result, error) {
	if err == nil {
		if err = p.RemoveFinalizer(ctx, p.object); err == nil {
			return ctrl.Result{}, nil
		}
	}
	return p.Finish(ctx, err)
}

func (p *Pass) setConditions(problem *outcome.Problem, err error) {
	ready := metav1.ConditionFalse
	switch {
	case problem != nil:
	case err != nil:
		// A failed read says nothing about the thing itself.
		ready, problem = metav1.ConditionUnknown, outcome.Wait(v1alpha1.ReasonFailed, err.Error())
	case p.Result != "":
		ready, problem = metav1.ConditionTrue, &outcome.Problem{Reason: v1alpha1.ReasonSucceeded, Message: p.Result}
	default:
		ready, problem = metav1.ConditionTrue, &outcome.Problem{Reason: v1alpha1.ReasonAvailable}
	}
	if p.Usable {
		ready = metav1.ConditionTrue
	}
	outcome.SetProblem(p.object, ready, problem)
}

func (p *Pass) writeStatus(ctx context.Context) error {
	// Only the status counts, and AddFinalizer may have changed the metadata.
	p.before.SetFinalizers(p.object.GetFinalizers())
	p.before.SetResourceVersion(p.object.GetResourceVersion())
	if equality.Semantic.DeepEqual(p.before, p.object) {
		return nil
	}
	if err := p.Client.Status().Update(ctx, p.object); err != nil {
		return client.IgnoreNotFound(err)
	}
	p.recordEvents()
	return nil
}

// recordEvents records an Event for each change of Ready or Healthy. Stalled always comes with one of Ready.
func (p *Pass) recordEvents() {
	for _, condition := range []string{v1alpha1.Ready, v1alpha1.Healthy} {
		now, was := outcome.Get(p.object, condition), outcome.Get(p.before, condition)
		if now == nil || (was != nil && was.Status == now.Status && was.Reason == now.Reason && was.Message == now.Message) {
			continue
		}
		kind := corev1.EventTypeNormal
		if now.Status != metav1.ConditionTrue || (condition == v1alpha1.Ready && outcome.Get(p.object, v1alpha1.Stalled) != nil) {
			kind = corev1.EventTypeWarning
		}
		p.events.Eventf(p.object, nil, kind, now.Reason, condition, "%s", cmp.Or(now.Message, condition+" is "+string(now.Status)))
	}
}

// Warn records an Event about something that the pass has dealt with, and that no condition keeps.
func (p *Pass) Warn(reason v1alpha1.Reason, message string) {
	p.events.Eventf(p.object, nil, corev1.EventTypeWarning, string(reason), "Reconcile", "%s", outcome.Brief(message))
}

// TrackScan updates the progress of an active scan, and asks for a pass to refresh it: ZFS posts no event on the way.
func (p *Pass) TrackScan(scan *zfs.Scan, shown *v1alpha1.Progress) {
	work := outcome.Work{Percent: scan.Percent}
	if scan.State == zfs.ScanRunning {
		work.Left, work.Started = scan.Left, scan.Started
		p.RecheckIn(work.Recheck())
	}
	*shown = work.Progress(*shown)
}
