package ztask

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/vdevs"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// A page ends at whichever of these it reaches first, far below the size of an object.
const (
	pageItems = 1000
	pageBytes = 256 << 10
)

var subjects = map[v1alpha1.Subject]func(*pass, context.Context, v1alpha1.Query, *v1alpha1.Findings) error{
	v1alpha1.InspectDatasets:     (*pass).inspectDatasets,
	v1alpha1.InspectVolumes:      (*pass).inspectVolumes,
	v1alpha1.InspectSnapshots:    (*pass).inspectSnapshots,
	v1alpha1.InspectTemperatures: (*pass).inspectTemperatures,
	v1alpha1.InspectPlan:         (*pass).inspectPlan,
}

// inspect is never saved as Running, since it does no harm to read twice.
func (p *pass) inspect(ctx context.Context) (string, error) {
	if err := p.findPlace(ctx); err != nil {
		return "", err
	}
	query, fallback := *cmp.Or(p.obj.Spec.Inspect, &v1alpha1.Query{}), v1alpha1.InspectTemperatures
	if p.zpool != nil {
		fallback = v1alpha1.InspectDatasets
	}
	for subject, read := range subjects {
		if strings.EqualFold(string(subject), string(cmp.Or(query.Subject, fallback))) {
			var found v1alpha1.Findings
			if err := read(p, ctx, query, &found); err != nil {
				return "", err
			}
			p.findings = &found
			return "status.findings has what was read", nil
		}
	}
	return "", refuse("this agent does not know the subject %s: upgrade it", query.Subject)
}

// paged describes the first of the items, and returns the key of the last one if others are left.
func paged[T, F any](items []T, key func(T) string, describe func(T) F) (page []F, next string) {
	var size int
	for i, item := range items {
		if len(page) == pageItems || size >= pageBytes {
			return page, key(items[i-1])
		}
		found := describe(item)
		text, _ := json.Marshal(found) // the API's types marshal
		page, size = append(page, found), size+len(text)
	}
	return page, ""
}

// checkImported passes only if the imported pool of the ZPool's name is its own, so that an empty answer can be trusted.
func (p *pass) checkImported(ctx context.Context) error {
	if p.zpool == nil {
		return refuse("this subject needs a pool in the place of nodeName")
	}
	_, err := p.Pool.Root(ctx, base.PoolIdentity(p.zpool))
	return err
}

func (p *pass) inspectSnapshots(ctx context.Context, query v1alpha1.Query, found *v1alpha1.Findings) error {
	if query.Name == "" || (p.zpool != nil && zfs.PoolOf(query.Name) != p.name) {
		return refuse("give the full name of one of the pool's datasets in spec.inspect.name")
	}
	if d, err := p.Node.ZFS.Get(ctx, query.Name); d == nil {
		return cmp.Or(err, refuse("there is no dataset %s", query.Name))
	}
	snapshots, err := p.Node.ZFS.Snapshots(ctx, query.Name)
	// By transaction, since the last snapshot of a page may be pruned before the next is read.
	snapshots = slices.DeleteFunc(snapshots, func(s *zfs.Snapshot) bool { return s.Order() <= query.After })
	found.Snapshots, found.Next = paged(snapshots, (*zfs.Snapshot).Order, func(s *zfs.Snapshot) v1alpha1.FoundSnapshot {
		return v1alpha1.FoundSnapshot{
			Name: s.Short(), Created: metav1.NewTime(s.Created), UsedBytes: s.Used, ReferencedBytes: s.Referenced, Owner: string(s.Owner()), Held: s.Holds > 0,
		}
	})
	return err
}

// inspectTemperatures gives the last readings, since a new one could keep a disk from falling asleep.
func (p *pass) inspectTemperatures(_ context.Context, _ v1alpha1.Query, found *v1alpha1.Findings) error {
	for _, e := range p.Node.Health.Entries() {
		if e.Asleep {
			found.Temperatures = append(found.Temperatures, v1alpha1.Temperature{Disk: e.Disk.ID, Asleep: true})
		} else if e.Celsius != nil {
			found.Temperatures = append(found.Temperatures, v1alpha1.Temperature{Disk: e.Disk.ID, Celsius: e.Celsius})
		}
	}
	return nil
}

func (p *pass) inspectPlan(ctx context.Context, query v1alpha1.Query, found *v1alpha1.Findings) (err error) {
	edited := &v1alpha1.ZPool{ObjectMeta: metav1.ObjectMeta{Name: query.Name}}
	if p.zpool != nil {
		edited = p.zpool.DeepCopy()
	}
	edited.Spec.Vdevs = query.Vdevs
	found.Plan, err = vdevs.Preview(ctx, p.Agent, edited)
	return err
}
