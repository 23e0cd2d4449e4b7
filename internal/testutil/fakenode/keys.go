package fakenode

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/internal/host"
)

// key is that of an encryption root.
type key struct {
	format, text string
	loaded       bool
}

// ByHandWithKey is ByHand for one command that reads a key.
func (h *Host) ByHandWithKey(stdin, line string) {
	h.t.Helper()
	defer h.lock()()
	words := strings.Fields(strings.ReplaceAll(line, "POOL", Pool))
	_, err := h.simulateWithKeys(host.Command{Name: words[0], Args: words[1:], Stdin: []byte(stdin)})
	require.NoError(h.t, err, line)
}

// KeyOf returns the key of an encryption root, as a person would type it.
func (h *Host) KeyOf(name string) string {
	defer h.lock()()
	if _, d := h.find(strings.ReplaceAll(name, "POOL", Pool)); d != nil && d.key != nil {
		return d.key.text
	}
	return ""
}

// UnloadKeys leaves the imported pools' encrypted datasets as a reboot does.
func (h *Host) UnloadKeys() {
	defer h.lock()()
	for _, p := range h.pools {
		for name, d := range p.datasets {
			if _, k := p.keyOf(name); k != nil {
				k.loaded, d.mounted = false, false
			}
		}
	}
}

func (h *Host) find(name string) (*pool, *dataset) {
	poolName, _, _ := strings.Cut(name, "/")
	if p := h.imported(poolName); p != nil && poolName != "" {
		return p, p.datasets[name]
	}
	return nil, nil
}

func (p *pool) keyOf(name string) (root string, _ *key) {
	for ; name != "."; name = path.Dir(name) {
		if d := p.datasets[name]; d != nil && d.key != nil {
			return name, d.key
		}
	}
	return "", nil
}

func (p *pool) keyRows(name string) map[string]string {
	root, k := p.keyOf(name)
	if k == nil {
		return map[string]string{"keyformat": "default\tnone"}
	}
	rows := map[string]string{"encryptionroot": "-\t" + root, "keyformat": "-\t" + k.format, "keystatus": "-\tunavailable"}
	if k.loaded {
		rows["keystatus"] = "-\tavailable"
	}
	return rows
}

// readKey reads the standard input as ZFS does: one line, unless the key is raw.
func readKey(stdin []byte, format string) *key {
	k := &key{format: format, text: string(stdin), loaded: true}
	if format != "raw" {
		k.text, _, _ = strings.Cut(k.text, "\n")
	}
	return k
}

// simulateWithKeys is simulate with the commands that take a key, and the refusals for want of one.
func (h *Host) simulateWithKeys(c host.Command) (string, error) {
	verb, name := c.Args[0], c.Args[len(c.Args)-1]
	p, d := h.find(name)
	var k *key
	if p != nil {
		_, k = p.keyOf(name)
	}
	format := assign(map[string]string{}, c.Args)["keyformat"]
	switch {
	case (verb == "load-key" || verb == "unload-key") && (d == nil || d.key == nil), verb == "change-key" && k == nil:
		return "", Refusal(fmt.Sprintf("Key load error: '%s' is not an encryption root.", name))
	case verb == "load-key":
		return "", k.load(name, c)
	case verb == "unload-key":
		k.loaded = false
		return "", nil
	case k != nil && !k.loaded && (verb == "mount" || verb == "change-key" || (verb == "create" && format == "")):
		return "", Refusal(fmt.Sprintf("cannot %s '%s': encryption key not loaded", verb, name))
	case verb == "change-key":
		d.key = readKey(c.Stdin, format)
		return "", nil
	}
	out, err := h.simulate(c.Name, c.Args)
	if err != nil || verb != "create" || format == "" {
		return out, err
	}
	if c.Name == "zpool" {
		name = h.pools[len(h.pools)-1].name
	}
	_, d = h.find(name)
	d.key = readKey(c.Stdin, format)
	maps.DeleteFunc(d.local, func(property, _ string) bool { return property == "keyformat" || property == "encryption" })
	return out, nil
}

func (k *key) load(name string, c host.Command) error {
	dryRun := slices.Contains(c.Args, "-n")
	switch {
	case k.loaded && !dryRun:
		return Refusal(fmt.Sprintf("Key load error: Key already loaded for '%s'.", name))
	case readKey(c.Stdin, k.format).text != k.text:
		return Refusal(fmt.Sprintf("Key load error: Incorrect key provided for '%s'.", name))
	}
	k.loaded = k.loaded || !dryRun
	return nil
}
