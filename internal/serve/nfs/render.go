package nfs

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

const header = "# Written by zfs-operator, which undoes any change made here.\n"

// render returns our exports file, which is empty if nobody is admitted anywhere.
func render(exports []Export) string {
	exports = slices.SortedFunc(slices.Values(exports), func(a, b Export) int { return cmp.Compare(a.Path, b.Path) })
	var file strings.Builder
	for _, e := range exports {
		// A path without clients would be open to everyone.
		if len(e.Clients) == 0 {
			continue
		}
		if file.Len() == 0 {
			file.WriteString(header)
		}
		file.WriteString(escape(e.Path))
		for _, r := range e.rules() {
			fmt.Fprintf(&file, " %s(%s)", r.client, strings.Join(r.options, ","))
		}
		fmt.Fprintf(&file, " # %s %s\n", escape(e.Owner), escape(e.Dataset))
	}
	return file.String()
}

// rules returns one rule for each client, in the same order.
func (e Export) rules() []rule {
	rules := make([]rule, len(e.Clients))
	for i, client := range e.Clients {
		access, root := "rw", "no_root_squash"
		if client.ReadOnly {
			access = "ro"
		}
		if client.RootSquash {
			root = "root_squash"
		}
		rules[i] = rule{
			path:    e.Path,
			client:  clientName(client.Network),
			options: []string{access, root, "sync", "no_subtree_check", "mountpoint", "fsid=" + cmp.Or(client.FSID, e.FSID)},
		}
	}
	return rules
}

func clientName(network netip.Prefix) string {
	switch {
	case network.IsSingleIP():
		return network.Addr().String()
	case network.Bits() == 0:
		// nfs-utils shifts a word by 32 to make the mask of /0, and so matches nobody. A written mask works.
		return network.Addr().String() + "/" + network.Addr().String()
	default:
		return network.String()
	}
}

// clientNetwork is the reverse of clientName. It fails on host names, wildcards and netgroups.
func clientNetwork(name string) (netip.Prefix, bool) {
	if addr, mask, _ := strings.Cut(name, "/"); mask == "0.0.0.0" || mask == "::" {
		name = addr + "/0"
	}
	network, err := ParseNetwork(name)
	return network, err == nil
}

func escape(text string) string {
	var escaped strings.Builder
	for _, b := range []byte(text) {
		if b <= ' ' || b > '~' || strings.IndexByte(`"#\`, b) >= 0 {
			fmt.Fprintf(&escaped, `\%03o`, b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return escaped.String()
}
