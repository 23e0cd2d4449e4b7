package nvme

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/zfs-operator/zfs-operator/internal/serve"
)

const (
	maxNQN       = 223
	discoveryNQN = "nqn.2014-08.org.nvmexpress.discovery"
)

// Subsystem serves one zvol as its only namespace, which has the number 1.
type Subsystem struct {
	// Owner names the object that wants the subsystem. Each has at most one.
	Owner string `json:"owner"`
	NQN   string `json:"nqn"`
	// UUID is the namespace's. Its first 20 hex digits are the subsystem's serial number.
	UUID string `json:"uuid"`
	// Port is a TCP port for this subsystem alone, from FreePort. A host gives its device up for good
	// when it reaches a port that lacks its subsystem, and keeps trying while nothing listens.
	Port uint16 `json:"port"`
	// Dataset is the zvol's name in ZFS, and Device its link under /dev/zvol.
	Dataset string `json:"dataset"`
	Device  string `json:"device"`
	// Addresses are where the subsystem listens.
	Addresses []netip.Addr `json:"addresses"`
	// Hosts are the NQNs that are admitted, in their exact letter case. With none, nobody is.
	Hosts []string `json:"hosts,omitempty"`
	// Keys, if set, are asked of every host that connects. An open connection stays open when they change.
	Keys Keys `json:"keys,omitzero"`
}

// Ref implements serve.Export.
func (s Subsystem) Ref() serve.Ref {
	return serve.Ref{Owner: s.Owner, Dataset: s.Dataset, Serial: s.UUID}
}

// Portals returns each address with its port, such as 192.0.2.11:4420 or [2001:db8::11]:4420.
func (s Subsystem) Portals() []string { return serve.Portals(s.Addresses, s.Port) }

func (s Subsystem) serial() string { return strings.ReplaceAll(s.UUID, "-", "")[:20] }

var nqnPattern = regexp.MustCompile(`^nqn\.[0-9]{4}-[0-9]{2}\.[-A-Za-z0-9.:_]+$`)

func validNQN(name string) bool {
	return len(name) <= maxNQN && nqnPattern.MatchString(name) && name != discoveryNQN
}

// normalized checks the subsystem, and returns a copy in the one form that is saved and served.
func (s Subsystem) normalized() (Subsystem, error) {
	if err := serve.CheckOwner(s.Owner); err != nil {
		return s, err
	}
	id, err := uuid.Parse(s.UUID)
	switch {
	case !validNQN(s.NQN):
		return s, serve.Refuse(serve.Invalid, "%q is not a subsystem's name: write one such as nqn.2005-10.org.example:disk", s.NQN)
	case err != nil || id == uuid.Nil:
		return s, serve.Refuse(serve.Invalid, "%q is not a namespace's UUID: make one with uuidgen", s.UUID)
	case s.Port < firstPort || s.Port > lastPort:
		return s, serve.Refuse(serve.Invalid, "a subsystem cannot have the port %d: use %d to %d", s.Port, firstPort, lastPort)
	}
	s.UUID = id.String()
	if s.Addresses, err = serve.CheckTarget(s.NQN, s.Dataset, s.Device, s.Addresses); err != nil {
		return s, err
	}
	for _, name := range s.Hosts {
		if !validNQN(name) {
			return s, serve.Refuse(serve.Invalid, "%q is not a host's NQN: on Linux it is in /etc/nvme/hostnqn", name)
		}
	}
	s.Hosts = slices.Compact(slices.Sorted(slices.Values(s.Hosts)))
	if s.Keys == (Keys{}) {
		return s, nil
	}
	return s, s.Keys.Validate()
}
