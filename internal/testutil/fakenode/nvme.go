package fakenode

import (
	"context"
	"maps"
	"slices"

	"github.com/zfs-operator/zfs-operator/internal/serve/nvme"
)

// Subsystems returns what is served by NVMe/TCP, by owner.
func (h *Host) Subsystems() map[string]nvme.Subsystem {
	defer h.lock()()
	return maps.Clone(h.subsystems)
}

type nvmeServer struct{ *Host }

func (s nvmeServer) FreePort(_ context.Context, _ string, avoid []uint16) (uint16, error) {
	return slices.Max(append(avoid, 4419)) + 1, nil
}

func (s nvmeServer) Serve(_ context.Context, subsystem nvme.Subsystem) error {
	return s.do("nvme serve "+subsystem.Owner, func() { s.subsystems[subsystem.Owner] = subsystem })
}

func (s nvmeServer) Drop(_ context.Context, owner string, hosts []string) error {
	return s.do("nvme drop "+owner, func() {
		if subsystem, ok := s.subsystems[owner]; ok {
			subsystem.Hosts = slices.DeleteFunc(slices.Clone(subsystem.Hosts), func(name string) bool { return slices.Contains(hosts, name) })
			s.subsystems[owner] = subsystem
		}
	})
}

func (s nvmeServer) Withdraw(_ context.Context, owner string) error {
	return s.do("nvme withdraw "+owner, func() { delete(s.subsystems, owner) })
}

func (s nvmeServer) Saved(owner string) (*nvme.Subsystem, error) {
	if subsystem, ok := s.Subsystems()[owner]; ok {
		return &subsystem, nil
	}
	return nil, nil
}

func (s nvmeServer) List() ([]nvme.Subsystem, error) {
	return slices.Collect(maps.Values(s.Subsystems())), nil
}

func (s nvmeServer) Connected(context.Context, nvme.Subsystem) ([]string, error) { return nil, nil }
func (s nvmeServer) Check(context.Context) error                                 { return s.call("nvme check", false, nil) }
