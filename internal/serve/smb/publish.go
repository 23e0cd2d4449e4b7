package smb

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/zfs-operator/zfs-operator/internal/host"
	"github.com/zfs-operator/zfs-operator/internal/serve"
)

// arrangement is what can be served with one table of mounts. It is kept, since each share's pass publishes all shares.
type arrangement struct {
	mounts *serve.MountTable
	// records are retired if they cannot be served.
	records []record
	viewErr error
	// file is what render has made of the records and these refusals.
	file     []byte
	refusals string
}

// arrange keeps the views, and finds the shares that cannot be served.
func (s *Server) arrange() (*arrangement, error) {
	mounts, err := s.mounts.Read()
	if err != nil || (s.arranged != nil && s.arranged.mounts == mounts) {
		return s.arranged, err
	}
	a := &arrangement{mounts: mounts, records: s.all()}
	for i := range a.records {
		r := &a.records[i]
		err := r.keepView(mounts)
		r.Retired, a.viewErr = r.Retired || err != nil || mounts.Require(r.Dataset, r.Path) != nil, errors.Join(a.viewErr, err)
	}
	// If a view was mounted just now, the same table would later mean that it is gone again.
	if after, _ := s.mounts.Read(); after == mounts && a.viewErr == nil {
		s.arranged = a
	}
	return a, nil
}

// publish writes our file, and has Samba read it.
func (s *Server) publish(ctx context.Context) error {
	a, err := s.arrange()
	if err != nil {
		return err
	}
	var includeErr error
	if slices.ContainsFunc(a.records, func(r record) bool { return !r.Retired }) {
		includeErr = s.link()
	}
	var refusals string
	if len(a.records) > 0 {
		if refusals, err = s.refusals(ctx); err != nil {
			return err
		}
	}
	if a.file == nil || a.refusals != refusals {
		a.file, a.refusals = []byte(render(a.records, refusals)), refusals
	}
	written, writeErr := host.WriteFile(filepath.Join(s.root, ownFile), a.file, 0o644)
	s.labelOwnFiles(ctx)
	if s.reloaded = s.reloaded && !written; s.reloaded || writeErr != nil || includeErr != nil {
		return errors.Join(writeErr, includeErr, a.viewErr)
	}
	err = s.tell(ctx, "reload-config")
	s.reloaded = err == nil
	return errors.Join(err, a.viewErr)
}
