package ztask

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/internal/words"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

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
