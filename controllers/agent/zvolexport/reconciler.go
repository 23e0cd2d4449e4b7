// Package zvolexport serves the zvols of the agent's node by iSCSI and NVMe/TCP, and admits the nodes that they are attached to.
package zvolexport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/csi/attach"
	"github.com/zfs-operator/zfs-operator/internal/host"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

const (
	// sessionRecheck is how often sessions are listed: the kernel sends no event for a login.
	sessionRecheck = 30 * time.Second
	devicePatience = 10 * time.Second
	// maxConnected is the most that a status holds.
	maxConnected = 64
)

type reconciler struct {
	*base.Agent
}

func (r reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	obj, err := base.Lookup[v1alpha1.ZVolExport](ctx, r.Client, req.Name)
	if obj == nil {
		return ctrl.Result{}, err
	}
	p := &pass{Pass: r.Begin(obj), obj: obj, protocol: protocolOf(r.Node, obj.Transport())}
	p.Recheck = sessionRecheck
	if err := p.observe(ctx); err != nil {
		return ctrl.Result{}, err
	}
	switch {
	case obj.DeletionTimestamp != nil && !base.HasFinalizer(obj):
		return ctrl.Result{}, p.updateAttachments(ctx, nil)
	case obj.DeletionTimestamp != nil:
		return p.FinishDeletion(ctx, p.updateAttachments(ctx, p.finalize(ctx)))
	case p.dataset == nil:
		// The manager reports a missing Dataset.
		return ctrl.Result{}, p.updateAttachments(ctx, errors.Join(p.dropUnlisted(ctx), p.withdrawIfDatasetDeleted(ctx)))
	}
	err = p.sync(ctx)
	return p.Finish(ctx, p.updateAttachments(ctx, outcome.First(ctx, p.dropUnlisted(ctx), err)))
}

type pass struct {
	*base.Pass
	obj      *v1alpha1.ZVolExport
	protocol protocol
	dataset  *v1alpha1.Dataset
	// saved is the target as the pass found it, and savedErr why that could not be read.
	saved    *target
	savedErr error
	// conflicting is the export that has the Dataset instead. It alone answers the attachments.
	conflicting string
	attachments []base.Attachment
	// access is set once the target is in force and saved, with just these attachments.
	access *attach.Access
}

func (p *pass) observe(ctx context.Context) (err error) {
	if p.dataset, err = base.Lookup[v1alpha1.Dataset](ctx, p.Client, p.obj.Spec.Dataset); err != nil {
		return err
	}
	p.saved, p.savedErr = p.protocol.saved(p.obj.Name)
	if p.conflicting, err = p.findConflict(ctx); err != nil || p.conflicting != "" {
		return err
	}
	return p.readAttachments(ctx)
}

func (p *pass) hasRecord() bool { return p.saved != nil || p.savedErr != nil }
func (p *pass) forClaim() bool  { return p.dataset != nil && p.dataset.Spec.Claim != nil }

func (p *pass) finalize(ctx context.Context) error {
	if v1alpha1.IsPaused(p.obj) {
		return outcome.Paused("the ZVolExport is being deleted")
	}
	if staying, _ := split(p.attachments); len(staying) > 0 {
		terminating, err := p.CRDTerminating(ctx, "zvolexports")
		if !terminating {
			p.Usable = p.saved != nil && outcome.IsReady(p.obj)
			if err == nil && p.dataset != nil {
				// A pod cannot end while its target is away, as after a reboot.
				err = p.sync(ctx)
			}
			return cmp.Or[error](err, outcome.Wait(v1alpha1.ReasonBusy, fmt.Sprintf(
				"the volume is attached to node %s: the target goes once no pod uses it", staying[0].NodeName())))
		}
	}
	return p.protocol.Withdraw(ctx, p.obj.Name)
}

// withdrawIfDatasetDeleted asks the API server, because a Dataset that has merely left the watch changes nothing.
func (p *pass) withdrawIfDatasetDeleted(ctx context.Context) error {
	dataset, err := base.Lookup[v1alpha1.Dataset](ctx, p.Live, p.obj.Spec.Dataset)
	if err != nil || dataset != nil || v1alpha1.IsPaused(p.obj) || !base.HasFinalizer(p.obj) {
		return err
	}
	return p.protocol.Withdraw(ctx, p.obj.Name)
}

func (p *pass) sync(ctx context.Context) error {
	if p.dataset.Status.Move.IsSwitching() || p.dataset.IsArriving() {
		p.obj.Status = v1alpha1.ZVolExportStatus{CommonStatus: p.obj.Status.CommonStatus}
		return cmp.Or(p.protocol.Withdraw(ctx, p.obj.Name), error(outcome.Wait(v1alpha1.ReasonMoving, "Dataset "+p.dataset.Name+" is moving: see its status")))
	}
	zvol, err := p.zvol(ctx)
	paused := v1alpha1.IsPaused(p.obj)
	if p.forClaim() && len(p.attached()) == 0 && (!paused || !p.hasRecord()) {
		return p.withdrawIdle(ctx, err)
	}
	if err != nil {
		return err
	}
	if err := cmp.Or(p.AddFinalizer(ctx, p.obj), host.IgnoreDamaged(p.savedErr)); err != nil {
		return err
	}
	if p.savedErr != nil && !paused {
		p.Warn(v1alpha1.ReasonRecordRebuilt, p.savedErr.Error()+"; it is written again from this object")
	}
	switch {
	case !paused:
		return p.serve(ctx, zvol)
	case p.saved == nil:
		return outcome.Paused("the target is not set up")
	}
	return p.describe(ctx, zvol, *p.saved)
}

