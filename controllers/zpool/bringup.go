package zpool

import (
	"context"
	"errors"
	"fmt"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/host"
	"github.com/zfs-operator/zfs-operator/internal/storage"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// bringUp imports the pool, and creates it only if a search that succeeded shows that there never was one.
func (p *pass) bringUp(ctx context.Context) error {
	if v1alpha1.IsPaused(p.obj) {
		return outcome.Paused("the pool is not imported")
	}
	p.Node.Catalog.Forget(p.name)
	survey, err := p.Node.Survey(ctx)
	if err != nil {
		return err
	}
	found, err := p.recognise(ctx, survey)
	if err != nil {
		return err
	}
	if found == nil {
		return p.create(ctx, survey.Disks)
	}
	if err := p.checkHostID(ctx); err != nil {
		return err
	}
	if err := p.Node.ZFS.Import(ctx, *found, survey.Candidates); err != nil {
		return importProblem(*found, err)
	}
	// Each Dataset reports its own mountpoint's trouble.
	if err := p.Node.Mounts.MountAll(ctx, p.name); err != nil {
		ctrl.LoggerFrom(ctx).Info("some datasets stay unmounted", "cause", err.Error())
	}
	return nil
}

// recognise returns this object's pool among the importable ones, or nil if it is right to create it.
func (p *pass) recognise(ctx context.Context, survey storage.Survey) (*zfs.Importable, error) {
	if guid := p.knownGUID(); guid != "" {
		found := survey.ByGUID(guid)
		if found == nil {
			return nil, outcome.Stall(v1alpha1.ReasonPoolMissing, fmt.Sprintf(
				"pool %s (GUID %s) is on none of this node's disks, and is not created again: attach its disks, or delete and apply this ZPool again to start empty", p.name, guid))
		}
		if found.Name != p.name {
			return nil, outcome.Stall(v1alpha1.ReasonCannotImport, fmt.Sprintf(
				"the pool has been renamed to %s: import it by hand with zpool import -N %s %s", found.Name, guid, p.name))
		}
		return found, nil
	}
	var namesakes []zfs.Importable
	for _, pool := range survey.Importable {
		if pool.Name == p.name {
			namesakes = append(namesakes, pool)
		}
	}
	if len(namesakes) == 0 {
		return nil, nil
	}
	if len(namesakes) > 1 {
		return nil, outcome.Stall(v1alpha1.ReasonCannotImport, fmt.Sprintf(
			"this node's disks hold %d pools named %s (see the ZNode): import the right one by hand, by its GUID", len(namesakes), p.name))
	}
	owner, err := p.inspect(ctx, namesakes[0], survey.Candidates)
	if err != nil {
		return nil, importProblem(namesakes[0], err)
	}
	if owner != p.owner {
		return nil, notOurs(p.name, owner)
	}
	return &namesakes[0], nil
}

func (p *pass) inspect(ctx context.Context, pool zfs.Importable, devices []string) (zfs.Owner, error) {
	if owner, ok := p.owners.Load(pool.GUID); ok {
		return owner.(zfs.Owner), nil
	}
	owner, err := p.Node.ZFS.ReadOwner(ctx, pool, devices)
	if err == nil {
		p.owners.Store(pool.GUID, owner)
	}
	return owner, err
}

func importProblem(pool zfs.Importable, err error) error {
	refused, ok := errors.AsType[*host.ExitError](err)
	if !ok {
		return err
	}
	return outcome.Stall(v1alpha1.ReasonCannotImport, fmt.Sprintf(
		"pool %s (GUID %s) is %s and is never imported by force: attach its disks, or export it on the host that last had it. ZFS says: %s %s",
		pool.Name, pool.GUID, pool.State, pool.Message, refused.Stderr)).After(2 * agent.HostRecheck)
}
