package transfer

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"math"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/schedule/retention"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// Source is a dataset to be copied.
type Source struct {
	// Dataset is the object's name, and Path the full name in ZFS.
	Dataset, Path, GUID string
	Encrypted           bool
}

// SourceZFS is the part of a zfs.Client that a Sender uses.
type SourceZFS interface {
	ReadLineages(ctx context.Context, depth int, names ...string) (map[string]*zfs.Lineage, error)
	SnapshotAtomically(ctx context.Context, datasets []string, name string, owner zfs.Owner) error
	Bookmark(ctx context.Context, dataset, name string) error
	DestroyBookmark(ctx context.Context, dataset, name string) error
	DestroySnapshots(ctx context.Context, dataset string, names []string) error
	Estimate(ctx context.Context, s zfs.Stream) (zfs.Estimate, error)
	Send(ctx context.Context, s zfs.Stream, take func(io.Reader) error) error
}

// Reporter is told how a run goes for each Dataset.
type Reporter interface {
	// Found gives the time of the copy's newest snapshot of ours, or zero.
	Found(dataset string, syncedTo time.Time)
	Sending(dataset string, progress *Progress)
	Sent(dataset string, syncedTo time.Time)
	// Done comes last, and once.
	Done(dataset string, err error)
}

// Sender is one run of a Replication on one node. It keeps nothing: what is left to do follows from the disks.
type Sender struct {
	Replication string
	ZFS         SourceZFS
	Target      Target
	Report      Reporter
	// Outdated reports whether a snapshot of this time is too old by now. The zero time is.
	Outdated func(taken time.Time) bool
	// Limit is the limit on bandwidth, or nil.
	Limit *rate.Limiter

	// unreachable is the error of a target that has gone. It spares the other Datasets the wait.
	unreachable error
}

// Run brings the copies up to date, one after the other.
func (s *Sender) Run(ctx context.Context, sources []Source) {
	var names []string
	pools := map[string][]Source{}
	for _, source := range sources {
		names = append(names, source.Dataset)
		pools[zfs.PoolOf(source.Path)] = append(pools[zfs.PoolOf(source.Path)], source)
	}
	copies, err := s.Target.State(ctx, names)
	if err != nil {
		s.failAll(sources, err)
		return
	}
	var open []*history
	for _, pool := range slices.Sorted(maps.Keys(pools)) {
		open = append(open, s.compare(ctx, pools[pool], copies)...)
	}
	open = s.runStep(ctx, open, func(h *history) error { return s.resume(ctx, h) })
	refusals := s.snapshot(ctx, open)
	for _, h := range open {
		err := refusals[h]
		if err == nil && h.next != nil {
			err = s.transfer(ctx, h, h.stream(), 0)
		}
		if err == nil && s.Outdated(h.syncedTo()) {
			// A Dataset that is due gets no snapshot once the target is unreachable.
			err = s.unreachable
		}
		s.finish(ctx, h, err)
	}
}

func (s *Sender) failAll(sources []Source, err error) {
	for _, source := range sources {
		s.Report.Done(source.Dataset, err)
	}
}

// runStep runs a step on each history. It returns those for which it worked, and finishes the others.
func (s *Sender) runStep(ctx context.Context, open []*history, do func(*history) error) []*history {
	return slices.DeleteFunc(open, func(h *history) bool {
		err := do(h)
		if err != nil {
			s.finish(ctx, h, err)
		}
		return err != nil
	})
}

// finish prunes the source where that is safe, and reports the outcome of a Dataset.
func (s *Sender) finish(ctx context.Context, h *history, err error) {
	diverged := hasReason(err, v1alpha1.ReasonDiverged)
	if diverged {
		// It may be long until a person acts, and a snapshot would hold space all that time.
		h.next = nil
	}
	// Any of our snapshots may be the one that an unread token needs.
	if ctx.Err() == nil && (diverged || h.copy.Token == "" || h.next != nil) {
		// The status tells why the run failed. The next run prunes again.
		if pruneErr := h.pruneSource(ctx, s.ZFS); err == nil {
			err = pruneErr
		}
	}
	s.Report.Done(h.Dataset, cmp.Or(err, ctx.Err()))
}

