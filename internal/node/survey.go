package node

import (
	"context"
	"errors"
	"slices"

	"github.com/zfs-operator/zfs-operator/internal/disks"
	"github.com/zfs-operator/zfs-operator/internal/host"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// Survey is what is on the node's disks.
type Survey struct {
	Disks      disks.Inventory
	Importable []zfs.Importable
	// Candidates are the devices that were searched for pools, and that an import may use.
	Candidates []string
}

// Survey reads the inventory and searches the local disks for pools. With an error, Disks may still be set.
func (n *Node) Survey(ctx context.Context) (s Survey, err error) {
	err = n.ZFS.WithoutTemporaryImports(ctx, func() error {
		s, err = n.survey(ctx, nil)
		return err
	})
	return s, err
}

// CachedSurvey repeats the last search's result while the same disks are in no imported pool, so that they can sleep.
// It is for a status, and never for a decision.
func (n *Node) CachedSurvey(ctx context.Context) (Survey, error) {
	return n.survey(ctx, n.lastSearch.Load())
}

type search struct {
	candidates []string
	found      []zfs.Importable
}

func (n *Node) survey(ctx context.Context, last *search) (Survey, error) {
	inv, err := n.Disks.Scan(ctx)
	if err != nil {
		return Survey{}, err
	}
	s := Survey{Disks: inv}
	imported, err := n.ZFS.Imported()
	if err != nil {
		return s, err
	}
	for _, pool := range imported {
		members, err := n.ZFS.Members(ctx, pool)
		// One pool's trouble must not stop the others. Its disks are not blank, whatever else is known of them.
		if err != nil && !errors.Is(err, zfs.ErrSuspended) && !errors.Is(err, zfs.ErrNotImported) && !errors.Is(err, host.ErrStuck) {
			return s, err
		}
		inv.MarkPool(pool, members)
	}
	if s.Candidates = inv.ImportCandidates(); last != nil && slices.Equal(last.candidates, s.Candidates) {
		s.Importable = last.found
		return s, nil
	}
	n.lastSearch.Store(nil)
	if len(s.Candidates) == 0 {
		return s, nil
	}
	err = n.Disks.WithLock(ctx, func() (err error) {
		if s.Importable, err = n.ZFS.FindPools(ctx, s.Candidates); err == nil {
			n.lastSearch.Store(&search{s.Candidates, s.Importable})
		}
		return err
	})
	return s, err
}

// ByGUID returns the importable pool with this GUID, or nil.
func (s Survey) ByGUID(guid string) *zfs.Importable {
	if i := slices.IndexFunc(s.Importable, func(p zfs.Importable) bool { return p.GUID == guid }); i >= 0 {
		return &s.Importable[i]
	}
	return nil
}
