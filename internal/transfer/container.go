package transfer

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/schedule/retention"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// Container is the Target that is a dataset on a host whose zfs we run.
type Container struct {
	ZFS *zfs.Client
	// Replication is the owner's name, and Path the dataset's full name.
	Replication, Path string
	Rule              retention.Rule
	// ClockJumped means that the node's clock cannot be trusted, and holds off pruning.
	ClockJumped bool
}

func (c *Container) owner() zfs.Owner         { return zfs.ReplicationOwner(c.Replication) }
func (c *Container) series() retention.Series { return retention.OfReplication(c.Replication) }

// State implements Target. It makes the container if that does not exist.
func (c *Container) State(ctx context.Context, datasets []string) (map[string]Copy, error) {
	found, err := c.ensure(ctx)
	if err != nil {
		return nil, err
	}
	copies := map[string]Copy{}
	for _, dataset := range datasets {
		path, refusal := c.pathOf(dataset)
		if refusal == nil {
			refusal = checkCopy(path, found[path])
		}
		if refusal != nil {
			copies[dataset] = Copy{Refusal: refusal}
		} else {
			copies[dataset] = describeCopy(path, found[path])
		}
	}
	return copies, nil
}

func describeCopy(path string, found *zfs.Lineage) Copy {
	if found == nil {
		return Copy{Path: path}
	}
	described := Copy{Path: path, Exists: true, Token: found.Token}
	for _, p := range found.Points {
		if !p.Bookmark {
			described.Snapshots = append(described.Snapshots, Snapshot{Name: p.Name, GUID: p.GUID})
		}
	}
	return described
}

// ensure makes the container unless it exists, checks its owner, and returns what it holds.
func (c *Container) ensure(ctx context.Context) (map[string]*zfs.Lineage, error) {
	found, err := c.ZFS.ReadLineages(ctx, 2, c.Path)
	if err != nil {
		return nil, err
	}
	if found[c.Path] != nil {
		return found, c.checkOwner(found[c.Path])
	}
	// Plain streams carry no properties, so the copies inherit these.
	refusal := c.ZFS.Create(ctx, c.Path, nil, zfs.Properties{
		zfs.MarkObject: string(c.owner()), "mountpoint": "none", "canmount": "off",
		"readonly": "on", "volmode": "none", "sharenfs": "off", "sharesmb": "off",
	}, nil)
	if refusal == nil {
		return found, nil
	}
	// Another node's request may have been faster.
	if found, err = c.ZFS.ReadLineages(ctx, 2, c.Path); err != nil {
		return nil, err
	} else if found[c.Path] == nil {
		return nil, stalled(v1alpha1.ReasonParentNotReady, "cannot make the target %s, whose parent must exist and be unlocked: %v", c.Path, refusal)
	}
	return found, c.checkOwner(found[c.Path])
}

func (c *Container) checkOwner(container *zfs.Lineage) error {
	switch {
	case container == nil:
		return transient(v1alpha1.ReasonDatasetMissing, "the target %s has gone; the next attempt makes it again", c.Path)
	case container.Owner != c.owner():
		return stalled(v1alpha1.ReasonNotOwned, "the target %s exists, and was not made by this Replication: choose a target.path that does not exist", c.Path)
	}
	return nil
}

func checkCopy(path string, found *zfs.Lineage) *Failure {
	if found != nil && found.Owner != "" {
		return stalled(v1alpha1.ReasonNotOwned, "%s belongs to %s, and is no copy: move it out of the target", path, found.Owner)
	}
	return nil
}

func (c *Container) pathOf(dataset string) (string, *Failure) {
	if !isName(dataset) {
		return "", stalled(v1alpha1.ReasonInvalidName, "%.80q is not the name of a Dataset", dataset)
	}
	path := c.Path + "/" + dataset
	return path, checkLength(path, c.series())
}

