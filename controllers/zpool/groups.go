package zpool

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/disks"
	"github.com/zfs-operator/zfs-operator/internal/layout"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// matchLayout compares the spec's groups with the pool, and returns the mark to record if they agree.
func (p *pass) matchLayout(pool *zfs.Pool, root *zfs.Dataset, inv disks.Inventory) (mark string, err error) {
	groups, err := p.groups()
	if err != nil {
		return "", err
	}
	recorded := parseGroups(root.Local[zfs.MarkGroups])
	var have []layout.Existing
	for _, top := range pool.Vdevs {
		existing := layout.Existing{GUID: top.GUID, Group: recorded[top.GUID], Role: layout.Role(top.Role), Type: layout.Type(top.Type())}
		for _, slot := range top.Slots() {
			var paths []string
			for _, leaf := range slot.Leaves() {
				paths = append(paths, leaf.Name)
			}
			existing.Slots = append(existing.Slots, paths)
		}
		have = append(have, existing)
	}
	assigned, err := layout.Match(groups, have, inv)
	for i := range p.obj.Status.Vdevs {
		vdev := &p.obj.Status.Vdevs[i]
		vdev.Group = assigned[vdev.GUID]
	}
	if err != nil {
		return "", outcome.Stall(v1alpha1.ReasonLayoutChanged, err.Error())
	}
	p.obj.Status.Warnings = layout.Warnings(groups)
	return formatGroups(assigned), nil
}

func (p *pass) recordGroups(ctx context.Context, root *zfs.Dataset, mark string) error {
	if mark == "" || mark == root.Local[zfs.MarkGroups] {
		return nil
	}
	_, err := p.Node.Mark(ctx, root, zfs.Properties{zfs.MarkGroups: mark})
	return err
}

// formatGroups writes groups by vdev GUID like "data=1,2 spares=3".
func formatGroups(groupOf map[string]string) string {
	members := map[string][]string{}
	for _, guid := range slices.Sorted(maps.Keys(groupOf)) {
		members[groupOf[guid]] = append(members[groupOf[guid]], guid)
	}
	var parts []string
	for _, group := range slices.Sorted(maps.Keys(members)) {
		parts = append(parts, group+"="+strings.Join(members[group], ","))
	}
	return strings.Join(parts, " ")
}

func parseGroups(mark string) map[string]string {
	groupOf := map[string]string{}
	for part := range strings.FieldsSeq(mark) {
		group, guids, _ := strings.Cut(part, "=")
		for guid := range strings.SplitSeq(guids, ",") {
			groupOf[guid] = group
		}
	}
	return groupOf
}
