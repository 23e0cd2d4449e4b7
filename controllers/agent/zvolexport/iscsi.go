package zvolexport

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/csi/attach"
	"github.com/zfs-operator/zfs-operator/internal/serve/iscsi"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

type iscsiProtocol struct{ server[iscsi.Target] }

func (iscsiProtocol) initiator(id string) string { return attach.InitiatorName(id) }

func fromISCSI(t iscsi.Target) target {
	return target{name: t.Name, lun: new(int32(t.LUN)), portals: t.Portals(), initiators: t.Initiators}
}

func (s iscsiProtocol) plan(ctx context.Context, p *pass, want wanted) (plan, error) {
	id, err := iscsiIdentity(p.obj, want.zvol)
	if err != nil {
		return plan{}, err
	}
	chap, secretErr := p.chap(ctx, want.auth)
	if secretErr != nil {
		saved, err := s.Saved(p.obj.Name)
		if saved == nil {
			return plan{}, cmp.Or(err, secretErr)
		}
		if chap = saved.CHAP; chap == nil {
			want.initiators = alreadyAdmitted(want.initiators, saved.Initiators)
		}
	}
	t := iscsi.Target{
		Owner: p.obj.Name, Name: id.target, Serial: id.serial, LUN: id.lun, Dataset: want.zvol.Name, Device: zfs.DevicePath(want.zvol.Name),
		Addresses: want.addresses, Initiators: want.initiators, Readers: p.readers(), CHAP: chap, ReadOnly: want.readOnly,
	}
	return plan{
		target: s.target(t), secretErr: secretErr,
		marks: zfs.Properties{zfs.MarkTarget: t.Name, zfs.MarkSerial: t.Serial, zfs.MarkLUN: strconv.Itoa(t.LUN)},
		serve: func(ctx context.Context) error { return s.Serve(ctx, t) },
	}, nil
}

func iscsiIdentity(export *v1alpha1.ZVolExport, zvol *zfs.Dataset) (identity, error) {
	base := baseIdentity("iqn", export, zvol, zfs.MarkTarget, zfs.MarkSerial)
	base.lun, _ = strconv.Atoi(zvol.Local[zfs.MarkLUN])
	wanted := base
	if spec := export.Spec.Identity; spec != nil {
		wanted.target = cmp.Or(strings.ToLower(spec.Target), base.target)
		wanted.serial = cmp.Or(spec.Serial, base.serial)
		if spec.LUN != nil {
			wanted.lun = int(*spec.LUN)
		}
	}
	if zvol.Local[zfs.MarkTarget] != "" && wanted != base {
		return base, outcome.Stall(v1alpha1.ReasonIdentityMismatch, fmt.Sprintf(
			"%s has been exported as %s, serial %s, LUN %d, which initiators may rely on: apply this export anew without spec.identity, or drop the old one with zfs inherit on %s, %s and %s",
			zvol.Name, base.target, base.serial, base.lun, zfs.MarkTarget, zfs.MarkSerial, zfs.MarkLUN))
	}
	return wanted, nil
}

// chap returns nil if auth is.
func (p *pass) chap(ctx context.Context, auth *v1alpha1.ExportAuth) (*iscsi.CHAP, error) {
	if auth == nil {
		return nil, nil
	}
	secret, err := p.Secret(ctx, auth.SecretName, "the keys username and password")
	if err != nil {
		return nil, err
	}
	chap := &iscsi.CHAP{
		User: string(secret.Data["username"]), Password: string(secret.Data["password"]),
		MutualUser: string(secret.Data["mutualUsername"]), MutualPassword: string(secret.Data["mutualPassword"]),
	}
	if err := chap.Validate(); err != nil {
		return nil, outcome.Stall(v1alpha1.ReasonBadSecret, fmt.Sprintf(
			"Secret %s (keys username and password, and optionally mutualUsername and mutualPassword): %v", auth.SecretName, err))
	}
	return chap, nil
}
