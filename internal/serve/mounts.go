package serve

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"

	"github.com/zfs-operator/zfs-operator/internal/zfs"
	"github.com/zfs-operator/zfs-operator/internal/zfs/mounts"
)

// MountTable is the host's tree of mounts. Asking it, unlike stat, cannot hang on a suspended pool.
type MountTable struct {
	root     *mountinfo.Info
	children map[mountSite]*mountinfo.Info
	// paths has the children's mountpoints, sorted.
	paths []string
	err   error
}

// mountSite is a directory in the mount with this id.
type mountSite struct {
	parent int
	path   string
}

// MountsFile returns the mount table of the host that has this root.
func MountsFile(root string) ParsedFile[*MountTable] {
	return ParsedFile[*MountTable]{Path: filepath.Join(root, "proc/self/mountinfo"), Parse: ParseMounts}
}

// ParseMounts reads a mountinfo file.
func ParseMounts(text string) *MountTable {
	all, err := mountinfo.GetMountsFromReader(strings.NewReader(text), nil)
	t := &MountTable{children: map[mountSite]*mountinfo.Info{}, err: err}
	listed := map[int]bool{}
	for _, m := range all {
		listed[m.ID] = true
	}
	for _, m := range all {
		if site := (mountSite{m.Parent, m.Mountpoint}); m.Parent != m.ID && listed[m.Parent] {
			t.children[site], t.paths = cmp.Or(t.children[site], m), append(t.paths, m.Mountpoint)
		} else if m.Mountpoint == "/" {
			t.root = m
		}
	}
	slices.Sort(t.paths)
	return t
}

// holder walks down from the root as a lookup does, so a mount that another one hides is never returned.
func (t *MountTable) holder(dir string) *mountinfo.Info {
	at := t.root
	for _, step := range append(zfs.Ancestors(dir), dir) {
		step = cmp.Or(step, "/")
		for at != nil && t.children[mountSite{at.ID, step}] != nil {
			at = t.children[mountSite{at.ID, step}]
		}
	}
	return at
}

// Require refuses a share unless its path shows the top of its dataset.
func (t *MountTable) Require(dataset, path string) error {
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
func (t *MountTable) Device(path string) (n DeviceNumber) {
	if m := t.holder(path); m != nil {
		n = DeviceNumber{uint32(m.Major), uint32(m.Minor)}
	}
	return n
}

// Below returns the mountpoints at and below a directory, inner ones first.
func (t *MountTable) Below(dir string) (paths []string) {
	from, _ := slices.BinarySearch(t.paths, dir)
	for _, path := range t.paths[from:] {
		if !strings.HasPrefix(path, dir) {
			break
		} else if mounts.Within(path, dir) {
			paths = append(paths, path)
		}
	}
	slices.Reverse(paths)
	return paths
}
