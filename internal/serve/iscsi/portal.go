package iscsi

import (
	"errors"
	"net/netip"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/zfs-operator/zfs-operator/internal/serve"
)

// setPortals adds before it removes, so that a portal that cannot be made does not cost the ones that work.
func (t *tree) setPortals(want Target) {
	dir, portals := path.Join(groupDir(want.Name), "np"), want.Portals()
	old := t.List(dir)
	for _, portal := range old {
		if isWildcard(path.Base(portal)) {
			t.Remove(portal) // it holds the port against all the others
		}
	}
	for _, portal := range portals {
		if t.Err != nil {
			return // an earlier step's EINVAL says nothing about the port
		}
		t.Mkdir(path.Join(dir, portal))
		// LIO turns a failed bind into EINVAL.
		if errors.Is(t.Err, unix.EINVAL) || errors.Is(t.Err, unix.EADDRINUSE) {
			t.Err = nil
			t.Fail(t.portTaken(portal))
		}
	}
	for _, portal := range old {
		if !slices.Contains(portals, path.Base(portal)) {
			t.Remove(portal)
		}
	}
}

func isWildcard(portal string) bool {
	at, err := netip.ParseAddrPort(portal)
	return err == nil && at.Addr().IsUnspecified() && at.Port() == port
}

func (t *tree) portTaken(wanted string) error {
	for _, name := range t.targets() {
		for _, group := range t.groups(name) {
			for _, dir := range t.List(path.Join(group, "np")) {
				if portal := path.Base(dir); isWildcard(portal) {
					return serve.Refuse(serve.Conflict, "cannot listen on %s, because the target %s listens on every address (%s): "+
						"replace that portal with one for each address that it needs", wanted, name, portal)
				}
			}
		}
	}
	return serve.Refuse(serve.Conflict, "cannot listen on %s: if ss -ltnp on the node shows another program on the port, "+
		"such as tgtd, stop it; otherwise dmesg says why", wanted)
}

// checkAddresses is needed because LIO binds to any address without complaint, the host's or not.
func checkAddresses(m serve.Machine, want Target) error {
	have, err := m.Addresses()
	if err != nil {
		return err
	}
	for _, addr := range want.Addresses {
		if !slices.Contains(have, addr) {
			return serve.AddressMissing(addr)
		}
	}
	return nil
}
