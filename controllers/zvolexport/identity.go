package zvolexport

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/serve/iscsi"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

const (
	targetPrefix = "iqn.2026-12.io.zfs-operator:"
	// maxNamePart leaves room in a target's 223 bytes for the prefix and the GUID.
	maxNamePart = 128
)

// identity is what initiators recognise a disk by.
type identity struct {
	target, serial string
	lun            int
}

// chooseIdentity returns the one stored on the zvol. Failing that it takes the spec's, and derives the rest
// from the zvol's GUID: a clone then differs, and a crash before it is stored changes nothing.
func chooseIdentity(export *v1alpha1.ZVolExport, zvol *zfs.Dataset) (identity, error) {
	guid, _ := strconv.ParseUint(zvol.GUID, 10, 64)
	lun, _ := strconv.Atoi(zvol.Local[zfs.MarkLUN])
	base := identity{
		target: cmp.Or(zvol.Local[zfs.MarkTarget], fmt.Sprintf("%s%.*s-%016x", targetPrefix, maxNamePart, export.Name, guid)),
		serial: cmp.Or(zvol.Local[zfs.MarkSerial], uuid.NewSHA1(uuid.NameSpaceOID, []byte(zvol.GUID)).String()),
		lun:    lun,
	}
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

func (p *pass) storeIdentity(ctx context.Context, zvol *zfs.Dataset, target iscsi.Target) error {
	if zvol.Local[zfs.MarkTarget] != "" && zvol.Local[zfs.MarkSerial] != "" {
		return nil
	}
	_, err := p.Node.Mark(ctx, zvol, zfs.Properties{
		zfs.MarkTarget: target.Name, zfs.MarkSerial: target.Serial, zfs.MarkLUN: strconv.Itoa(target.LUN),
	})
	return err
}
