// Package zvolexport serves the zvols of the agent's node as iSCSI targets.
package zvolexport

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/serve/iscsi"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

const (
	// byDataset indexes the cached exports.
	byDataset = "dataset"
	// sessionRecheck is how often sessions are listed: the kernel sends no event for a login.
	sessionRecheck = 30 * time.Second
	devicePatience = 10 * time.Second
)

type reconciler struct {
	*agent.Agent
}

// Setup adds the reconciler to the agent's manager.
func Setup(ctx context.Context, mgr ctrl.Manager, a *agent.Agent) error {
	err := mgr.GetFieldIndexer().IndexField(ctx, &v1alpha1.ZVolExport{}, byDataset, func(o client.Object) []string {
		return []string{o.(*v1alpha1.ZVolExport).Spec.Dataset}
	})
	if err != nil {
		return err
	}
	exports := func(ctx context.Context, match func(*v1alpha1.ZVolExport) bool, options ...client.ListOption) []ctrl.Request {
		return agent.Requests(ctx, a, &v1alpha1.ZVolExportList{}, match, options...)
	}
	return ctrl.NewControllerManagedBy(mgr).
		Named("zvolexport").
		// An export that waits for its rival gets a pass too.
		Watches(&v1alpha1.ZVolExport{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, o client.Object) []ctrl.Request {
			return exports(ctx, nil, client.MatchingFields{byDataset: o.(*v1alpha1.ZVolExport).Spec.Dataset})
		})).
		Watches(&v1alpha1.Dataset{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, o client.Object) []ctrl.Request {
			return exports(ctx, nil, client.MatchingFields{byDataset: o.GetName()})
		})).
		Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, o client.Object) []ctrl.Request {
			return exports(ctx, func(e *v1alpha1.ZVolExport) bool { return e.Spec.Auth != nil && e.Spec.Auth.SecretName == o.GetName() })
		})).
		Watches(&v1alpha1.ZNode{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) []ctrl.Request {
			return exports(ctx, nil)
		}), builder.WithPredicates(agent.AddressesChanged)).
		WithOptions(agent.ControllerOptions()).
		Complete(reconciler{a})
}

func (r reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	obj, err := agent.Lookup[v1alpha1.ZVolExport](ctx, r.Client, req.Name)
	if obj == nil {
		return ctrl.Result{}, err
	}
	p := &pass{Pass: r.Begin(obj), obj: obj}
	p.Recheck = sessionRecheck
	if obj.DeletionTimestamp != nil {
		if !agent.IsHeld(obj) {
			return ctrl.Result{}, nil
		}
		return p.FinishDeletion(ctx, p.withdraw(ctx))
	}
	if p.dataset, err = agent.Lookup[v1alpha1.Dataset](ctx, r.Client, obj.Spec.Dataset); err != nil {
		return ctrl.Result{}, err
	}
	if p.dataset == nil {
		// The manager reports a missing Dataset.
		return ctrl.Result{}, p.withdrawIfDatasetDeleted(ctx)
	}
	return p.Finish(ctx, p.sync(ctx))
}

type pass struct {
	*agent.Pass
	obj     *v1alpha1.ZVolExport
	dataset *v1alpha1.Dataset
}

func (p *pass) withdraw(ctx context.Context) error {
	if v1alpha1.IsPaused(p.obj) {
		return outcome.Paused("the ZVolExport is being deleted")
	}
	return p.Node.ISCSI.Withdraw(ctx, p.obj.Name)
}

// withdrawIfDatasetDeleted asks the API server, because a Dataset that has merely left the watch changes nothing.
func (p *pass) withdrawIfDatasetDeleted(ctx context.Context) error {
	dataset, err := agent.Lookup[v1alpha1.Dataset](ctx, p.Live, p.obj.Spec.Dataset)
	if err != nil || dataset != nil || v1alpha1.IsPaused(p.obj) || !agent.IsHeld(p.obj) {
		return err
	}
	return p.withdraw(ctx)
}

