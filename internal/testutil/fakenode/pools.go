package fakenode

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
)

type pool struct {
	// name is on the disks. importedAs is empty while the pool is exported.
	name, importedAs string
	guid             string
	root             vdev
	// paths are the devices that have its label, former members too.
	paths      []string
	properties map[string]string
	datasets   map[string]*dataset
}

func (h *Host) imported(name string) *pool {
	if i := slices.IndexFunc(h.pools, func(p *pool) bool { return p.importedAs == name }); i >= 0 {
		return h.pools[i]
	}
	return nil
}

// SetState sets the state in an imported pool's kstat.
func (h *Host) SetState(pool, state string) {
	require.NoError(h.t, h.writeState(pool, state))
}

func (h *Host) writeState(pool, state string) error {
	if err := os.MkdirAll(filepath.Join(h.kstatDir, pool), 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(h.kstatDir, pool, "state"), []byte(state+"\n"), 0o644)
}

func (h *Host) zpool(verb string, a arguments) (string, error) {
	switch {
	case verb == "create":
		return "", h.createPool(a)
	case verb == "import" && len(a.words) == 0:
		return h.scan(a.options["-d"])
	case verb == "import":
		return "", h.importPool(a)
	case slices.Contains([]string{"add", "attach", "detach", "replace", "remove", "online", "offline", "reopen"}, verb):
		return "", h.changeVdevs(verb, a)
	}
	p := h.imported(a.last())
	if p == nil {
		return "", Refusal(fmt.Sprintf("cannot open '%s': no such pool", a.last()))
	}
	var out strings.Builder
	switch verb {
	case "get":
		if a.words[0] != "all" {
			return cmp.Or(p.properties[a.words[0]], "-") + "\n", nil
		}
		for _, name := range slices.Sorted(maps.Keys(p.properties)) {
			fmt.Fprintf(&out, "%s\t%s\n", name, p.properties[name])
		}
	case "list":
		return h.list(p), nil
	case "status":
		return h.status(p, a.has("-pg")), nil
	case "set":
		assign(p.properties, a.words[:1])
	case "export":
		p.rename(p.importedAs, p.name)
		p.importedAs = ""
		for _, d := range p.datasets {
			d.mounted = false
		}
		return "", os.RemoveAll(filepath.Join(h.kstatDir, a.last()))
	default:
		return "", h.unknown("zpool " + verb)
	}
	return out.String(), nil
}

func (h *Host) createPool(a arguments) error {
	p := &pool{name: a.words[0], guid: h.newGUID(), datasets: map[string]*dataset{}}
	if h.imported(p.name) != nil || slices.ContainsFunc(a.words, h.hasLabel) {
		h.t.Errorf("zpool create %v would overwrite a pool", a.words)
		return Refusal("pool already exists")
	}
	p.importedAs = p.name
	h.addVdevs(p, a.words[1:])
	p.properties = assign(map[string]string{"guid": p.guid, "size": "4294967296", "autotrim": "off", "feature@raidz_expansion": "enabled"}, a.options["-o"])
	p.create(p.name, h.newGUID(), a.options["-O"], a)
	h.pools = append(h.pools, p)
	return h.writeState(p.name, "ONLINE")
}

func (h *Host) importable(devices []string) []*pool {
	return slices.DeleteFunc(slices.Clone(h.pools), func(p *pool) bool {
		return p.importedAs != "" || !slices.ContainsFunc(p.paths, func(path string) bool { return slices.Contains(devices, path) })
	})
}

func (h *Host) scan(devices []string) (string, error) {
	var out strings.Builder
	for _, p := range h.importable(devices) {
		fmt.Fprintf(&out, "  pool: %s\n    id: %s\n state: ONLINE\n\n", p.name, p.guid)
	}
	if out.Len() == 0 {
		return "", Refusal("no pools available to import")
	}
	return out.String(), nil
}

func (h *Host) importPool(a arguments) error {
	for _, p := range h.importable(a.options["-d"]) {
		if p.guid != a.words[0] {
			continue
		}
		p.importedAs = p.name
		if a.has("-t") {
			p.importedAs = a.last()
		}
		p.rename(p.name, p.importedAs)
		return h.writeState(p.importedAs, "ONLINE")
	}
	return Refusal(fmt.Sprintf("cannot import '%s': no such pool available", a.words[0]))
}
