package fakenode

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/zfs-operator/zfs-operator/internal/serve/iscsi"
	"github.com/zfs-operator/zfs-operator/internal/serve/nfs"
	"github.com/zfs-operator/zfs-operator/internal/serve/smb"
)

// Shares returns what is served by NFS, by owner.
func (h *Host) Shares() map[string]nfs.Export {
	defer h.lock()()
	return maps.Clone(h.shares)
}

// Targets returns what is served by iSCSI, by owner.
func (h *Host) Targets() map[string]iscsi.Target {
	defer h.lock()()
	return maps.Clone(h.targets)
}

func (h *Host) do(line string, effect func()) error {
	return h.call(line, false, func() error {
		effect()
		return nil
	})
}

type nfsServer struct{ *Host }

func (s nfsServer) Serve(_ context.Context, export nfs.Export) error {
	return s.do("nfs serve "+export.Owner, func() { s.shares[export.Owner] = export })
}

// Restrict keeps the clients that are allowed at all.
func (s nfsServer) Restrict(_ context.Context, owner string, allowed []nfs.Client) error {
	defer s.lock()()
	if export, ok := s.shares[owner]; ok {
		export.Clients = slices.DeleteFunc(slices.Clone(export.Clients), func(c nfs.Client) bool {
			_, ok := nfs.Match(allowed, c.Network)
			return !ok
		})
		s.shares[owner] = export
	}
	return nil
}

func (nfsServer) Sideline(context.Context, string) error                  { return nil }
func (nfsServer) Confine(context.Context, []netip.Addr) (string, error)   { return "", nil }
func (nfsServer) Connected(context.Context, nfs.Export) ([]string, error) { return nil, nil }

func (s nfsServer) Withdraw(_ context.Context, owner string) error {
	return s.do("nfs withdraw "+owner, func() { delete(s.shares, owner) })
}

func (s nfsServer) Saved(owner string) (*nfs.Export, error) {
	if export, ok := s.Shares()[owner]; ok {
		return &export, nil
	}
	return nil, nil
}

func (s nfsServer) List() ([]nfs.Export, error) { return slices.Collect(maps.Values(s.Shares())), nil }

func (s nfsServer) Release(context.Context) (time.Duration, error) {
	return 0, s.call("nfs release", false, nil)
}

func (s nfsServer) Restore(context.Context) error { return s.call("nfs restore", false, nil) }
func (s nfsServer) Check(context.Context) error   { return s.call("nfs check", false, nil) }

type iscsiServer struct{ *Host }

func (s iscsiServer) Serve(_ context.Context, target iscsi.Target) error {
	return s.do("iscsi serve "+target.Owner, func() { s.targets[target.Owner] = target })
}

func (s iscsiServer) Withdraw(_ context.Context, owner string) error {
	return s.do("iscsi withdraw "+owner, func() { delete(s.targets, owner) })
}

func (s iscsiServer) Drop(_ context.Context, owner string, initiators []string) error {
	return s.do("iscsi drop "+owner, func() {
		if target, ok := s.targets[owner]; ok {
			target.Initiators = slices.DeleteFunc(slices.Clone(target.Initiators), func(name string) bool { return slices.Contains(initiators, name) })
			s.targets[owner] = target
		}
	})
}

func (s iscsiServer) Saved(owner string) (*iscsi.Target, error) {
	if target, ok := s.Targets()[owner]; ok {
		return &target, nil
	}
	return nil, nil
}

func (s iscsiServer) List() (list []iscsi.Target, _ error) {
	targets := s.Targets()
	for _, owner := range slices.Sorted(maps.Keys(targets)) {
		list = append(list, targets[owner])
	}
	return list, nil
}

func (s iscsiServer) Connected(context.Context, iscsi.Target) ([]string, error) { return nil, nil }
func (s iscsiServer) Check(context.Context) error                               { return s.call("iscsi check", false, nil) }

// smbServer shares nothing: a share needs its directory, which the fake does not make.
type smbServer struct{ *Host }

func (s smbServer) Serve(context.Context, smb.Share) error   { return s.unknown("smb serve") }
func (smbServer) Withdraw(context.Context, string) error     { return nil }
func (smbServer) List() ([]smb.Share, error)                 { return nil, nil }
func (smbServer) SetVersions(smb.Share, []smb.Version) error { return nil }
func (smbServer) Restore(context.Context) error              { return nil }
func (s smbServer) Check(context.Context) error              { return s.call("smb check", false, nil) }

func (smbServer) Restrict(context.Context, string, func(string) (bool, bool)) error { return nil }
func (smbServer) Release(context.Context, []string) error                           { return nil }
func (smbServer) CanConfine(context.Context) (bool, error)                          { return true, nil }
func (smbServer) Connected(context.Context, smb.Share) ([]string, error)            { return nil, nil }

func (nfsServer) ReplacesGroups(context.Context, uint32) (bool, error) { return false, nil }