func (p *pass) sync(ctx context.Context) error {
	zvol, err := p.zvol(ctx)
	if err != nil {
		return err
	}
	if err := p.Hold(ctx, p.obj); err != nil {
		return err
	}
	saved, err := p.Node.ISCSI.Saved(p.obj.Name)
	if err != nil {
		return err
	}
	if v1alpha1.IsPaused(p.obj) {
		if saved == nil {
			return outcome.Paused("the target is not set up")
		}
		return p.describe(*saved)
	}
	target, err := p.wanted(ctx, zvol)
	if err != nil {
		return err
	}
	var secretErr error
	if target.CHAP, secretErr = p.credentials(ctx); secretErr != nil {
		if saved == nil {
			return secretErr
		}
		// A bad Secret cuts nobody off and does not keep an initiator from being dropped, but admits no new one without CHAP.
		if target.CHAP = saved.CHAP; saved.CHAP == nil {
			target.Initiators = slices.DeleteFunc(slices.Clone(target.Initiators), func(name string) bool {
				return !slices.Contains(saved.Initiators, strings.ToLower(name))
			})
		}
	}
	if saved == nil {
		if err := p.claim(ctx, zvol); err != nil {
			return err
		}
	}
	if err := p.Node.WaitForDevice(ctx, zvol.Name, devicePatience); err != nil {
		return err
	}
	if err := p.Node.ISCSI.Serve(ctx, target); err != nil {
		return err
	}
	// Only now is the identity fixed, so that one which was refused can still be corrected.
	if err := p.storeIdentity(ctx, zvol, target); err != nil {
		return err
	}
	return cmp.Or(p.describe(target), secretErr)
}

// zvol goes by what is on disk, so that a Dataset with a bad edit or a pending deletion stays served.
func (p *pass) zvol(ctx context.Context) (*zfs.Dataset, error) {
	dataset := p.dataset
	if dataset.Spec.Volume == nil {
		return nil, outcome.Stall(v1alpha1.ReasonWrongType, fmt.Sprintf(
			"Dataset %s is a filesystem: share it with its spec.nfs, or export a Dataset that has spec.volume", dataset.Name))
	}
	notReady := outcome.Wait(v1alpha1.ReasonDatasetNotReady, fmt.Sprintf("Dataset %s has no device yet: see its status", dataset.Name))
	if dataset.Status.GUID == "" {
		return nil, notReady
	}
	d, err := p.Node.Catalog.Get(ctx, dataset.Status.ZFSName)
	if err != nil {
		return nil, err
	}
	if d == nil || d.GUID != dataset.Status.GUID || d.Owner() != zfs.DatasetOwner(dataset.Name) || d.Locked || d.Hidden {
		return nil, notReady
	}
	return d, nil
}

func (p *pass) wanted(ctx context.Context, zvol *zfs.Dataset) (iscsi.Target, error) {
	id, err := chooseIdentity(p.obj, zvol)
	if err != nil {
		return iscsi.Target{}, err
	}
	target := iscsi.Target{
		Owner: p.obj.Name, Name: id.target, Serial: id.serial, LUN: id.lun,
		Dataset: zvol.Name, Device: zfs.DevicePath(zvol.Name), Initiators: p.obj.Spec.Initiators, ReadOnly: p.obj.Spec.ReadOnly,
	}
	addresses, err := p.Addresses(ctx)
	for _, text := range addresses {
		address, err := netip.ParseAddr(text)
		if err != nil {
			return target, err
		}
		target.Addresses = append(target.Addresses, address)
	}
	return target, err
}

// claim decides whether this export may be the one that serves the zvol.
func (p *pass) claim(ctx context.Context, zvol *zfs.Dataset) error {
	if p.dataset.DeletionTimestamp != nil {
		return outcome.Wait(v1alpha1.ReasonDatasetNotReady, fmt.Sprintf("Dataset %s is being deleted", p.dataset.Name))
	}
	var rivals v1alpha1.ZVolExportList
	if err := p.Client.List(ctx, &rivals, client.MatchingFields{byDataset: p.dataset.Name}); err != nil {
		return err
	}
	for i := range rivals.Items {
		if rival := &rivals.Items[i]; agent.Precedes(rival, p.obj) {
			return outcome.Stall(v1alpha1.ReasonConflict, fmt.Sprintf(
				"ZVolExport %s already exports Dataset %s: add the initiators there, and delete this one", rival.Name, p.dataset.Name))
		}
	}
	return p.withdrawOrphan(ctx, zvol)
}

// withdrawOrphan removes the zvol's target if that is of an export whose finalizer was removed by hand.
func (p *pass) withdrawOrphan(ctx context.Context, zvol *zfs.Dataset) error {
	if zvol.Local[zfs.MarkTarget] == "" {
		return nil
	}
	targets, err := p.Node.ISCSI.List()
	for _, target := range targets {
		if target.Dataset != zvol.Name {
			continue
		}
		if owner, err := agent.Lookup[v1alpha1.ZVolExport](ctx, p.Live, target.Owner); err != nil || owner != nil {
			return err
		}
		return p.Node.ISCSI.Withdraw(ctx, target.Owner)
	}
	return err
}

func (p *pass) describe(target iscsi.Target) (err error) {
	status := &p.obj.Status
	status.Target, status.Serial, status.LUN, status.Portals = target.Name, target.Serial, new(int32(target.LUN)), target.Portals()
	status.ConnectedInitiators, err = p.Node.ISCSI.Connected(p.obj.Name)
	p.Usable = true
	return err
}
