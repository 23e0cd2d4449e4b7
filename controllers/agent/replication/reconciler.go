// Package replication sends the Datasets of the agent's node to their copies, and receives those of other nodes.
package replication

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/controllers/internal/watch"
	"github.com/zfs-operator/zfs-operator/internal/transfer"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// A pass runs no command and never waits for a transfer: it starts or cancels a run, and reports what that has found.
type reconciler struct {
	*base.Agent
	identity *transfer.Identity
	receiver *receiver
	work     *background
	jobs     map[string]*job
}

// Setup adds the reconciler to the agent's manager. The port is opened once the node has a Replication's target.
func Setup(mgr ctrl.Manager, a *base.Agent, id *transfer.Identity, port int) error {
	r := &reconciler{Agent: a, identity: id, work: newBackground(), jobs: map[string]*job{}}
	server, err := transfer.NewServer(id, a.NodeName, authorizer{a}, func(err error) *transfer.Failure { return (*transfer.Failure)(troubleOf(err)) })
	if err != nil {
		return err
	}
	r.receiver = &receiver{Agent: a, server: server, port: port, work: r.work, listeners: map[string]net.Listener{}}

	all := watch.Enqueue(watch.Matching(a.Client, &v1alpha1.ReplicationList{}, func(_, _ client.Object) bool { return true }))
	usingSecret := watch.Matching(a.Client, &v1alpha1.ReplicationList{}, func(obj *v1alpha1.Replication, secret *corev1.Secret) bool {
		return obj.Spec.Target.SSH != nil && obj.Spec.Target.SSH.SecretName == secret.Name
	})
	// With one pass at a time, the jobs and the listeners need no lock.
	c := base.Controller{Name: "replication", Reconciler: r, Serial: true}
	return errors.Join(mgr.Add(manager.RunnableFunc(r.work.untilShutdown)), a.Register(c, ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.Replication{}).
		Watches(&v1alpha1.Dataset{}, watch.Enqueue(selecting)).
		Watches(&v1alpha1.ZPool{}, all).
		Watches(&v1alpha1.ZNode{}, all, base.AddressesChanged).
		Watches(&corev1.Secret{}, watch.Enqueue(usingSecret))))
}

func selecting(_ context.Context, dataset client.Object) (requests []ctrl.Request) {
	for entry := range strings.SplitSeq(dataset.GetAnnotations()[v1alpha1.SelectedByAnnotation], ",") {
		if name, ok := zfs.Owner(entry).Replication(); ok {
			requests = append(requests, watch.Request(name)...)
		}
	}
	return requests
}

func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	obj, err := base.Lookup[v1alpha1.Replication](ctx, r.Client, req.Name)
	if err != nil {
		return ctrl.Result{}, err
	}
	if obj != nil && obj.DeletionTimestamp != nil {
		obj = nil
	}
	receiveErr := r.receiver.follow(ctx, req.Name, obj)
	recheck, err := r.send(ctx, req, obj)
	if err := errors.Join(receiveErr, err); err != nil {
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
	if run := j.begin(r.work.ctx, p, now); run != nil {
		log := ctrl.LoggerFrom(ctx)
		r.work.start(func() { r.execute(ctrl.LoggerInto(run.ctx, log), run) })
	}
	if copies, news := j.statusToWrite(p, now); news {
		if err := outcome.ApplyNodeStatus(ctx, r.Client, r.NodeName, obj, outcome.NodeStatus{Copies: copies}); err != nil {
			return 0, err
		}
		j.reported(copies, now)
	}
	return j.recheck(p, now), nil
}

func troubleOf(err error) *v1alpha1.Trouble {
	failure, ok := errors.AsType[*transfer.Failure](err)
	if !ok {
		return base.TroubleOf(err)
	}
	trouble := base.TroubleOf(errors.New(failure.Message))
	trouble.Reason, trouble.Stalled = failure.Reason, failure.Stalled
	return trouble
}

// background is what outlasts a pass. The agent's shutdown cancels it, and waits for it.
type background struct {
	ctx     context.Context
	cancel  context.CancelFunc
	mu      sync.Mutex
	running sync.WaitGroup
}

func newBackground() *background {
	ctx, cancel := context.WithCancel(ctrl.LoggerInto(context.Background(), ctrl.Log.WithName("replication")))
	return &background{ctx: ctx, cancel: cancel}
}

func (b *background) start(work func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ctx.Err() == nil {
		b.running.Go(work)
	}
}

func (b *background) untilShutdown(ctx context.Context) error {
	<-ctx.Done()
	b.mu.Lock()
	b.cancel()
	b.mu.Unlock()
	b.running.Wait()
	return nil
}
