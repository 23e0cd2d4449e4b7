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
	exports = slices.SortedFunc(slices.Values(withSnapshots(exports)), func(a, b Export) int { return cmp.Compare(a.Path, b.Path) })
	var file strings.Builder
	for _, e := range exports {
		// A path without clients would be open to everyone.
		if len(e.Clients) == 0 {
			continue
		}
		if file.Len() == 0 {
			file.WriteString(header)
		}
		file.WriteString(e.line())
	}
	return file.String()
}

func (e Export) line() string {
	line := escape(e.Path)
	for _, r := range e.rules() {
		line += fmt.Sprintf(" %s(%s)", r.client, strings.Join(r.options, ","))
	}
	if e.snapshotsOf == "" {
		line += fmt.Sprintf(" # %s %s", escape(e.Owner), escape(e.Dataset))
	}
	return line + "\n"
}

// rules returns one rule for each client, in the same order.
func (e Export) rules() []rule {
	rules := make([]rule, len(e.Clients))
	for i, client := range e.Clients {
		access, root := "rw", "no_root_squash"
		if client.ReadOnly || e.snapshotsOf != "" {
			access = "ro"
		}
		if client.RootSquash {
			root = "root_squash"
		}
		options := []string{access, root, "sync", "no_subtree_check"}
		if e.snapshotsOf == "" {
			options = append(options, "mountpoint", "fsid="+cmp.Or(client.FSID, e.FSID))
		} else {
			options = append(options, "crossmnt", "fsid="+e.FSID)
		}
		if e.snapshotsOf != "" || e.IsChild() {
			// NFSv3 enters a mount only with this.
			options = append(options, "nohide")
		}
		if client.Insecure {
			options = append(options, "insecure")
		}
		rules[i] = rule{path: e.Path, client: clientName(client.Network), options: options}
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
