// Package link connects the agent with those of other nodes, for the streams of Replications and moves.
package link

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/controllers/internal/watch"
	"github.com/zfs-operator/zfs-operator/internal/transfer"
)

// Link is this agent's end. It keeps the port open for as long as the node has something to receive.
type Link struct {
	*transfer.Server
	agent     *base.Agent
	identity  *transfer.Identity
	listeners map[string]net.Listener

	// Context ends when the agent shuts down.
	Context context.Context
	cancel  context.CancelFunc
	mu      sync.Mutex
	running sync.WaitGroup
}

// Setup adds the Link to the agent's manager.
func Setup(mgr ctrl.Manager, a *base.Agent, id *transfer.Identity, copies transfer.Authorizer, moves transfer.MoveAuthorizer) (*Link, error) {
	server, err := transfer.NewServer(id, a.NodeName, copies, func(err error) *transfer.Failure { return (*transfer.Failure)(TroubleOf(err)) })
	if err != nil {
		return nil, err
	}
	server.Moves = moves
	l := &Link{Server: server, agent: a, identity: id, listeners: map[string]net.Listener{}}
	l.Context, l.cancel = context.WithCancel(ctrl.LoggerInto(context.Background(), ctrl.Log.WithName("transfer")))
	listen := watch.Enqueue(func(context.Context, client.Object) []ctrl.Request { return watch.Request(a.NodeName) })
	return l, errors.Join(mgr.Add(manager.RunnableFunc(l.untilShutdown)), a.Register(base.Controller{Name: "link", Reconciler: l}, ctrl.NewControllerManagedBy(mgr).
		Watches(&v1alpha1.Replication{}, listen).
		Watches(&v1alpha1.ZPool{}, listen).
		Watches(&v1alpha1.ZNode{}, listen, base.AddressesChanged)))
}

// Go runs work that outlasts a pass. The agent's shutdown waits for it.
func (l *Link) Go(work func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.Context.Err() == nil {
		l.running.Go(work)
	}
}

func (l *Link) untilShutdown(ctx context.Context) error {
	<-ctx.Done()
	l.mu.Lock()
	l.cancel()
	l.mu.Unlock()
	l.running.Wait()
	return nil
}

// Reconcile opens and closes the port.
func (l *Link) Reconcile(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
	addresses, err := l.addresses(ctx)
	if err != nil {
		return ctrl.Result{}, err
	}
	for address, listener := range l.listeners {
		if !slices.Contains(addresses, address) {
			err = errors.Join(err, listener.Close())
			delete(l.listeners, address)
		}
	}
	for _, address := range addresses {
		if l.listeners[address] != nil {
			continue
		}
		listener, refusal := transfer.Listen(ctx, net.JoinHostPort(address, strconv.Itoa(int(l.agent.Replication.Port))))
		if refusal != nil {
			err = errors.Join(err, fmt.Errorf("cannot receive copies: %w", refusal))
			continue
		}
		l.listeners[address] = listener
		l.Go(func() { l.Serve(l.Context, listener) })
	}
	return ctrl.Result{}, err
}

// addresses returns none unless a Replication or a move targets a pool of this node.
func (l *Link) addresses(ctx context.Context) ([]string, error) {
	var replications v1alpha1.ReplicationList
	var pools v1alpha1.ZPoolList
	a := l.agent
	if err := errors.Join(a.Client.List(ctx, &replications, client.UnsafeDisableDeepCopy), a.Client.List(ctx, &pools, client.UnsafeDisableDeepCopy)); err != nil {
		return nil, err
	}
	targeted := slices.ContainsFunc(pools.Items, func(pool v1alpha1.ZPool) bool {
		return pool.Spec.NodeName == a.NodeName && (pool.Annotations[v1alpha1.ReceivingAnnotation] != "" ||
			slices.ContainsFunc(replications.Items, func(obj v1alpha1.Replication) bool { return obj.Spec.Target.Pool == pool.Name }))
	})
	if !targeted {
		return nil, nil
	}
	addresses, _, err := a.Addresses(ctx)
	if outcome.AsProblem(err) != nil {
		// The ZNode tells of it, and its next address causes a pass.
		return nil, nil
	}
	return addresses, err
}

// Peer returns the agent of a pool's node, and that node's ZNode. The host remembers it, to ask at boot what has failed over to it.
func (l *Link) Peer(ctx context.Context, pool *v1alpha1.ZPool) (*transfer.Peer, *v1alpha1.ZNode, error) {
	node, err := base.Lookup[v1alpha1.ZNode](ctx, l.agent.Live, pool.Spec.NodeName)
	if err != nil {
		return nil, nil, err
	} else if node == nil || node.Status.Replication.PublicKey == "" {
		return nil, nil, outcome.Wait(v1alpha1.ReasonUnreachable, fmt.Sprintf(
			"no agent has published a key in ZNode %s: see the status of ZPool %s", pool.Spec.NodeName, pool.Name))
	}
	peer := &transfer.Peer{
		Identity: l.identity, From: l.agent.NodeName,
		Node: node.Name, Addresses: slices.Clone(node.Status.Addresses), Endpoint: node.Status.Replication,
	}
	if node.Name != l.agent.NodeName {
		if err := transfer.KnownPeers(l.agent.Node.StateDir).Put(node.Name, *peer); err != nil {
			// A full host disk must not stop the copies.
			ctrl.LoggerFrom(ctx).Info("cannot remember the other agent", "node", node.Name, "cause", err.Error())
		}
	}
	return peer, node, nil
}

// TroubleOf is base.TroubleOf that also knows the errors of transfers.
func TroubleOf(err error) *v1alpha1.Trouble {
	failure, ok := errors.AsType[*transfer.Failure](err)
	if !ok {
		return base.TroubleOf(err)
	}
	trouble := base.TroubleOf(errors.New(failure.Message))
	trouble.Reason, trouble.Stalled = failure.Reason, failure.Stalled
	return trouble
}
