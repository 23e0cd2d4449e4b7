package ztask

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/host"
	"github.com/zfs-operator/zfs-operator/internal/words"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
	"github.com/zfs-operator/zfs-operator/internal/zfs/rewrite"
)

// timeSlice is how long one pass rewrites before it saves its place, and sees whether the task is paused or deleted.
const timeSlice = 30 * time.Second

// rebalance takes no lock: to the pool it is one more writer of files.
func (p *pass) rebalance(ctx context.Context) (string, error) {
	pool, d, err := p.filesystem(ctx)
	if err != nil {
		return "", err
	}
	footprint, err := p.Node.ZFS.ReadFootprint(ctx, d.Name)
	if err != nil {
		return "", err
	}
	if footprint.ReadOnly {
		return "", refuse("%s is read-only: set its property readonly to off", d.Name)
	}
	// A snapshot that is taken on the way costs only as much as is left to do.
	if cost := min(footprint.Shared, footprint.Referenced-p.status.Checkpoint.Rewrite.Bytes); cost > footprint.Available {
		return "", outcome.Stall(v1alpha1.ReasonOutOfSpace, fmt.Sprintf(
			"snapshots would keep %s of old blocks, and %s has %s left: delete snapshots or free space, and this goes on",
			size(cost), d.Name, size(footprint.Available))).After(base.HostRecheck)
	}
	physical := pool.HasFeature("physical_rewrite")
	if p.status.Checkpoint.Target == "" {
		if _, err := p.approved(rebalancing(d, footprint, physical)); err != nil {
			return "", err
		}
		// Saved first, since rewriting changes the cost that was approved.
		p.status.Checkpoint.Target = d.GUID
		return "", running("starting").After(soon)
	}
	if err := awaitObstacle(pool); err != nil {
		return "", err
	}
	return p.rewrite(ctx, d, footprint, physical)
}

// filesystem returns the dataset to rebalance once it is mounted.
func (p *pass) filesystem(ctx context.Context) (*zfs.Pool, *zfs.Dataset, error) {
	obj, err := p.findDataset(ctx)
	if err != nil {
		return nil, nil, err
	}
	versions, err := p.Node.ZFS.Versions(ctx)
	switch {
	case err != nil:
		return nil, nil, err
	case !versions.HasRewrite():
		return nil, nil, refuse("Rebalance needs OpenZFS %s or later, and this node has %s with the module %s", zfs.RewriteSince, versions.Userland, versions.Module)
	case obj.Spec.Volume != nil:
		return nil, nil, refuse("Dataset %s is a zvol, and ZFS can rewrite only files", obj.Name)
	}
	pool, d, err := p.readDataset(ctx, obj)
	if err == nil && (!d.Mounted || !strings.HasPrefix(d.Mountpoint, "/")) {
		return nil, nil, outcome.Wait(v1alpha1.ReasonDatasetNotReady, fmt.Sprintf("Dataset %s is not mounted at a path of its own: see its status", obj.Name))
	}
	return pool, d, err
}

func rebalancing(d *zfs.Dataset, f zfs.Footprint, physical bool) base.PlanStep {
	cost := "No snapshot shares its blocks, so this takes no more space"
	if f.Shared > 0 {
		cost = fmt.Sprintf("Snapshots keep the old blocks, which costs %s of the %s available until they are deleted", size(f.Shared), size(f.Available))
	}
	command, sends := "zfs rewrite -v", "The next incremental send carries all of it"
	if physical {
		command, sends = command+" -P", "This activates the feature physical_rewrite, which keeps it out of incremental sends"
	}
	// In tenths, so that the approval outlasts ordinary writes, but not a snapshot that changes the cost.
	tenths := (10*f.Shared + f.Referenced/2) / max(f.Referenced, 1)
	return base.PlanStep{
		Description: fmt.Sprintf("Write the %s of files in %s anew, across all vdevs. %s. Cloned files stop sharing their blocks. %s",
			size(f.Referenced), d.Name, cost, sends),
		Commands:     []string{fmt.Sprintf("%s %s/FILE...", command, d.Mountpoint)},
		ApprovalKeys: []string{"rebalance", d.GUID, command, strconv.FormatInt(tenths, 10)},
	}
}

func (p *pass) rewrite(ctx context.Context, d *zfs.Dataset, f zfs.Footprint, physical bool) (string, error) {
	until := time.Now().Add(timeSlice)
	walk := rewrite.Walk{
		Top:    d.Mountpoint,
		Enough: func() bool { return time.Now().After(until) },
		Run: func(r zfs.Rewrite) (int, string, error) {
			r.Physical = physical
			return p.Node.ZFS.Rewrite(ctx, p.name, r)
		},
	}
	saved := &p.status.Checkpoint.Rewrite
	at, finished, walkErr := walk.From(rewrite.Position{
		Path: string(saved.Path), Offset: saved.Offset, Bytes: saved.Bytes, Files: saved.Files, Skipped: saved.Skipped, SkipCause: saved.SkipCause,
	})
	// A filesystem that was unmounted on the way looks as if it had no more files.
	if now, err := p.Pool.Reload(ctx, d); err != nil || !now.Mounted || now.Mountpoint != d.Mountpoint {
		return "", cmp.Or(err, zfs.ErrChanging)
	}
	*saved = v1alpha1.RewriteCheckpoint{
		Path: []byte(at.Path), Offset: at.Offset, Bytes: at.Bytes, Files: at.Files, Skipped: at.Skipped,
		SkipCause: outcome.Brief(strings.ToValidUTF8(at.SkipCause, "?")),
	}
	result := fmt.Sprintf("rewrote %s (%s)", words.Count(at.Files, "file"), size(at.Bytes))
	if at.Skipped > 0 {
		result += fmt.Sprintf(" and left %d as they were, the first because: %s", at.Skipped, saved.SkipCause)
	}
	if exit, ok := errors.AsType[*host.ExitError](walkErr); ok {
		return "", fail(v1alpha1.ReasonFailed, "%s, and then: %s", result, exit.Stderr)
	}
	if walkErr != nil || finished {
		return result, walkErr
	}
	work := outcome.Work{Percent: min(100*float64(at.Bytes)/float64(max(f.Referenced, 1)), 99), Started: p.status.StartTime.Time}
	p.status.Progress = work.Progress(p.status.Progress)
	return "", running("rewriting the files of " + d.Name).After(soon)
}
