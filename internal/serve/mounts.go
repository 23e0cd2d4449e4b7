package serve

import (
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"

	"github.com/zfs-operator/zfs-operator/internal/zfs/mounts"
)

// MountTable is the host's tree of mounts. Asking it, unlike stat, cannot hang on a suspended pool.
type MountTable struct {
	root     *mountinfo.Info
	children map[int][]*mountinfo.Info
	err      error
}

// ParseMounts reads a mountinfo file.
func ParseMounts(text string) MountTable {
	all, err := mountinfo.GetMountsFromReader(strings.NewReader(text), nil)
	t := MountTable{children: map[int][]*mountinfo.Info{}, err: err}
	listed := map[int]bool{}
	for _, m := range all {
		listed[m.ID] = true
	}
	for _, m := range all {
		if m.Parent != m.ID && listed[m.Parent] {
			t.children[m.Parent] = append(t.children[m.Parent], m)
		} else if m.Mountpoint == "/" {
			t.root = m
		}
	}
	return t
}

// holder walks down from the root as a lookup does, so a mount that another one hides is never returned.
func (t MountTable) holder(dir string) *mountinfo.Info {
	at := t.root
	for at != nil {
		var next *mountinfo.Info
		for _, m := range t.children[at.ID] {
			holds := mounts.Within(dir, strings.TrimSuffix(m.Mountpoint, "/")) // the root ends in a slash
			if holds && (next == nil || len(m.Mountpoint) < len(next.Mountpoint)) {
				next = m
			}
		}
		if next == nil {
			break
		}
		at = next
	}
	return at
}

// Require refuses a share unless its path shows the top of its dataset.
func (t MountTable) Require(dataset, path string) error {
	if t.err != nil {
		return t.err
	}
	m := t.holder(path)
	switch {
	case m == nil || m.Mountpoint != path:
		return Refuse(Unavailable, "%s is not mounted at %s, so it cannot be exported: mount it", dataset, path)
	case m.FSType != "zfs" || m.Source != dataset || m.Root != "/":
		return Refuse(Unavailable, "%s shows a mount of %s, not the dataset %s: unmount that", path, m.Source, dataset)
	}
	return nil
}

// Device returns the device number of the filesystem that a path shows.
func (t MountTable) Device(path string) (n DeviceNumber) {
	if m := t.holder(path); m != nil {
		n = DeviceNumber{uint32(m.Major), uint32(m.Minor)}
	}
	return n
}

// Below returns the mountpoints at and below a directory, inner ones first.
func (t MountTable) Below(dir string) (paths []string) {
	for _, siblings := range t.children {
		for _, m := range siblings {
			if mounts.Within(m.Mountpoint, dir) {
				paths = append(paths, m.Mountpoint)
			}
		}
	}
	slices.Sort(paths)
	slices.Reverse(paths)
	return paths
}