// withdrawIdle leaves a claim's volume without a target, which would keep its own node from mounting it.
func (p *pass) withdrawIdle(ctx context.Context, zvolErr error) error {
	if errors.Is(zvolErr, zfs.ErrSuspended) {
		return zvolErr // closing the zvol would hang
	}
	if p.hasRecord() || len(p.attachments) > 0 && !v1alpha1.IsPaused(p.obj) {
		if err := p.protocol.Withdraw(ctx, p.obj.Name); err != nil {
			return err
		}
	}
	p.obj.Status = v1alpha1.ZVolExportStatus{CommonStatus: p.obj.Status.CommonStatus}
	if len(p.attachments) == 0 {
		p.Recheck = 0
	}
	return cmp.Or(zvolErr, p.checkConflict())
}

func (p *pass) serve(ctx context.Context, zvol *zfs.Dataset) error {
	want, err := p.wanted(ctx, zvol)
	if err != nil {
		return err
	}
	plan, err := p.protocol.plan(ctx, p, want)
	if err != nil {
		return err
	}
	if p.saved == nil {
		if err := p.checkMayServe(ctx, zvol); err != nil {
			return err
		}
	}
	if err := p.Node.WaitForDevice(ctx, zvol.Name, devicePatience); err != nil {
		return err
	}
	unlock, err := p.Pool.LockServed(ctx, zvol.Name)
	if err != nil {
		return err
	}
	defer unlock()
	var syncErr error
	if !want.readOnly {
		// A failure must not keep a node admitted that is to be cut off.
		syncErr = p.Pool.WriteThrough(ctx, zvol)
	}
	if err := plan.serve(ctx); err != nil {
		p.Usable = p.saved != nil && errors.Is(err, host.ErrNoSpace)
		return cmp.Or(checkWritable(want), err)
	}
	// Only now is the identity fixed, so that one which was refused can still be corrected.
	// It follows from the zvol's GUID and the saved target, so a pool that is too full for it withholds nothing.
	_, identityErr := p.Pool.EnsureProperties(ctx, zvol, plan.marks)
	p.access = accessTo(zvol, plan.target)
	return outcome.First(ctx, p.describe(ctx, zvol, plan.target), plan.secretErr, checkWritable(want), syncErr, identityErr)
}

// checkWritable refuses a zvol that would fail the writes that the export allows.
func checkWritable(want wanted) error {
	if readOnly := want.zvol.Setting("readonly"); readOnly.Value == "on" && !want.readOnly {
		return outcome.Stall(v1alpha1.ReasonCannotServe, fmt.Sprintf(
			"the zvol %s is read-only, with %s: export it read-only too, or turn its readonly property off", want.zvol.Name, readOnly)).After(base.HostRecheck)
	}
	return nil
}

// zvol goes by what is on disk, so that a Dataset with a bad edit or a pending deletion stays served.
func (p *pass) zvol(ctx context.Context) (*zfs.Dataset, error) {
	dataset := p.dataset
	if dataset.Spec.Volume == nil {
		return nil, outcome.Stall(v1alpha1.ReasonWrongType, fmt.Sprintf(
			"Dataset %s is a filesystem: share it with its spec.nfs, or export a Dataset that has spec.volume", dataset.Name))
	}
	d, err := p.DatasetOf(ctx, dataset)
	if d == nil {
		return nil, cmp.Or[error](err, outcome.Wait(v1alpha1.ReasonDatasetNotReady, fmt.Sprintf("Dataset %s has no device yet: see its status", dataset.Name)))
	}
	p.Pool = p.Node.Pools.Of(d.Name)
	if d.Local[zfs.MarkMovedTo] != "" {
		return nil, zfs.ErrChanging
	}
	if d.Hidden {
		return nil, outcome.Wait(v1alpha1.ReasonDatasetNotReady, fmt.Sprintf(
			"Dataset %s has no device, with %s: name volmode in its spec.properties", dataset.Name, d.Setting("volmode")))
	}
	if d.Locked {
		return nil, outcome.Wait(v1alpha1.ReasonDatasetNotReady, fmt.Sprintf("the key of Dataset %s is not loaded: see its status", dataset.Name))
	}
	return d, nil
}

func (p *pass) wanted(ctx context.Context, zvol *zfs.Dataset) (wanted, error) {
	want := wanted{zvol: zvol, initiators: p.attached()}
	if spec := p.obj.Spec; !p.forClaim() {
		want.initiators, want.auth, want.readOnly = append(want.initiators, spec.Initiators...), spec.Auth, spec.ReadOnly
	}
	addresses, confining, err := p.Addresses(ctx)
	want.confined = confining
	for _, text := range addresses {
		address, err := netip.ParseAddr(text)
		if err != nil {
			return want, err
		}
		want.addresses = append(want.addresses, address)
	}
	return want, err
}

func (p *pass) describe(ctx context.Context, zvol *zfs.Dataset, t target) error {
	connected, err := t.connected(ctx)
	status := &p.obj.Status
	status.Target, status.Serial, status.LUN, status.Portals = t.name, t.Serial, t.lun, t.portals
	status.ConnectedInitiators = connected[:min(len(connected), maxConnected)]
	p.Usable = true
	if t.lun == nil {
		return err
	}
	status.WWN, status.PhysicalSectorSize, status.DiscoveryMessage = t.wwn, zvol.BlockSize, ""
	if refusal := t.checkDiscovery(ctx); refusal != nil {
		status.DiscoveryMessage = refusal.Error()
	}
	return err
}
