package nfs

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/zfs-operator/zfs-operator/internal/serve"
)

// Export is one whole dataset, and the clients that may mount it.
type Export struct {
	// Owner names the object that wants the export. Each has at most one.
	Owner string `json:"owner"`
	// Dataset is the name in ZFS.
	Dataset string `json:"dataset"`
	// Path is where the dataset is mounted.
	Path string `json:"path"`
	// FSID is a UUID. Clients' file handles hold it, so it must outlast reboots.
	FSID string `json:"fsid"`
	// Clients may overlap: the most specific network wins. With none, nobody is admitted.
	Clients []Client `json:"clients,omitempty"`

	// snapshotsOf is set in what withSnapshots derives: it is the path of the export whose snapshots these are.
	snapshotsOf string
}

// Ref implements serve.Export.
func (e Export) Ref() serve.Ref { return serve.Ref{Owner: e.Owner, Dataset: e.Dataset} }

// childMark is in no object's name.
const childMark = "+"

// ChildOwner names the export of a child dataset that is shown as a part of its owner's share.
func ChildOwner(owner, guid string) string { return owner + childMark + guid }

// IsChild reports whether the export has a ChildOwner.
func (e Export) IsChild() bool { return strings.Contains(e.Owner, childMark) }

// PartOf reports whether the export is the owner's, or that of one of its children.
func (e Export) PartOf(owner string) bool {
	rest, ok := strings.CutPrefix(e.Owner, owner)
	return ok && (rest == "" || strings.HasPrefix(rest, childMark))
}

// withSnapshots adds to each export one of its .zfs/snapshot. Each snapshot is a mount, which a client enters only with
// crossmnt; on the share itself that would open every child dataset too.
func withSnapshots(exports []Export) []Export {
	all := slices.Clone(exports)
	for _, e := range exports {
		// With a UUID here, mountd would not know the handles of the snapshots. The number only keeps exportfs quiet.
		number := 1<<30 | crc32.ChecksumIEEE([]byte(e.Path))>>2
		all = append(all, Export{Path: e.Path + "/.zfs/snapshot", FSID: fmt.Sprint(number), Clients: e.Clients, snapshotsOf: e.Path})
	}
	return all
}

// Match returns the client whose rule holds for all of a network: the most specific one that covers it.
func Match(clients []Client, network netip.Prefix) (best Client, ok bool) {
	for _, c := range clients {
		if c.Network.Bits() <= network.Bits() && c.Network.Contains(network.Addr()) && (!ok || c.Network.Bits() > best.Network.Bits()) {
			best, ok = c, true
		}
	}
	return best, ok
}

// intersect returns the clients that may do what both lists allow. They keep the file handles that they have.
func intersect(have, allowed []Client) (both []Client) {
	for _, c := range slices.Concat(have, allowed) {
		was, admitted := Match(have, c.Network)
		limit, wanted := Match(allowed, c.Network)
		if admitted && wanted && !slices.ContainsFunc(both, func(other Client) bool { return other.Network == c.Network }) {
			both = append(both, Client{
				Network: c.Network, FSID: was.FSID,
				ReadOnly: was.ReadOnly || limit.ReadOnly, RootSquash: was.RootSquash || limit.RootSquash, Insecure: was.Insecure && limit.Insecure,
			})
		}
	}
	return both
}

// Client admits one address or network.
type Client struct {
	Network    netip.Prefix `json:"network"`
	ReadOnly   bool         `json:"readOnly"`
	RootSquash bool         `json:"rootSquash"`
	// Insecure admits ports above 1023 too.
	Insecure bool `json:"insecure,omitempty"`
	// FSID, if set, is this client's instead of the export's. Handles that it got under another are stale.
	FSID string `json:"fsid,omitempty"`
}

// ParseNetwork reads an address or a CIDR, and clears its host bits.
func ParseNetwork(text string) (netip.Prefix, error) {
	network, err := netip.ParsePrefix(text)
	if addr, addrErr := netip.ParseAddr(text); addrErr == nil && addr.Zone() == "" {
		network, err = netip.PrefixFrom(addr, addr.BitLen()), nil
	}
	if err != nil {
		return netip.Prefix{}, serve.Refuse(serve.Invalid, "%q is not an IP address or a network such as 192.0.2.0/24", text)
	}
	return canonical(network), nil
}

// canonical also turns ::ffff:192.0.2.1 into 192.0.2.1, which is how the server sees that client.
func canonical(network netip.Prefix) netip.Prefix {
	network = network.Masked()
	if network.Addr().Is4In6() {
		return netip.PrefixFrom(network.Addr().Unmap(), network.Bits()-96)
	}
	return network
}

// exportfs gives up on the rest of a file at a path of about 1024 bytes.
const maxPath = 1000

var uuidPattern = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// normalized checks the export, and returns a copy in the one form that is saved and rendered.
func (e Export) normalized() (Export, error) {
	if err := serve.CheckOwner(e.Owner); err != nil {
		return e, err
	}
	e.FSID = strings.ToLower(e.FSID)
	switch {
	case e.Dataset == "" || !writable(e.Dataset):
		return e, serve.Refuse(serve.Invalid, "%q is not the name of a dataset", e.Dataset)
	case !path.IsAbs(e.Path) || path.Clean(e.Path) != e.Path || e.Path == "/":
		return e, serve.Refuse(serve.Invalid, "%q cannot be exported: use a plain absolute mountpoint other than /", e.Path)
	case len(e.Path) > maxPath || !writable(e.Path):
		return e, serve.Refuse(serve.Invalid, "%q cannot be exported: use a mountpoint of at most %d bytes, "+
			"without control characters or a backslash before digits", e.Path, maxPath)
	case !uuidPattern.MatchString(e.FSID):
		return e, serve.Refuse(serve.Invalid, "the fsid %q is not a UUID", e.FSID)
	}

	var clients []Client
	for _, client := range e.Clients {
		if !client.Network.IsValid() {
			return e, serve.Refuse(serve.Invalid, "a client of %s has no network: give it an address or a CIDR", e.Path)
		}
		if client.FSID != "" && !uuidPattern.MatchString(client.FSID) {
			return e, serve.Refuse(serve.Invalid, "the fsid %q is not a UUID", client.FSID)
		}
		if client.FSID == e.FSID {
			client.FSID = ""
		}
		client.Network = canonical(client.Network)
		if slices.ContainsFunc(clients, func(other Client) bool { return other.Network == client.Network }) {
			return e, serve.Refuse(serve.Invalid, "two clients mean the same network, %s: remove one", client.Network)
		}
		clients = append(clients, client)
	}
	// Among networks that hold an address, mountd takes the first.
	slices.SortFunc(clients, func(a, b Client) int {
		return cmp.Or(cmp.Compare(hostBits(a.Network), hostBits(b.Network)), a.Network.Addr().Compare(b.Network.Addr()))
	})
	e.Clients = clients
	return e, nil
}

func hostBits(network netip.Prefix) int { return network.Addr().BitLen() - network.Bits() }

// writable reports whether text comes back unchanged from an exports file. exportfs decodes what it has
// just decoded, so no escape can stand for a backslash that has three octal digits after it.
func writable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl) && !octalEscape.MatchString(text)
}
