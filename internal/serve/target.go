package serve

import (
	"context"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"time"

	"github.com/zfs-operator/zfs-operator/internal/host"
	"github.com/zfs-operator/zfs-operator/internal/host/keylock"
)

// patience bounds a call on a target. Ending a session waits for its I/O, which on a suspended pool never finishes.
const patience = 2 * time.Minute

// TargetRecord is a Record that holds an export of type E.
type TargetRecord[R any, E Export] interface {
	Record[R]
	Export() E
}

// Targets is what the servers of iSCSI and NVMe/TCP embed: their records, and a lock for each owner.
type Targets[R TargetRecord[R, E], E Export] struct {
	Records Records[R]
	locks   keylock.Locker
}

// WithLock runs one piece of work at a time on an owner's target, and gives up waiting for it after a while.
func (t *Targets[R, E]) WithLock(ctx context.Context, owner string, work func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return t.locks.Do(ctx, owner, func() error { return work(ctx) })
}

// LoadModules makes configfs ready for a protocol, unless it is.
func (t *Targets[R, E]) LoadModules(ctx context.Context, mods Modules, run host.Runner, m Machine) error {
	// No owner's name has a space, so this key is none of theirs.
	return t.locks.Do(ctx, "the kernel's modules", func() error { return mods.start(ctx, run, m) })
}

// Saved returns the owner's target, or nil if it has none. After an interrupted Withdraw it admits nobody.
func (t *Targets[R, E]) Saved(owner string) (*E, error) {
	saved, err := t.Records.Get(owner)
	if saved == nil {
		return nil, err
	}
	return new((*saved).Export()), nil
}

// List returns the targets to serve at boot, which leaves out any whose Withdraw has begun.
// With an error, it still returns those that it could read.
func (t *Targets[R, E]) List() (exports []E, _ error) {
	saved, err := t.Records.active()
	for _, one := range saved {
		exports = append(exports, one.Export())
	}
	return exports, err
}

// A comma or a newline would start another option of an LIO backstore. Udev writes a space as a plus.
var devicePattern = regexp.MustCompile(`^/dev/zvol/[-A-Za-z0-9_.:+@ /]{1,255}$`)

// CheckTarget checks a target's zvol and addresses, and returns a copy of those with IPv4 ones in their own form.
func CheckTarget(target, dataset, device string, addresses []netip.Addr) ([]netip.Addr, error) {
	switch {
	case dataset == "":
		return nil, Refuse(Invalid, "the target %s names no zvol", target)
	case !devicePattern.MatchString(device) || path.Clean(device) != device:
		return nil, Refuse(Invalid, "%q is not the path of a zvol under /dev/zvol", device)
	case len(addresses) == 0:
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

// DeviceInUse is the refusal of a zvol that something on the node holds.
func DeviceInUse(device string) error {
	return Refuse(Conflict, "%s is in use on the node, by a mount, LVM, mdraid or another target: "+
		"release it (lsblk shows what holds it)", device)
}

// ZvolTaken is the refusal of a zvol that another target serves.
func ZvolTaken(dataset, holder string) error {
	return Refuse(Conflict, "the zvol %s is already served by %s: remove one of the two", dataset, holder)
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
