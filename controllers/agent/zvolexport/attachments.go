package zvolexport

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/csi/attach"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

func split(attachments []base.Attachment) (staying, leaving []base.Attachment) {
	for _, t := range attachments {
		if t.Detaching() {
			leaving = append(leaving, t)
		} else {
			staying = append(staying, t)
		}
	}
	return staying, leaving
}

// readAttachments trusts the cache only while it agrees with what is saved.
// A stale one could admit a node that has been reported cut off, or cut off one that has been admitted.
func (p *pass) readAttachments(ctx context.Context) (err error) {
	if p.attachments, err = p.Attachments(ctx, p.obj.Spec.Dataset, networks...); err != nil || p.matchesSaved() {
		return err
	}
	p.attachments, err = p.LiveAttachments(ctx, p.obj.Spec.Dataset, networks...)
	return err
}

func (p *pass) matchesSaved() bool {
	attached := p.attached()
	if p.saved == nil {
		return len(attached) == 0
	}
	unexplained := func(name string) bool { return !slices.Contains(attached, name) && !lists(p.obj.Spec.Initiators, name) }
	return !slices.ContainsFunc(p.saved.initiators, unexplained) &&
		!slices.ContainsFunc(attached, func(name string) bool { return !p.saved.admits(name) })
}

// attached returns the initiators to admit for attachments. An edit of the export never cuts off one that is admitted.
func (p *pass) attached() []string {
	var initiators []string
	staying, _ := split(p.attachments)
	for _, t := range staying {
		if name := p.protocol.initiator(t.ID()); p.refusal(t) == nil || p.saved.admits(name) {
			initiators = append(initiators, name)
		}
	}
	return initiators
}

// readers returns the initiators of the attachments whose pods get the device, and may not write.
// A filesystem is mounted read-only instead, which can still replay its journal.
func (p *pass) readers() (initiators []string) {
	for _, t := range p.attachments {
		if t.ReadOnly && t.Block && !t.Detaching() {
			initiators = append(initiators, p.protocol.initiator(t.ID()))
		}
	}
	return initiators
}

// dropUnlisted cuts off those whom the spec no longer lists, in a pass that could not serve the target. That needs no zvol.
func (p *pass) dropUnlisted(ctx context.Context) error {
	if p.access != nil || p.saved == nil || p.conflicting != "" || v1alpha1.IsPaused(p.obj) {
		return nil
	}
	unlisted := slices.DeleteFunc(slices.Clone(p.saved.initiators), func(name string) bool {
		return lists(p.obj.Spec.Initiators, name) ||
			slices.ContainsFunc(p.attachments, func(t base.Attachment) bool { return p.protocol.initiator(t.ID()) == name })
	})
	if len(unlisted) == 0 {
		return nil
	}
	return p.protocol.Drop(ctx, p.obj.Name, unlisted)
}

// refusal says why this export cannot take an attachment, if it cannot.
func (p *pass) refusal(t base.Attachment) error {
	switch {
	case t.Via != p.obj.Transport():
		return fmt.Errorf("the volume is to be attached by %s, and ZVolExport %s serves it by %s: make the two agree", t.Via, p.obj.Name, p.obj.Transport())
	case p.obj.Spec.Auth != nil && !p.forClaim():
		return fmt.Errorf("ZVolExport %s asks for credentials, which nodes do not have: remove its spec.auth to use the volume in pods", p.obj.Name)
	}
	return nil
}

// updateAttachments tells the attachments what came of a pass that ended with cause, and returns that with its own failures.
func (p *pass) updateAttachments(ctx context.Context, cause error) error {
	if len(p.attachments) == 0 || ctx.Err() != nil || apierrors.IsConflict(cause) || errors.Is(cause, zfs.ErrChanging) {
		return cause
	}
	switch {
	case p.access != nil:
		p.access.Static = !p.forClaim()
		errs := []error{cause}
		for _, t := range p.attachments {
			if refusal := p.refusal(t); refusal != nil && !t.Detaching() {
				errs = append(errs, p.SetAttachmentError(ctx, []base.Attachment{t}, refusal))
			} else {
				errs = append(errs, p.CompleteAttachment(ctx, t, *p.access))
			}
		}
		return errors.Join(errs...)
	case v1alpha1.IsPaused(p.obj) && p.hasRecord():
		return errors.Join(cause, p.SetAttachmentError(ctx, p.attachments, outcome.Paused("ZVolExport "+p.obj.Name+" is paused")))
	}
	staying, leaving := split(p.attachments)
	errs := []error{cause, detachUnserved(ctx, p.Agent, leaving, p.obj)}
	for _, t := range staying {
		errs = append(errs, p.SetAttachmentError(ctx, []base.Attachment{t}, p.whyNotAdmitted(t, cause)))
	}
	return errors.Join(errs...)
}

func (p *pass) whyNotAdmitted(t base.Attachment, cause error) error {
	switch {
	case p.refusal(t) != nil:
		return p.refusal(t)
	case p.obj.DeletionTimestamp != nil:
		return fmt.Errorf("ZVolExport %s is being deleted", p.obj.Name)
	case cause != nil:
		return fmt.Errorf("ZVolExport %s: %w", p.obj.Name, cause)
	}
	return fmt.Errorf("ZVolExport %s does not serve the volume: see its status", p.obj.Name)
}

func accessTo(zvol *zfs.Dataset, t target) *attach.Access {
	access := &attach.Access{ZFSName: zvol.Name, GUID: zvol.GUID, Volume: true, Servers: t.portals, Target: t.name, Serial: t.Serial}
	if t.lun != nil {
		access.LUN = int(*t.lun)
	}
	return access
}
