package inspection

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/vdevs"
	"github.com/zfs-operator/zfs-operator/internal/host"
	"github.com/zfs-operator/zfs-operator/internal/node/trash"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
	"github.com/zfs-operator/zfs-operator/internal/zfs/props"
)

// mostProperties is what the API takes in one map.
const mostProperties = 64

func (s Server) volumes(ctx context.Context, query v1alpha1.Query, found *v1alpha1.Findings) error {
	return s.listRemembered(ctx, query, found, func(d *zfs.Dataset) bool {
		return d.Local[zfs.MarkVolume] != "" && (query.Claim == "" || d.Local[zfs.MarkClaim] == query.Claim)
	})
}

func (s Server) trash(ctx context.Context, query v1alpha1.Query, found *v1alpha1.Findings) error {
	return s.listRemembered(ctx, query, found, func(d *zfs.Dataset) bool {
		_, trashed := trash.AsItem(d)
		return trashed
	})
}

// listRemembered reads no dataset. That is complete for what only we make, and for the rest of what a first page has read.
func (s Server) listRemembered(ctx context.Context, query v1alpha1.Query, found *v1alpha1.Findings, match func(*zfs.Dataset) bool) error {
	own, err := s.ownPool(ctx)
	if err != nil {
		return err
	}
	datasets, err := own.Select(ctx, match)
	if err != nil {
		return err
	}
	return s.listDatasets(ctx, datasets, query, found)
}

// ownDatasets reads the pool once for all pages.
func (s Server) ownDatasets(ctx context.Context, query v1alpha1.Query, found *v1alpha1.Findings) error {
	if query.After == "" {
		own, err := s.ownPool(ctx)
		if err != nil {
			return err
		}
		if err := own.Reread(ctx); err != nil {
			return err
		}
		if found.Pool, err = s.describePool(ctx, own.Name, own.Name); err != nil {
			return err
		}
	}
	return s.listRemembered(ctx, query, found, func(*zfs.Dataset) bool { return true })
}

func (s Server) datasets(ctx context.Context, query v1alpha1.Query, found *v1alpha1.Findings) error {
	if s.ZPool != nil {
		return s.ownDatasets(ctx, query, found)
	}
	if err := s.Node.LoadZFS(ctx); err != nil {
		return err
	}
	if query.Name == "" || strings.Contains(query.Name, "/") {
		return refuse("give a pool's name or GUID in spec.inspect.name")
	}
	if !errors.Is(s.Node.ZFS.Check(query.Name), zfs.ErrNotImported) {
		return s.readDatasets(ctx, query.Name, query.Name, query, found)
	}
	survey, err := s.Node.Survey(ctx)
	if err != nil {
		return err
	}
	matches := slices.DeleteFunc(survey.Importable, func(pool zfs.Importable) bool { return pool.Name != query.Name && pool.GUID != query.Name })
	if len(matches) != 1 {
		return refuse("node %s has no imported pool of that name, and %d such pools that could be imported: take a name or GUID from importablePools in the ZNode's status",
			s.NodeName, len(matches))
	}
	err = s.Node.ZFS.WithTemporaryImport(ctx, matches[0], survey.Candidates, func(name string) error {
		return s.readDatasets(ctx, name, matches[0].Name, query, found)
	})
	if exit, ok := errors.AsType[*host.ExitError](err); ok && errors.Is(err, zfs.ErrForeign) {
		return refuse("pool %s was not exported by the host that had it (%s): export it there, or take it over with a ZPool whose spec.import.guid is %q, and ask again",
			matches[0].Name, exit.Stderr, matches[0].GUID)
	}
	return err
}

// readDatasets takes the name that the pool is imported under, which may not be its own.
func (s Server) readDatasets(ctx context.Context, name, ownName string, query v1alpha1.Query, found *v1alpha1.Findings) error {
	all, err := s.Node.ZFS.GetAll(ctx, name)
	if err != nil {
		return err
	}
	datasets := slices.SortedFunc(maps.Values(all), func(a, b *zfs.Dataset) int { return strings.Compare(a.Name, b.Name) })
	if err := s.listDatasets(ctx, datasets, query, found); err != nil {
		return err
	}
	for i := range found.Datasets {
		d := &found.Datasets[i]
		if d.Mountpoint == path.Join("/", name, d.Path) {
			d.Mountpoint = path.Join("/", ownName, d.Path)
		}
	}
	if query.After == "" {
		found.Pool, err = s.describePool(ctx, name, ownName)
	}
	return err
}

