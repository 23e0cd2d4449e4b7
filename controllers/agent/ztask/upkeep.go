package ztask

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/words"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// scrub starts or resumes a scrub, or joins the one that is running, and follows it to its end.
func (p *pass) scrub(ctx context.Context, pool *zfs.Pool) (string, error) {
	scan, issued := pool.Scans.Of(zfs.Scrub), p.status.Checkpoint.Issued
	if err := awaitObstacle(pool); err != nil && !scan.Active() && !issued {
		return "", err
	}
	if err := p.begin(); err != nil {
		return "", err
	}
	ended := scan != nil && !scan.Active() && !scan.Ended.Before(p.status.StartTime.Time)
	switch {
	case ended && scan.State == zfs.ScanFinished && scan.Errors > 0:
		return "", fail(v1alpha1.ReasonDataErrors, "%s; status.damage of ZPool %s lists the files", scan.Headline, p.zpool.Name)
	case ended && scan.State == zfs.ScanFinished:
		return scan.Headline, nil
	case scan.Active() && (issued || scan.State == zfs.ScanRunning):
		p.status.Checkpoint.Issued = true
		p.TrackScan(scan, &p.status.Progress)
		return "", running(scan.Headline)
	case issued && ended:
		return "", fail(v1alpha1.ReasonFailed, "%s", scan.Headline)
	case issued:
		return "", fail(v1alpha1.ReasonFailed, "ZFS no longer reports the scrub: a resilver or another scan has taken its place")
	}
	if err := p.Pool.StartScrub(ctx); err != nil {
		return "", err
	}
	p.status.Checkpoint.Issued = true
	return "", running("the scrub has started").After(eventDelay)
}

func awaitObstacle(pool *zfs.Pool) error {
	if other := pool.Scans.Blocking(); other != nil {
		return outcome.Wait(v1alpha1.ReasonBusy, "waiting for the end of the "+strings.ToLower(string(other.Kind))).After(base.HostRecheck)
	}
	return nil
}

func (p *pass) pauseScrub(ctx context.Context, pool *zfs.Pool) (string, error) {
	scan := pool.Scans.Of(zfs.Scrub)
	if !scan.Active() {
		return "no scrub is running", nil
	}
	if scan.State == zfs.ScanRunning {
		if err := p.begin(); err != nil {
			return "", err
		}
		if err := p.Pool.PauseScrub(ctx); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("the scrub is paused at %.0f%%, until a ZTask with the action Scrub resumes it", scan.Percent), nil
}

// trim trims each member that can be trimmed, and follows that to its end.
func (p *pass) trim(ctx context.Context, pool *zfs.Pool) (string, error) {
	trims, err := p.Node.ZFS.ReadTrims(ctx, p.name)
	if err != nil {
		return "", err
	}
	if p.status.Checkpoint.Issued {
		if len(trims.Running) == 0 {
			return "the trim has ended", nil
		}
		work := outcome.Work{Percent: trims.Percent, Started: p.status.StartTime.Time}
		p.status.Progress = work.Progress(p.status.Progress)
		return "", running("trimming").After(work.Recheck())
	}
	if len(trims.Idle)+len(trims.Running) == 0 {
		return "", refuse("no disk of pool %s can be trimmed: they do not support it, or their trim was suspended by hand", p.name)
	}
	if err := awaitObstacle(pool); err != nil {
		return "", err
	}
	if err := p.begin(); err != nil {
		return "", err
	}
	if err := p.Node.ZFS.StartTrim(ctx, p.name, trims.Idle); err != nil {
		return "", err
	}
	p.status.Checkpoint.Issued = true
	return "", running("trimming").After(eventDelay)
}

func (p *pass) upgrade(ctx context.Context, pool *zfs.Pool) (string, error) {
	features, err := pool.Upgradable()
	if err != nil {
		return "", err
	}
	if len(features) == 0 {
		return "every feature that this node's ZFS has and the pool's property compatibility allows is enabled", nil
	}
	err = p.runApproved(ctx, base.PlanStep{
		Description: fmt.Sprintf("Enable %s of pool %s for good. A ZFS that lacks one may no longer import the pool: %s",
			words.Count(len(features), "feature"), p.name, strings.Join(features, ", ")),
		Commands:     []string{"zpool upgrade " + p.name},
		ApprovalKeys: append([]string{"upgrade", pool.GUID}, features...),
		Run:          func(ctx context.Context) error { return p.Node.ZFS.Upgrade(ctx, p.name) },
	})
	if err != nil {
		return "", err
	}
	if pool, err = p.readPool(ctx); err != nil {
		return "", err
	}
	if left := slices.DeleteFunc(slices.Clone(features), pool.HasFeature); len(left) > 0 {
		return "", refuse("ZFS has left %s disabled: see whether its module is older than its commands", strings.Join(left, ", "))
	}
	return "enabled " + strings.Join(features, ", "), nil
}
