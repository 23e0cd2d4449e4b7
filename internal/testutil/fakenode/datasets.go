package fakenode

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
)

type dataset struct {
	guid            string
	volume, mounted bool
	local           map[string]string
	snapshots       []*snapshot
	key             *key
}

func (h *Host) zfs(verb string, a arguments) (string, error) {
	if verb == "program" || strings.Contains(a.last(), "@") || slices.Contains(a.options["-t"], "snapshot") {
		return h.onSnapshots(verb, a)
	}
	name := a.last()
	poolName, _, _ := strings.Cut(name, "/")
	p := h.imported(poolName)
	if a.has("-nP") {
		return "property\trefreservation\t" + a.options["-V"][0] + "\n", nil
	}
	source := name
	switch verb {
	case "create":
		source = path.Dir(name)
	case "rename":
		source = a.words[0]
	}
	if p == nil || p.datasets[source] == nil {
		return "", Refusal(fmt.Sprintf("cannot open '%s': dataset does not exist", source))
	}
	d := p.datasets[name]
	if source != name && (d != nil || p.datasets[path.Dir(name)] == nil) {
		return "", Refusal(fmt.Sprintf("cannot %s '%s': dataset already exists, or its parent does not", verb, name))
	}
	switch verb {
	case "get":
		return p.get(name, a.has("-Hpr")), nil
	case "list":
		return strings.Join(append([]string{name}, p.dependents(name)...), "\n") + "\n", nil
	case "create":
		p.create(name, h.newGUID(), a.options["-o"], a)
	case "set":
		assign(d.local, a.words[:len(a.words)-1])
	case "inherit":
		delete(d.local, a.words[0])
	case "mount", "unmount":
		d.mounted = verb == "mount"
	case "rename":
		p.rename(source, name)
	case "destroy":
		return "", p.destroy(name)
	default:
		return "", h.unknown("zfs " + verb)
	}
	return "", nil
}

func (p *pool) create(name, guid string, properties []string, a arguments) {
	d := &dataset{guid: guid, volume: a.has("-V"), local: assign(map[string]string{}, properties)}
	p.datasets[name] = d
	if !d.volume {
		d.mounted = cmp.Or(d.local["canmount"], "on") == "on" && path.IsAbs(p.mountpoint(name))
		return
	}
	d.local["volblocksize"] = cmp.Or(d.local["volblocksize"], "16384")
	size, _ := strconv.ParseInt(a.options["-V"][0], 10, 64)
	block, _ := strconv.ParseInt(d.local["volblocksize"], 10, 64)
	d.local["volsize"] = strconv.FormatInt((size+block-1)/block*block, 10)
	if !a.has("-s") {
		d.local["refreservation"] = d.local["volsize"]
	}
}

func (p *pool) destroy(name string) error {
	if len(p.dependents(name)) > 0 {
		return Refusal(fmt.Sprintf("cannot destroy '%s': filesystem has children", name))
	}
	delete(p.datasets, name)
	return nil
}

func (p *pool) rename(from, to string) {
	moved := map[string]*dataset{}
	for _, name := range p.tree(from) {
		moved[to+name[len(from):]] = p.datasets[name]
		delete(p.datasets, name)
	}
	maps.Copy(p.datasets, moved)
}

func (p *pool) tree(top string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.datasets)), func(name string) bool { return !strings.HasPrefix(name+"/", top+"/") })
}

func (p *pool) dependents(parent string) []string {
	names := slices.DeleteFunc(p.tree(parent), func(name string) bool { return path.Dir(name) != parent })
	for _, snapshot := range p.datasets[parent].snapshots {
		names = append(names, parent+"@"+snapshot.name)
	}
	return names
}

func (p *pool) mountpoint(name string) string {
	if name == "." {
		return "/"
	}
	if own, ok := p.datasets[name].local["mountpoint"]; ok {
		return own
	}
	above := p.mountpoint(path.Dir(name))
	if !path.IsAbs(above) {
		return above
	}
	return path.Join(above, path.Base(name))
}

func (p *pool) get(top string, recursive bool) string {
	names := []string{top}
	if recursive {
		names = p.tree(top)
	}
	var out strings.Builder
	for _, name := range names {
		rows := p.rows(name)
		for _, property := range slices.Sorted(maps.Keys(rows)) {
			fmt.Fprintf(&out, "%s\t%s\t%s\n", name, property, rows[property])
		}
	}
	return out.String()
}

// readBack holds the values that ZFS prints in another way than it takes them.
var readBack = map[string]string{
	"xattr=sa": "on", "quota=none": "0", "refquota=none": "0", "reservation=none": "0", "refreservation=none": "0",
}

// rows returns each property's source and value.
func (p *pool) rows(name string) map[string]string {
	d := p.datasets[name]
	rows := map[string]string{"type": "-\tvolume", "guid": "-\t" + d.guid, "used": "-\t1073741824", "available": "-\t3221225472"}
	if !d.volume {
		rows["type"], rows["mountpoint"], rows["canmount"], rows["mounted"] = "-\tfilesystem", "default\t"+p.mountpoint(name), "default\ton", "-\tno"
	}
	maps.Copy(rows, p.keyRows(name))
	if d.mounted {
		rows["mounted"] = "-\tyes"
	}
	for above := path.Dir(name); above != "."; above = path.Dir(above) {
		for property, value := range p.datasets[above].local {
			if strings.Contains(property, ":") && rows[property] == "" {
				rows[property] = "inherited from " + above + "\t" + value
			}
		}
	}
	for property, value := range d.local {
		rows[property] = "local\t" + cmp.Or(readBack[property+"="+value], value)
	}
	return rows
}
