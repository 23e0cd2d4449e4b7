package zvolexport

import (
	"context"
	"errors"
	"fmt"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/internal/csi/attach"
)

// reconcileUnexported answers the attachments of a Dataset that has no export to do so. The request names the Dataset.
func (r reconciler) reconcileUnexported(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	if exports, err := exportsOf(ctx, r.Agent, req.Name); err != nil || len(exports) > 0 {
		return ctrl.Result{}, err
	}
	attachments, err := r.Attachments(ctx, req.Name, networks...)
	if err != nil {
		return ctrl.Result{}, err
	}
	staying, leaving := split(attachments)
	return ctrl.Result{}, errors.Join(
		detachUnserved(ctx, r.Agent, leaving, nil),
		r.SetAttachmentError(ctx, staying, fmt.Errorf("no ZVolExport serves Dataset %s: apply one with the volume's protocol", req.Name)),
	)
}

// detachUnserved lets leaving attachments go when the zvol cannot be served, or need not be. The export may be nil.
func detachUnserved(ctx context.Context, a *base.Agent, leaving []base.Attachment, export *v1alpha1.ZVolExport) error {
	var errs []error
	for _, t := range leaving {
		if err := cutOff(ctx, a, t, export); err != nil {
			errs = append(errs, err, a.SetAttachmentError(ctx, []base.Attachment{t}, err))
		} else {
			errs = append(errs, a.CompleteAttachment(ctx, t, attach.Access{}))
		}
	}
	return errors.Join(errs...)
}

// cutOff drops an attachment from the export's target, and from every target whose export was removed by hand.
// It does not go by whom they list, because a Drop that was interrupted has saved, and not yet cut off.
func cutOff(ctx context.Context, a *base.Agent, t base.Attachment, export *v1alpha1.ZVolExport) error {
	server := protocolOf(a.Node, t.Via)
	initiators := []string{server.initiator(t.ID())}
	if export != nil && export.Transport() == t.Via {
		if err := server.Drop(ctx, export.Name, initiators); err != nil {
			return err
		}
	}
	targets, _ := server.list() // another export's damaged record is for that export to report
	for _, target := range targets {
		orphan, err := isOrphan(ctx, a.Client, target, t.Via)
		if orphan {
			err = server.Drop(ctx, target.Owner, initiators)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
