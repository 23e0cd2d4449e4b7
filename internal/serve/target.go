package serve

import (
	"net/netip"
	"path"
	"regexp"
	"slices"
	"time"
)

// Patience bounds a call on a target. Ending a session waits for its I/O, which on a suspended pool never finishes.
const Patience = 2 * time.Minute

// A comma or a newline would start another option of an LIO backstore. Udev writes a space as a plus.
var devicePattern = regexp.MustCompile(`^/dev/zvol/[-A-Za-z0-9_.:+@ /]{1,255}$`)

// CheckZvol refuses a target that names no zvol, or a device that is not one.
func CheckZvol(target, dataset, device string) error {
	switch {
	case dataset == "":
		return Refuse(Invalid, "the target %s names no zvol", target)
	case !devicePattern.MatchString(device) || path.Clean(device) != device:
		return Refuse(Invalid, "%q is not the path of a zvol under /dev/zvol", device)
	}
	return nil
}

// DeviceInUse is the refusal of a zvol that something on the node holds.
func DeviceInUse(device string) error {
	return Refuse(Conflict, "%s is in use on the node, by a mount, LVM, mdraid or another target: "+
		"release it (lsblk shows what holds it)", device)
}

// ListenAddresses checks a target's addresses, and returns a copy with IPv4 ones in their own form.
func ListenAddresses(target string, addresses []netip.Addr) ([]netip.Addr, error) {
	if len(addresses) == 0 {
		return nil, Refuse(Invalid, "the target %s has no address to listen on: give the node one", target)
	}
	var checked []netip.Addr
	for _, given := range addresses {
		addr := given.Unmap()
		if !addr.IsValid() || addr.IsUnspecified() || addr.IsMulticast() || given.Zone() != "" || addr.Is6() && addr.IsLinkLocalUnicast() {
			return nil, Refuse(Invalid, "a target cannot listen on %s: use one address of the node, and no link-local one", given)
		}
		checked = append(checked, addr)
	}
	return checked, nil
}

// AddressMissing is the refusal of an address that the node does not have.
func AddressMissing(addr netip.Addr) error {
	return Refuse(Unavailable, "the node does not have the address %s, so nobody can reach the target there: "+
		"bring the address up, or correct the node's addresses", addr)
}

// Portals returns each address once, with the port.
func Portals(addresses []netip.Addr, port uint16) []string {
	var portals []string
	for _, addr := range addresses {
		if portal := netip.AddrPortFrom(addr.Unmap(), port).String(); !slices.Contains(portals, portal) {
			portals = append(portals, portal)
		}
	}
	return portals
}
