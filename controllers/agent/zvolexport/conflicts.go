package zvolexport

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

func exportsOf(ctx context.Context, a *base.Agent, dataset string) ([]v1alpha1.ZVolExport, error) {
	var exports v1alpha1.ZVolExportList
	err := a.Client.List(ctx, &exports, client.MatchingFields{byDataset: dataset})
	return exports.Items, err
}

// findConflict returns the name of the export that has the Dataset instead of this one, or "": one that serves it, or an older one.
func (p *pass) findConflict(ctx context.Context) (string, error) {
	if p.hasRecord() {
		return "", nil
	}
	exports, err := exportsOf(ctx, p.Agent, p.obj.Spec.Dataset)
	for i := range exports {
		other := &exports[i]
		if other.Name == p.obj.Name {
			continue
		}
		if saved, err := protocolOf(p.Node, other.Transport()).saved(other.Name); saved != nil || err != nil || base.Precedes(other, p.obj) {
			return other.Name, nil
		}
	}
	return "", err
}

func (p *pass) checkConflict() error {
	if p.conflicting == "" {
		return nil
	}
	return outcome.Stall(v1alpha1.ReasonConflict, fmt.Sprintf(
		"ZVolExport %s already exports Dataset %s: add the initiators there, and delete this one", p.conflicting, p.dataset.Name))
}

// checkMayServe decides whether this export may be the one that serves the zvol.
func (p *pass) checkMayServe(ctx context.Context, zvol *zfs.Dataset) error {
	if p.dataset.DeletionTimestamp != nil {
		return outcome.Wait(v1alpha1.ReasonDatasetNotReady, fmt.Sprintf("Dataset %s is being deleted", p.dataset.Name))
	}
	if err := p.checkConflict(); err != nil {
		return err
	}
	if zvol.Local[zfs.MarkTarget] != "" {
		if err := p.withdrawOrphan(ctx, zvol, v1alpha1.ISCSI); err != nil {
			return err
		}
	}
	if zvol.Local[zfs.MarkNQN] != "" {
		return p.withdrawOrphan(ctx, zvol, v1alpha1.NVMeTCP)
	}
	return nil
}

// withdrawOrphan removes the zvol's target if that is of an export whose finalizer was removed by hand.
func (p *pass) withdrawOrphan(ctx context.Context, zvol *zfs.Dataset, via v1alpha1.Protocol) error {
	server := protocolOf(p.Node, via)
	targets, err := server.list()
	for _, target := range targets {
		if target.Dataset != zvol.Name {
			continue
		}
		if orphan, err := isOrphan(ctx, p.Live, target, via); !orphan {
			return err
		}
		return server.Withdraw(ctx, target.Owner)
	}
	return err
}

func isOrphan(ctx context.Context, reader client.Reader, t target, via v1alpha1.Protocol) (bool, error) {
	owner, err := base.Lookup[v1alpha1.ZVolExport](ctx, reader, t.Owner)
	return err == nil && (owner == nil || owner.Transport() != via), err
}
