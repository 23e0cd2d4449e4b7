// Package replication sends the Datasets of the agent's node to their copies, and receives those of other nodes.
package replication

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/link"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/controllers/internal/watch"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// A pass runs no command and never waits for a transfer: it starts or cancels a run, and reports what that has found.
type reconciler struct {
	*base.Agent
	link *link.Link
	jobs map[string]*job
}

// Setup adds the reconciler to the agent's manager.
func Setup(mgr ctrl.Manager, a *base.Agent, l *link.Link) error {
	r := &reconciler{Agent: a, link: l, jobs: map[string]*job{}}
	all := watch.Enqueue(watch.Matching(a.Client, &v1alpha1.ReplicationList{}, func(_, _ client.Object) bool { return true }))
	usingSecret := watch.Matching(a.Client, &v1alpha1.ReplicationList{}, func(obj *v1alpha1.Replication, secret *corev1.Secret) bool {
		return obj.Spec.Target.SecretName() == secret.Name
	})
	// With one pass at a time, the jobs need no lock.
	c := base.Controller{Name: "replication", Reconciler: r, Serial: true}
	return a.Register(c, ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.Replication{}).
		Watches(&v1alpha1.Dataset{}, watch.Enqueue(selecting)).
		Watches(&v1alpha1.Dataset{}, all, watch.Updates(func(was, now *v1alpha1.Dataset) bool { return isResting(was) || isResting(now) })).
		Watches(&v1alpha1.ZTask{}, watch.Enqueue(resolving)).
		Watches(&v1alpha1.ZPool{}, all).
		Watches(&corev1.Secret{}, watch.Enqueue(usingSecret)))
}

func selecting(_ context.Context, dataset client.Object) (requests []ctrl.Request) {
	for entry := range strings.SplitSeq(dataset.GetAnnotations()[v1alpha1.SelectedByAnnotation], ",") {
		if name, ok := zfs.Owner(entry).Replication(); ok {
			requests = append(requests, watch.Request(name)...)
		}
	}
	return requests
}

func resolving(_ context.Context, obj client.Object) []ctrl.Request {
	if task := obj.(*v1alpha1.ZTask); task.Spec.Replication != "" && task.Finished() {
		return watch.Request(task.Spec.Replication)
	}
	return nil
}

func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	obj, err := base.Lookup[v1alpha1.Replication](ctx, r.Client, req.Name)
	if err != nil {
		return ctrl.Result{}, err
	}
	if obj != nil && obj.DeletionTimestamp != nil {
		obj = nil
	}
	if _, err := targetPool(ctx, r.Client, r.NodeName, req.Name, obj); outcome.AsProblem(err) != nil {
		r.link.Interrupt(req.Name, err)
	}
	recheck, err := r.send(ctx, req, obj)
	if err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: recheck}, nil
}

func (r *reconciler) send(ctx context.Context, req ctrl.Request, obj *v1alpha1.Replication) (recheck time.Duration, err error) {
	j := r.jobs[req.Name]
	if j != nil && (obj == nil || obj.UID != j.uid) {
		if j.stop() {
			// The run asks for a pass when it has ended.
			return 0, nil
		}
		delete(r.jobs, req.Name)
		j = nil
	}
	if obj == nil {
		return 0, nil
	}
	p, err := r.plan(ctx, obj)
	if err != nil {
		return 0, err
	}
	if j == nil {
		j = newJob(obj, r.Resync, base.Requeuer(ctx))
		r.jobs[req.Name] = j
	}
	now := time.Now()
	j.update(p, now)
	if run := j.begin(r.link.Context, p, now); run != nil {
		log := ctrl.LoggerFrom(ctx)
		r.link.Go(func() { r.execute(ctrl.LoggerInto(run.ctx, log), run) })
	}
	if v := j.beginVerification(r.link.Context, p, now); v != nil {
		r.link.Go(func() { r.verify(v) })
	}
	if copies, news := j.statusToWrite(p, now); news {
		if err := outcome.ApplyNodeStatus(ctx, r.Client, r.NodeName, obj, outcome.NodeStatus{Copies: copies}); err != nil {
			return 0, err
		}
		j.reported(copies, now)
	}
	return j.recheck(p, now), nil
}
