package fakenode

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

func (p *pool) nameOf(v *vdev) string {
	return cmp.Or(v.path, fmt.Sprintf("%s-%d", v.kind, max(slices.Index(p.root.children, v), 0)))
}

// state notices a pulled disk, which then stays out until it is brought online.
func (h *Host) state(v *vdev) string {
	if v.path != "" {
		if !h.plugged(v.path) && v.down == "" {
			v.down = "REMOVED"
		}
		return cmp.Or(v.down, "ONLINE")
	}
	state := "ONLINE"
	for _, child := range v.children {
		if child.role != "cache" && child.role != "spare" && h.state(child) != "ONLINE" {
			state = "DEGRADED"
		}
	}
	return state
}

func (h *Host) status(p *pool, byGUID bool) string {
	var rows strings.Builder
	var row func(v *vdev, indent string)
	row = func(v *vdev, indent string) {
		name, state := p.nameOf(v), h.state(v)+"  0  0  0"
		if byGUID {
			name = v.guid
		}
		if working, _ := p.root.find(func(other *vdev) bool { return other.guid == v.guid }); working != v {
			state = "INUSE"
		} else if v.role == "spare" && h.plugged(v.path) {
			state = "AVAIL"
		}
		fmt.Fprintf(&rows, "\t%s%s  %s\n", indent, name, state)
		for _, child := range v.children {
			row(child, indent+"  ")
		}
	}
	role := "data"
	for _, top := range p.root.children {
		if top.role != role {
			role = top.role
			fmt.Fprintf(&rows, "\t%s\n", cmp.Or(map[string]string{"log": "logs", "spare": "spares"}[role], role))
		}
		row(top, "  ")
	}
	var headings string
	if v, _ := p.replacing(); v != nil {
		headings = "  scan: resilver in progress since Fri Dec 25 14:38:05 2026\n"
	}
	return fmt.Sprintf("  pool: %s\n state: %s\n%sconfig:\n\n\tNAME  STATE  READ WRITE CKSUM\n\t%[1]s  %[2]s  0  0  0\n%[4]s\nerrors: No known data errors\n",
		p.importedAs, h.state(&p.root), headings, rows.String())
}

// list gives each vdev whole metaslabs, and a quarter of them in use.
func (h *Host) list(p *pool) string {
	const metaslab = 256 << 20
	var out strings.Builder
	for _, top := range p.root.children {
		size, expandable := top.size-metaslab, max(h.smallest(top)-top.size, 0)/metaslab*metaslab
		if width := int64(len(top.children)); strings.Contains(top.kind, "raid") {
			size, expandable = size*width, expandable*width
		}
		fmt.Fprintf(&out, "\t%s\t%d\t%d\t%d\t-\t%d\n", top.guid, size, size/4, size-size/4, expandable)
	}
	return out.String()
}
