package fakenode

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zfs-operator/zfs-operator/internal/disks"
)

// vdev is a node of a pool's tree: a device if it has a path.
type vdev struct {
	kind, guid, role, path string
	children               []*vdev
	// down is REMOVED or OFFLINE until the device is brought online.
	down string
	// size is that of the smallest member when a top-level vdev was made or expanded.
	size int64
}

var roles = []string{"dedup", "special", "log", "cache", "spare"}

func (v *vdev) leaves() []*vdev {
	if v.path != "" {
		return []*vdev{v}
	}
	var leaves []*vdev
	for _, child := range v.children {
		leaves = append(leaves, child.leaves()...)
	}
	return leaves
}

// find returns a vdev and its parent. A spare at work is found in its slot.
func (v *vdev) find(is func(*vdev) bool) (found, parent *vdev) {
	for _, child := range v.children {
		if is(child) {
			return child, v
		}
		if found, parent = child.find(is); found != nil {
			return found, parent
		}
	}
	return nil, nil
}

func (v *vdev) drop(child *vdev) {
	v.children = slices.DeleteFunc(v.children, func(c *vdev) bool { return c == child })
}

// wrap puts a new vdev above this one.
func (h *Host) wrap(v *vdev, kind string, other *vdev) {
	old := *v
	*v = vdev{kind: kind, guid: h.newGUID(), role: old.role, size: old.size, children: []*vdev{&old, other}}
}

// unwrap lets an only child take its parent's place, and at the top its GUID too, as ZFS does.
func (p *pool) unwrap(v *vdev) {
	if len(v.children) != 1 || v == &p.root {
		return
	}
	old := *v
	*v = *old.children[0]
	if v.role, v.size = old.role, old.size; slices.Contains(p.root.children, v) {
		v.guid = old.guid
	}
}

func (h *Host) newLeaf(p *pool, path string) *vdev {
	if h.hasLabel(path) {
		h.t.Errorf("zpool would overwrite %s", path)
	}
	p.paths = append(p.paths, path)
	return &vdev{guid: h.newGUID(), path: path}
}

func (h *Host) addVdevs(p *pool, words []string) {
	role := "data"
	var group *vdev
	for _, word := range words {
		switch {
		case slices.Contains(roles, word):
			role, group = word, nil
		case !strings.HasPrefix(word, "/"):
			group = &vdev{kind: word, guid: h.newGUID(), role: role}
			p.root.children = append(p.root.children, group)
		case group != nil:
			group.children = append(group.children, h.newLeaf(p, word))
			group.size = h.smallest(group)
		default:
			leaf := h.newLeaf(p, word)
			leaf.role, leaf.size = role, h.smallest(leaf)
			p.root.children = append(p.root.children, leaf)
		}
	}
	slices.SortStableFunc(p.root.children, func(a, b *vdev) int { return slices.Index(roles, a.role) - slices.Index(roles, b.role) })
}

func (h *Host) smallest(v *vdev) (size int64) {
	for _, leaf := range v.leaves() {
		if _, dev := disks.Inventory(h.disks).FindByPath(leaf.path); dev != nil && (size == 0 || dev.Size < size) {
			size = dev.Size
		}
	}
	return size
}

// changeVdevs takes the pool, a member and perhaps a path.
func (h *Host) changeVdevs(verb string, a arguments) error {
	p := h.imported(a.words[0])
	switch {
	case p == nil:
		return Refusal(fmt.Sprintf("cannot open '%s': no such pool", a.words[0]))
	case verb == "add":
		h.addVdevs(p, a.words[1:])
		return nil
	case verb == "reopen":
		return nil
	}
	v, parent := p.root.find(func(v *vdev) bool { return slices.Contains([]string{v.guid, v.path, p.nameOf(v)}, a.words[1]) })
	if v == nil {
		return Refusal("no such device in pool")
	}
	switch verb {
	case "attach":
		if v.path == "" {
			parent = v
		} else if parent.kind != "mirror" {
			h.wrap(v, "mirror", h.newLeaf(p, a.last()))
			break
		}
		parent.children = append(parent.children, h.newLeaf(p, a.last()))
	case "replace":
		return h.replace(p, v, parent, a.last())
	case "detach", "remove":
		parent.drop(v)
		if first := parent.leaves()[0]; parent.kind == "spare" && p.spare(first.path) != nil {
			p.root.drop(p.spare(first.path))
		}
		p.unwrap(parent)
	case "offline":
		v.down = "OFFLINE"
	case "online":
		if v.down = ""; a.has("-e") {
			top, _ := p.root.find(func(top *vdev) bool { return slices.Contains(top.leaves(), v) })
			top.size = h.smallest(top)
		}
	}
	return nil
}

func (p *pool) spare(path string) *vdev {
	if i := slices.IndexFunc(p.root.children, func(v *vdev) bool { return v.role == "spare" && v.path == path }); i >= 0 {
		return p.root.children[i]
	}
	return nil
}

func (h *Host) replace(p *pool, v, parent *vdev, path string) error {
	if spare := p.spare(path); spare == nil {
		h.wrap(v, "replacing", h.newLeaf(p, path))
	} else if parent.kind == "spare" {
		return Refusal("already in replacing/spare config")
	} else {
		h.wrap(v, "spare", &vdev{guid: spare.guid, path: path})
	}
	if !h.slowResilvers {
		p.finishResilver()
	}
	return nil
}

func (p *pool) replacing() (v, parent *vdev) {
	return p.root.find(func(v *vdev) bool { return v.kind == "replacing" })
}

func (p *pool) finishResilver() {
	for v, parent := p.replacing(); v != nil; v, parent = p.replacing() {
		v.children = v.children[1:]
		if p.unwrap(v); parent.kind == "spare" {
			parent.children = parent.children[:1]
			p.unwrap(parent)
		}
	}
}

// SlowResilvers has each replacement go on until FinishResilver.
func (h *Host) SlowResilvers() {
	defer h.lock()()
	h.slowResilvers = true
}

// FinishResilver ends the replacements in a pool.
func (h *Host) FinishResilver(pool string) {
	defer h.lock()()
	h.imported(pool).finishResilver()
}
