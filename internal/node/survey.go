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
// It reads their labels itself, because zpool import would hold the disks and make somebody's zpool create fail.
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
	// of has the fingerprints of the candidates, and the names of the imported pools.
	of    []string
	found []zfs.Importable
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
		if err != nil && !cannotAsk(err) {
			return s, err
		}
		inv.MarkPool(pool, members)
	}
	candidates, now := inv.ImportCandidates(), &search{of: slices.Clone(imported)}
	for _, dev := range candidates {
		s.Candidates, now.of = append(s.Candidates, dev.Path), append(now.of, dev.Fingerprint())
	}
	if last != nil && slices.Equal(last.of, now.of) {
		s.Importable = last.found
		return s, nil
	}
	n.lastSearch.Store(nil)
	if len(candidates) == 0 {
		return s, nil
	}
	var labels []disks.Label
	if err := n.Disks.WithLock(ctx, func() (err error) {
		labels, err = n.Disks.ReadLabels(ctx, candidates)
		return err
	}); err != nil {
		return s, err
	}
	if s.Importable, err = n.notImported(ctx, disks.PoolsOf(labels)); err == nil && !slices.ContainsFunc(labels, func(l disks.Label) bool { return l.Failure != "" }) {
		now.found = slices.Clone(s.Importable)
		n.lastSearch.Store(now)
	}
	return s, err
}

// cannotAsk recognises the error of a pool that is in no state to answer.
func cannotAsk(err error) bool {
	return errors.Is(err, zfs.ErrSuspended) || errors.Is(err, zfs.ErrNotImported) || errors.Is(err, host.ErrStuck)
}

// notImported drops the pools that are imported. Their labels are also on the disks that they have lost or replaced.
func (n *Node) notImported(ctx context.Context, pools []disks.LabelledPool) (importable []zfs.Importable, err error) {
	for _, pool := range pools {
		namesake, err := n.ZFS.PoolGUID(ctx, pool.Name)
		switch {
		case errors.Is(err, zfs.ErrNotImported) || err == nil && namesake != pool.GUID:
			importable = append(importable, zfs.Importable{Name: pool.Name, GUID: pool.GUID, State: pool.State, Message: pool.Message, Members: pool.Paths})
		case err != nil && !cannotAsk(err):
			return nil, err
		}
	}
	return importable, nil
}

// ByGUID returns the importable pool with this GUID, or nil.
func (s Survey) ByGUID(guid string) *zfs.Importable {
	if i := slices.IndexFunc(s.Importable, func(p zfs.Importable) bool { return p.GUID == guid }); i >= 0 {
		return &s.Importable[i]
	}
	return nil
}
