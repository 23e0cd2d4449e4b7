package zpool

import (
	"context"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// maxDamagedFiles is the most that a status lists.
const maxDamagedFiles = 100

func (p *pass) describeScan(pool *zfs.Pool) {
	status, scan := &p.obj.Status.Scan, pool.Scans.Current()
	if scan == nil {
		*status = v1alpha1.ScanStatus{}
		return
	}
	shown := status.Progress
	*status = v1alpha1.ScanStatus{
		Kind: string(scan.Kind), State: string(scan.State), Message: scan.Headline,
		StartTime: optionalTime(scan.Started), EndTime: optionalTime(scan.Ended),
	}
	if scan.Active() {
		status.Progress = shown
		p.TrackScan(scan, &status.Progress)
	}
}

func optionalTime(t time.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	return new(metav1.NewTime(t))
}

// describeDamage keeps the earlier list if it cannot read a new one.
func (p *pass) describeDamage(ctx context.Context, pool *zfs.Pool) error {
	status := &p.obj.Status.Damage
	if pool.DataErrors == "" {
		*status = v1alpha1.DamageStatus{}
		return nil
	}
	// ZFS looks up every path, which is too slow to repeat with each reading of a scan's progress.
	if scan := pool.Scans.Current(); status.Count > maxDamagedFiles && scan != nil && scan.State == zfs.ScanRunning {
		return nil
	}
	files, err := p.Node.ZFS.DamagedFiles(ctx, p.name)
	if err != nil {
		return fmt.Errorf("list the damaged files: %w", err)
	}
	datasets, err := p.Pool.List(ctx)
	if err == nil {
		*status = damage(files, datasets)
	}
	return err
}

func damage(files []string, datasets []*zfs.Dataset) v1alpha1.DamageStatus {
	status := v1alpha1.DamageStatus{Count: int32(len(files))}
	for _, file := range files[:min(len(files), maxDamagedFiles)] {
		// What is not UTF-8 would come back from the API changed, and be written again in each pass.
		entry := v1alpha1.DamagedFile{Path: outcome.Brief(strings.ToValidUTF8(file, "?"))}
		if d, snapshot := zfs.HolderOf(file, datasets); d != nil {
			entry.ZFSName, entry.Claim = strings.TrimSuffix(d.Name+"@"+strings.ToValidUTF8(snapshot, "?"), "@"), d.Local[zfs.MarkClaim]
			if name, ok := d.Owner().Dataset(); ok {
				entry.Dataset = name
			}
		}
		status.Files = append(status.Files, entry)
	}
	return status
}
