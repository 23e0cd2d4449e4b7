package serve

import (
	"strings"

	"github.com/moby/sys/mountinfo"
)

// MountTable is the host's tree of mounts. Asking it, unlike stat, cannot hang on a suspended pool.
type MountTable struct {
	root     *mountinfo.Info
	children map[int][]*mountinfo.Info
	err      error
}

// ParseMounts reads a mountinfo file.
func ParseMounts(text string) MountTable {
	mounts, err := mountinfo.GetMountsFromReader(strings.NewReader(text), nil)
	t := MountTable{children: map[int][]*mountinfo.Info{}, err: err}
	listed := map[int]bool{}
	for _, m := range mounts {
		listed[m.ID] = true
	}
	for _, m := range mounts {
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
			if within(dir, m.Mountpoint) && (next == nil || len(m.Mountpoint) < len(next.Mountpoint)) {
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

func within(dir, top string) bool {
	rest, ok := strings.CutPrefix(dir, top)
	return ok && (rest == "" || rest[0] == '/' || top == "/")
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
