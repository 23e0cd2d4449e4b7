package zpool

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/disks"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

func (p *pass) describe(pool *zfs.Pool, root *zfs.Dataset, inv disks.Inventory) {
	status := &p.obj.Status
	status.GUID, status.Health = pool.GUID, pool.State
	status.Capacity = v1alpha1.PoolCapacity{
		Size:      outcome.Usage(status.Capacity.Size, pool.Size),
		Used:      outcome.Usage(status.Capacity.Used, root.Used),
		Available: outcome.Usage(status.Capacity.Available, root.Available),
		Percent:   percent(root.Used, root.Used+root.Available),
	}
	status.Vdevs = describeVdevs(pool.Vdevs, inv, status.Vdevs)
	healthy, reason, message := health(pool.Status, status.Vdevs)
	outcome.Set(p.obj, v1alpha1.Healthy, healthy, reason, message)
}

func percent(part, whole int64) int32 {
	if whole == 0 {
		return 0
	}
	return int32(100 * float64(part) / float64(whole))
}

// describeVdevs takes from the earlier status what can no longer be read from a disk that is gone.
func describeVdevs(tops []*zfs.Vdev, inv disks.Inventory, earlier []v1alpha1.VdevStatus) []v1alpha1.VdevStatus {
	known := map[string]v1alpha1.MemberStatus{}
	for _, member := range members(earlier) {
		known[member.GUID] = member
	}
	var vdevs []v1alpha1.VdevStatus
	for _, top := range tops {
		vdev := v1alpha1.VdevStatus{
			Name: path.Base(top.Name), GUID: top.GUID, Role: top.Role, Type: top.Type(), State: top.State,
			Percent: percent(top.Allocated, top.Size), Errors: errorCounts(top),
		}
		if top.Size > 0 {
			vdev.Size = outcome.Usage("", top.Size)
		}
		for _, leaf := range top.Leaves() {
			member := known[leaf.GUID]
			if disk, _ := inv.Owning(leaf.Name); disk != nil && leaf.Present() {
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

func members(vdevs []v1alpha1.VdevStatus) []v1alpha1.MemberStatus {
	var all []v1alpha1.MemberStatus
	for _, vdev := range vdevs {
		all = append(all, vdev.Disks...)
	}
	return all
}

func errorCounts(v *zfs.Vdev) v1alpha1.ErrorCounts {
	return v1alpha1.ErrorCounts{Read: v.ReadErrors, Write: v.WriteErrors, Checksum: v.ChecksumErrors}
}

// health names disks and not counts, so that each new error is not another Event.
func health(pool zfs.Status, vdevs []v1alpha1.VdevStatus) (metav1.ConditionStatus, v1alpha1.Reason, string) {
	var failed, erring []string
	for _, member := range members(vdevs) {
		if !slices.Contains([]string{zfs.Online, "AVAIL", "INUSE"}, member.State) {
			failed = append(failed, label(member)+" is "+member.State)
		} else if member.Errors != (v1alpha1.ErrorCounts{}) {
			erring = append(erring, label(member)+" has errors")
		}
	}
	disksAtFault := strings.Join(append(failed, erring...), ", ")
	switch {
	case pool.DataErrors != "":
		return metav1.ConditionFalse, v1alpha1.ReasonDataErrors, strings.TrimSpace(
			"data is damaged: status.damage lists the files to restore from a backup. " + disksAtFault)
	case pool.State != zfs.Online || len(failed) > 0:
		return metav1.ConditionFalse, v1alpha1.ReasonDegraded, fmt.Sprintf(
			"%s; the pool is %s: %s", cmp.Or(disksAtFault, "a vdev is failing"), pool.State, nextStep(pool))
	case len(erring) > 0:
		return metav1.ConditionFalse, v1alpha1.ReasonDiskErrors, disksAtFault + ": check the disk and its cable, then apply a ZTask of action Clear"
	}
	return metav1.ConditionTrue, v1alpha1.ReasonHealthy, ""
}

func nextStep(pool zfs.Status) string {
	if pool.Resilvering {
		return "a resilver is running, and status.scan shows how far"
	}
	return "reconnect the disk, put a blank one into its bay, or apply a ZTask of action Replace"
}

func label(member v1alpha1.MemberStatus) string {
	text := "disk " + cmp.Or(member.Serial, member.ID)
	if member.Bay != "" {
		text += " in bay " + member.Bay
	}
	return text
}

// suspended names the members that are gone from the inventory, since no command may run against the pool.
func (p *pass) suspended(ctx context.Context) error {
	message := "ZFS has suspended all I/O to the pool"
	if inv, err := p.Node.Disks.Scan(ctx); err == nil {
		for _, member := range members(p.obj.Status.Vdevs) {
			if _, _, err := inv.Find(member.ID); err != nil {
				message += ", " + label(member) + " is gone"
			}
		}
	}
	return outcome.Stall(v1alpha1.ReasonPoolSuspended,
		fmt.Sprintf("%s: reconnect its disks, then apply a ZTask of action Clear, or reboot the node", message)).After(agent.HostRecheck)
}
