package nvme

import (
	"cmp"
	"errors"
	"net/netip"
	"path"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/zfs-operator/zfs-operator/internal/serve"
)

// A port in nvmet is one address with one TCP port, and its name is a 16-bit id. It has no room for a mark.
// So the upper half of the ids is divided among the TCP ports, with one id for each address that a node can have.
const (
	portsDir   = "nvmet/ports"
	firstID    = 1 << 15
	idsPerPort = 8
	firstPort  = 4420
	lastPort   = firstPort + firstID/idsPerPort - 1
)

// portDirs returns the places for a TCP port.
func portDirs(port uint16) []string {
	dirs := make([]string, idsPerPort)
	for i := range dirs {
		dirs[i] = path.Join(portsDir, strconv.Itoa(firstID+int(port-firstPort)*idsPerPort+i))
	}
	return dirs
}

// portAt returns the TCP port that a directory is a place for, or 0.
func portAt(dir string) uint16 {
	id, err := strconv.ParseUint(path.Base(dir), 10, 16)
	if err != nil || id < firstID {
		return 0
	}
	return uint16(firstPort + (id-firstID)/idsPerPort)
}

func portLink(dir, nqn string) string { return path.Join(dir, "subsystems", nqn) }

// ownsPort reports whether a directory is a port as we make them, whole or in part, that serves no other subsystem.
func (t *tree) ownsPort(dir, nqn string) bool {
	if portAt(dir) == 0 || !t.Exists(dir) {
		return false
	}
	service := t.Get(dir, "addr_trsvcid")
	return (service == "" || service == strconv.Itoa(int(portAt(dir)))) &&
		!slices.ContainsFunc(t.List(path.Join(dir, "subsystems")), func(link string) bool { return link != portLink(dir, nqn) })
}

// openPorts goes on after an address that cannot be had, and adds before it removes, so that the others work.
func (t *tree) openPorts(want Subsystem) {
	open := map[netip.Addr]bool{}
	var free, stale []string
	for _, dir := range portDirs(want.Port) {
		addr, _ := netip.ParseAddr(t.Get(dir, "addr_traddr"))
		linked := t.Exists(portLink(dir, want.NQN))
		switch own := t.ownsPort(dir, want.NQN); {
		case linked && slices.Contains(want.Addresses, addr):
			open[addr] = true
		case linked && own:
			stale = append(stale, dir)
		case own || !t.Exists(dir):
			free = append(free, dir)
		}
	}
	var refusal error
	for _, addr := range want.Addresses {
		if open[addr] {
			continue
		}
		if len(free) == 0 && len(stale) > 0 {
			t.removePort(stale[0], want.NQN)
			free, stale = stale[:1], stale[1:]
		}
		if len(free) == 0 {
			t.Fail(portTaken(want.Port, "ports in nvmet that somebody else made"))
			return
		}
		refusal = cmp.Or(refusal, t.openPort(free[0], addr, want))
		open[addr], free = true, free[1:]
	}
	t.Fail(refusal)
	for _, dir := range slices.Concat(stale, free) {
		t.removePort(dir, want.NQN)
	}
}

// openPort returns why the kernel cannot listen. It starts to when the subsystem is linked, and not before.
func (t *tree) openPort(dir string, addr netip.Addr, want Subsystem) (refusal error) {
	family := "ipv6"
	if addr.Is4() {
		family = "ipv4"
	}
	t.Mkdir(dir)
	t.Set(dir, "addr_trsvcid", strconv.Itoa(int(want.Port)))
	t.Set(dir, "addr_trtype", "tcp")
	t.Set(dir, "addr_adrfam", family)
	t.Set(dir, "addr_traddr", addr.String())
	t.Link(portLink(dir, want.NQN), subsystemDir(want.NQN))
	switch {
	case errors.Is(t.Err, unix.EADDRINUSE):
		refusal, t.Err = portTaken(want.Port, "another program or target (ss -ltnp on the node names it)"), nil
	case errors.Is(t.Err, unix.EADDRNOTAVAIL):
		refusal, t.Err = serve.AddressMissing(addr), nil
	}
	return refusal
}

func (t *tree) removePort(dir, nqn string) {
	t.Remove(portLink(dir, nqn))
	t.Remove(dir)
}

// closePorts ends every connection to a subsystem. Unlinking it shuts the sockets, and only removing the port
// waits for the commands that have already arrived. The TCP port may be 0 if it is not known.
func (t *tree) closePorts(nqn string, port uint16) {
	var own []string
	for _, dir := range t.List(portsDir) {
		linked := t.Exists(portLink(dir, nqn))
		if (linked || portAt(dir) == port) && t.ownsPort(dir, nqn) {
			own = append(own, dir)
		} else if linked {
			t.Fail(serve.Refuse(serve.Conflict, "no host can be cut off from %s while it is on a port that somebody else made or uses: "+
				"remove the link %s in configfs", nqn, portLink(dir, nqn)))
		}
	}
	for _, dir := range own {
		t.Remove(portLink(dir, nqn))
	}
	for _, dir := range own {
		t.Remove(dir)
	}
}
