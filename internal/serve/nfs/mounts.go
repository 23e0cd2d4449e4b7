package nfs

import (
	"strings"

	"github.com/moby/sys/mountinfo"

	"github.com/zfs-operator/zfs-operator/internal/serve"
)

// mountTable is the host's tree of mounts. Asking it, unlike stat, cannot hang on a suspended pool.
type mountTable struct {
	root     *mountinfo.Info
	children map[int][]*mountinfo.Info
	err      error
}

func parseMounts(text string) mountTable {
	mounts, err := mountinfo.GetMountsFromReader(strings.NewReader(text), nil)
	t := mountTable{children: map[int][]*mountinfo.Info{}, err: err}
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
func (t mountTable) holder(dir string) *mountinfo.Info {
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

// require refuses an export unless its path shows the top of its dataset.
func (t mountTable) require(e Export) error {
	if t.err != nil {
		return t.err
	}
	m := t.holder(e.Path)
	switch {
	case m == nil || m.Mountpoint != e.Path:
		return serve.Refuse(serve.Unavailable, "%s is not mounted at %s, so it cannot be exported: mount it", e.Dataset, e.Path)
	case m.FSType != "zfs" || m.Source != e.Dataset || m.Root != "/":
		return serve.Refuse(serve.Unavailable, "%s shows a mount of %s, not the dataset %s: unmount that", e.Path, m.Source, e.Dataset)
	}
	return nil
}
