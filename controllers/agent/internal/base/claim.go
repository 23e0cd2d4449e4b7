package base

import (
	"cmp"
	"strings"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// ClaimMarks record whose volume a dataset is. They are nil for nil.
func ClaimMarks(claim *v1alpha1.Claim) zfs.Properties {
	if claim == nil {
		return nil
	}
	marks := zfs.Properties{
		zfs.MarkClaim: claim.Namespace + "/" + claim.Name, zfs.MarkVolume: claim.VolumeName, zfs.MarkProtocol: string(claim.Protocol),
	}
	if claim.ClaimUse != (v1alpha1.ClaimUse{}) {
		marks[zfs.MarkClaimUse] = strings.Join([]string{claim.FSType, claim.AccessMode, claim.StorageClass}, ",")
	}
	return marks
}

// ClaimOf reads what ClaimMarks wrote. It is nil for a dataset that was not made for a claim.
func ClaimOf(d *zfs.Dataset) *v1alpha1.FoundClaim {
	if d.Local[zfs.MarkVolume] == "" {
		return nil
	}
	claim := &v1alpha1.FoundClaim{
		VolumeName: d.Local[zfs.MarkVolume], Protocol: v1alpha1.Protocol(d.Local[zfs.MarkProtocol]), Bytes: cmp.Or(d.VolSize, d.RefQuota()),
	}
	claim.Namespace, claim.Name, _ = strings.Cut(d.Local[zfs.MarkClaim], "/")
	if use := strings.Split(d.Local[zfs.MarkClaimUse], ","); len(use) >= 3 {
		claim.ClaimUse = v1alpha1.ClaimUse{FSType: use[0], AccessMode: use[1], StorageClass: use[2]}
	}
	return claim
}