func (s Server) listDatasets(ctx context.Context, datasets []*zfs.Dataset, query v1alpha1.Query, found *v1alpha1.Findings) error {
	versions, err := s.Node.ZFS.Versions(ctx)
	key := func(d *zfs.Dataset) string { return "/" + d.Path() }
	datasets = slices.DeleteFunc(datasets, func(d *zfs.Dataset) bool { return key(d) <= query.After })
	found.Datasets, found.Next = paged(datasets, key, func(d *zfs.Dataset) v1alpha1.FoundDataset { return describeDataset(d, versions.Series()) })
	return err
}

func describeDataset(d *zfs.Dataset, series zfs.Series) v1alpha1.FoundDataset {
	found := v1alpha1.FoundDataset{
		Path: d.Path(), GUID: d.GUID, Owner: string(d.Owner()), UsedBytes: d.Used, AvailableBytes: d.Available, Mountpoint: d.Mountpoint,
		KeySecret: d.Local[zfs.MarkKeySecret], Claim: base.ClaimOf(d),
	}
	if record, err := zfs.ParseRecord(d.Local); err == nil && d.Owner() == "" {
		found.SourceObjects, found.KeySecret = string(record.Objects), record.KeySecret
	}
	target, local := props.Filesystem, maps.Clone(d.Local)
	maps.Copy(local, trash.Reservations(d))
	if d.Volume {
		target = props.Volume
		found.Volume = base.VolumeOf(d)
		// It follows the zvol's size, unless a spec names it.
		delete(local, "refreservation")
	}
	if item, ok := trash.AsItem(d); ok {
		found.Trash = &v1alpha1.FoundTrash{From: item.From, Expires: metav1.NewTime(item.Expires), MovedTo: item.MovedTo}
		if replaced, err := time.Parse(time.RFC3339, d.Local[zfs.MarkReplaced]); err == nil {
			found.Trash.Replaced = new(metav1.NewTime(replaced))
		}
		// The trash has set these.
		delete(local, "canmount")
		delete(local, "volmode")
	}
	if local["sharenfs"] != "off" {
		found.ShareNFS = local["sharenfs"]
	}
	if d.IsEncryptionRoot() {
		found.KeyFormat = string(d.KeyFormat)
	}
	found.Properties = asSpec(props.Settable(local, target, series))
	return found
}

func asSpec(values zfs.Properties) v1alpha1.Properties {
	spec := v1alpha1.Properties{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if len(spec) < mostProperties {
			spec[name] = v1alpha1.StringValue(values[name])
		}
	}
	return spec
}

func (s Server) describePool(ctx context.Context, name, ownName string) (*v1alpha1.FoundPool, error) {
	pool, err := s.Node.ZFS.ReadPool(ctx, name)
	if err != nil {
		return nil, err
	}
	versions, versionErr := s.Node.ZFS.Versions(ctx)
	inv, err := s.Node.Disks.Scan(ctx)
	if err := errors.Join(versionErr, err); err != nil {
		return nil, err
	}
	found := &v1alpha1.FoundPool{
		Name: ownName, GUID: pool.GUID, Properties: asSpec(props.Settable(pool.Properties, props.Pool, versions.Series())),
		Vdevs: vdevs.Describe(pool.Vdevs, inv, nil),
	}
	// A disk's name cannot stand for several members.
	uses := map[string]int{}
	for _, member := range v1alpha1.Members(found.Vdevs) {
		uses[member.ID]++
	}
	for i, top := range pool.Vdevs {
		for j, leaf := range top.Leaves() {
			member := &found.Vdevs[i].Disks[j]
			if _, partition := inv.FindByPath(leaf.Name); partition != nil && uses[member.ID] > 1 {
				member.ID = partition.ID
			}
		}
	}
	return found, nil
}
