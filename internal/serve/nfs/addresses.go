package nfs

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"
)

const addressesKey = "nfs-addresses"

// Confine makes the server take new connections on these addresses only, or with none on all.
// The kernel cannot do that for single exports, so while somebody else has one it stays open, and that path is returned.
func (s *Server) Confine(ctx context.Context, addresses []netip.Addr) (theirs string, err error) {
	if saved, err := s.addresses.Get(addressesKey); len(addresses) == 0 && saved == nil && err == nil {
		return "", nil
	}
	var found string
	err = s.change(ctx, func(foreign foreignExports) (err error) {
		if len(addresses) == 0 {
			return errors.Join(s.filter(nil), s.addresses.Delete(addressesKey))
		}
		if err := s.addresses.Put(addressesKey, addresses); err != nil {
			return err
		}
		found, err = s.confine(addresses, foreign)
		return err
	})
	if err != nil {
		return "", err
	}
	return found, nil
}

func (s *Server) confine(addresses []netip.Addr, foreign foreignExports) (theirs string, err error) {
	live, err := s.etab.Read()
	if err != nil {
		return "", err
	}
	paths := slices.Collect(maps.Keys(live))
	for _, file := range foreign {
		paths = slices.AppendSeq(paths, maps.Keys(file.rules))
	}
	ours := map[string]bool{}
	for _, e := range withSnapshots(s.records.matching(every)) {
		ours[e.Path] = true
	}
	if paths = slices.DeleteFunc(paths, func(path string) bool { return ours[path] }); len(paths) > 0 {
		return slices.Min(paths), s.filter(nil)
	}
	return "", s.filter(addresses)
}

func (s *Server) restoreAddresses(foreign foreignExports) error {
	saved, err := s.addresses.Get(addressesKey)
	if saved != nil {
		_, err = s.confine(*saved, foreign)
	}
	return err
}
