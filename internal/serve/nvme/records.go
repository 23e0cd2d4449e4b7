package nvme

import (
	"slices"

	"github.com/zfs-operator/zfs-operator/internal/serve"
)

// record is a saved subsystem. It implements serve.TargetRecord.
type record struct {
	Subsystem
	// Withdrawn is set while the subsystem is torn down, so that a reboot does not bring it back.
	Withdrawn bool `json:"withdrawn,omitempty"`
	// Fencing is set from before a host is unlinked until its connections have ended. Configfs shows nothing of those.
	Fencing bool `json:"fencing,omitempty"`
	// Opened is what the namespace has open, which configfs does not show either.
	Opened opened `json:"opened"`
}

type opened struct {
	Number serve.DeviceNumber `json:"number"`
	Size   int64              `json:"size"`
}

func (r record) Export() Subsystem { return r.Subsystem }
func (r record) Active() bool      { return !r.Withdrawn }

func (r record) Retired() record {
	r.Withdrawn, r.Hosts, r.Keys = true, nil, Keys{}
	return r
}

func (r record) SameClaim(other record) bool {
	return r.NQN == other.NQN && r.UUID == other.UUID && r.Port == other.Port && r.Dataset == other.Dataset &&
		r.Device == other.Device && r.Keys == other.Keys && slices.Equal(r.Hosts, other.Hosts)
}

func (r record) Against(other record) error {
	switch {
	case r.NQN == other.NQN:
		return nameTaken(r.NQN, other.Owner)
	case r.Dataset == other.Dataset, r.Device == other.Device:
		return serve.ZvolTaken(r.Dataset, other.Owner)
	case r.UUID == other.UUID:
		return uuidTaken(r.UUID, other.Owner)
	case r.Port == other.Port:
		return portTaken(r.Port, other.Owner)
	case r.Keys.agree(other.Keys):
		return nil
	}
	for _, name := range r.Hosts {
		if slices.Contains(other.Hosts, name) {
			return keysDiffer(name, other.Owner)
		}
	}
	return nil
}