func checkLength(path string, series retention.Series) *Failure {
	if length := len(path + "@" + series.Name(time.Time{})); length > zfs.MaxNameLength {
		return stalled(v1alpha1.ReasonInvalidName,
			"a snapshot of %s would have a name of %d bytes, and ZFS allows %d: shorten the Replication's name or the path", path, length, zfs.MaxNameLength)
	}
	return nil
}

// findCopy returns the path of a copy that we may change, and the copy if it exists.
func (c *Container) findCopy(ctx context.Context, dataset string) (string, *zfs.Lineage, error) {
	path, refusal := c.pathOf(dataset)
	if refusal != nil {
		return "", nil, refusal
	}
	found, err := c.ZFS.ReadLineages(ctx, 0, c.Path, path)
	if err != nil {
		return "", nil, err
	}
	if refusal := checkCopy(path, found[path]); refusal != nil {
		return "", nil, refusal
	}
	return path, found[path], c.checkOwner(found[c.Path])
}

// Receive implements Target.
func (c *Container) Receive(ctx context.Context, dataset, snapshot string, stream io.Reader) (Receipt, error) {
	if _, ok := c.series().Time(snapshot); !ok {
		return Receipt{}, stalled(v1alpha1.ReasonInvalidName, "%.80q is not a snapshot of Replication %s", snapshot, c.Replication)
	}
	path, _, err := c.findCopy(ctx, dataset)
	if err != nil {
		return Receipt{}, err
	}
	header, stream, err := zfs.ReadStreamHeader(stream)
	if err != nil {
		return Receipt{}, err
	}
	switch err := c.ZFS.Receive(ctx, path, snapshot, stream); {
	case errors.Is(err, zfs.ErrDiverged):
		return Receipt{}, stalled(v1alpha1.ReasonDiverged, "%v", err)
	case errors.Is(err, zfs.ErrNoSpace):
		// Or a lower retention could never make room.
		_, pruneErr := c.prune(ctx, path)
		return Receipt{}, stalled(v1alpha1.ReasonOutOfSpace, "%v; free space in the target's pool, raise its quota, or lower keep", errors.Join(err, pruneErr))
	case errors.Is(err, zfs.ErrBusy):
		return Receipt{}, transient(v1alpha1.ReasonBusy, "%v; this goes on once an earlier zfs receive on the target has ended", err)
	case err != nil || !header.Incremental:
		return Receipt{}, err
	}
	pruned, err := c.prune(ctx, path)
	if err != nil {
		return Receipt{PruneError: err.Error()}, nil
	}
	return Receipt{Pruned: pruned}, nil
}

func (c *Container) prune(ctx context.Context, path string) ([]string, error) {
	if c.ClockJumped {
		return nil, nil
	}
	found, err := c.ZFS.ReadLineages(ctx, 1, path)
	// It may just have been promoted.
	if err != nil || found[path] == nil || found[path].Owner != "" {
		return nil, err
	}
	names := expired(found[path].Points, c.series(), c.Rule, time.Now())
	return names, c.ZFS.DestroySnapshots(ctx, path, names)
}

// expired returns the snapshots of a series that the rule no longer keeps. It spares the one that came last, whatever
// its name says, since it is the next stream's base.
func expired(points []zfs.Point, series retention.Series, rule retention.Rule, now time.Time) []string {
	var taken []time.Time
	var newest string
	pinned := map[string]bool{}
	for _, p := range points {
		if t, ok := series.Time(p.Name); ok && !p.Bookmark {
			taken, newest, pinned[p.Name] = append(taken, t), p.Name, p.Pinned
		}
	}
	var names []string
	for _, t := range rule.Expired(taken, now) {
		names = append(names, series.Name(t))
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == newest || pinned[name] })
}

// Abort implements Target.
func (c *Container) Abort(ctx context.Context, dataset string) error {
	path, found, err := c.findCopy(ctx, dataset)
	if err != nil || found == nil || found.Token == "" {
		return err
	}
	return c.ZFS.AbortReceive(ctx, path)
}
