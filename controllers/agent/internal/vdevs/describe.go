package vdevs

import (
	"cmp"
	"path"
	"slices"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/disks"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// Percent is a share, rounded down.
func Percent(part, whole int64) int32 {
	if whole == 0 {
		return 0
	}
	return int32(100 * float64(part) / float64(whole))
}

// Describe gives a pool's vdevs as a status has them. It takes from the earlier status what can no longer be read from a disk that is gone.
func Describe(tops []*zfs.Vdev, inv disks.Inventory, earlier []v1alpha1.VdevStatus) []v1alpha1.VdevStatus {
	known := membersByGUID(earlier)
	var vdevs []v1alpha1.VdevStatus
	for _, top := range tops {
		vdev := v1alpha1.VdevStatus{
			Name: path.Base(top.Name), GUID: top.GUID, Role: top.Role, Type: top.Type(), State: top.State,
			Percent: Percent(top.Allocated, top.Size), Errors: errorCounts(top),
		}
		if top.Size > 0 {
			vdev.Size = outcome.Usage("", top.Size)
		}
		for _, leaf := range top.Leaves() {
			member := known[leaf.GUID]
			if disk, _ := inv.FindByPath(leaf.Name); disk != nil && leaf.Present() {
				member.ID, member.Serial, member.Bay = disk.ID, disk.Serial, disk.Bay
			}
			member.ID = cmp.Or(member.ID, path.Base(leaf.Name))
			member.GUID, member.State, member.Message, member.Errors = leaf.GUID, leaf.State, leaf.Note, errorCounts(leaf)
			vdev.Disks = append(vdev.Disks, member)
		}
		vdevs = append(vdevs, vdev)
	}
	return vdevs
}

func errorCounts(v *zfs.Vdev) v1alpha1.ErrorCounts {
	return v1alpha1.ErrorCounts{Read: v.ReadErrors, Write: v.WriteErrors, Checksum: v.ChecksumErrors}
}

func membersByGUID(vdevs []v1alpha1.VdevStatus) map[string]v1alpha1.MemberStatus {
	known := map[string]v1alpha1.MemberStatus{}
	for _, member := range v1alpha1.Members(vdevs) {
		known[member.GUID] = member
	}
	return known
}

// HasDisk reports whether a ZPool's status lists the disk with this id as a member.
func HasDisk(obj *v1alpha1.ZPool, id string) bool {
	return slices.ContainsFunc(v1alpha1.Members(obj.Status.Vdevs), func(m v1alpha1.MemberStatus) bool { return m.ID == id })
}