// compare reads the sources of one pool, and returns those that can be sent.
func (s *Sender) compare(ctx context.Context, sources []Source, copies map[string]Copy) []*history {
	var paths []string
	for _, source := range sources {
		paths = append(paths, source.Path)
	}
	lineages, err := s.ZFS.ReadLineages(ctx, 1, paths...)
	if err != nil {
		s.failAll(sources, err)
		return nil
	}
	var open []*history
	for _, source := range sources {
		found, copied := lineages[source.Path], copies[source.Dataset]
		if refusal := s.check(source, found, copied); refusal != nil {
			s.Report.Done(source.Dataset, refusal)
			continue
		}
		h := newHistory(s.Replication, source, found.Points, copied)
		s.Report.Found(source.Dataset, h.syncedTo())
		open = append(open, h)
	}
	return s.runStep(ctx, open, (*history).checkBase)
}

func (s *Sender) check(source Source, found *zfs.Lineage, copied Copy) *Failure {
	switch {
	case found == nil || found.GUID != source.GUID || found.Owner != zfs.DatasetOwner(source.Dataset):
		return transient(v1alpha1.ReasonDatasetNotReady, "%s is not the dataset of Dataset %s: see its status", source.Path, source.Dataset)
	case copied.Refusal != nil:
		return copied.Refusal
	case copied.Path == "":
		return transient(v1alpha1.ReasonFailed, "the target has said nothing of %s", source.Dataset)
	}
	return checkLength(source.Path, retention.OfReplication(s.Replication))
}

// resume finishes a transfer that was cut, or has the target drop it if it cannot be finished.
func (s *Sender) resume(ctx context.Context, h *history) error {
	if h.copy.Token == "" {
		return nil
	} else if s.unreachable != nil {
		return s.unreachable
	}
	stream := zfs.Stream{Dataset: h.Path, Token: h.copy.Token}
	estimate, err := s.ZFS.Estimate(ctx, stream)
	if err == nil {
		// The token is the target's word, and could name any snapshot of this node.
		err = zfs.ErrDeadToken
		if i := slices.IndexFunc(h.ours, func(v *version) bool { return v.snapshot && h.Path+"@"+v.name == estimate.Snapshot }); i >= 0 {
			h.next = h.ours[i]
			err = s.transfer(ctx, h, stream, estimate.Bytes)
		}
	}
	if !errors.Is(err, zfs.ErrDeadToken) {
		return err
	}
	if err := s.Target.Abort(ctx, h.Dataset); err != nil {
		return err
	}
	h.next, h.copy.Token = nil, ""
	return nil
}

// snapshot gives each history that is due something to send, with one command for each pool.
func (s *Sender) snapshot(ctx context.Context, open []*history) map[*history]error {
	pools := map[string][]*history{}
	for _, h := range open {
		if v := h.unsent(); v != nil && !s.Outdated(v.taken) {
			h.next = v
		} else if s.Outdated(h.syncedTo()) && s.unreachable == nil {
			pools[zfs.PoolOf(h.Path)] = append(pools[zfs.PoolOf(h.Path)], h)
		}
	}
	refusals := map[*history]error{}
	for _, due := range pools {
		err := s.snapshotTogether(ctx, due)
		for _, h := range due {
			if refusals[h] = err; err != nil && len(due) > 1 {
				// One dataset over its quota must not hold up the rest.
				refusals[h] = s.snapshotTogether(ctx, []*history{h})
			}
		}
	}
	return refusals
}

func (s *Sender) snapshotTogether(ctx context.Context, due []*history) error {
	series, taken := retention.OfReplication(s.Replication), time.Now().Truncate(time.Second)
	for slices.ContainsFunc(due, func(h *history) bool { return h.names[series.Name(taken)] }) {
		taken = taken.Add(time.Second)
	}
	var paths []string
	for _, h := range due {
		paths = append(paths, h.Path)
	}
	if err := s.ZFS.SnapshotAtomically(ctx, paths, series.Name(taken), zfs.ReplicationOwner(s.Replication)); err != nil {
		return err
	}
	for _, h := range due {
		h.next = &version{name: series.Name(taken), taken: taken, txg: math.MaxUint64, snapshot: true}
		h.ours = append(h.ours, h.next)
	}
	return nil
}
