// Package inspection is the server of the action Inspect, whose client is api/inspect.
package inspection

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/vdevs"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/node/pool"
	"github.com/zfs-operator/zfs-operator/internal/schedule/retention"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// A page ends at whichever of these it reaches first, far below the size of an object.
const (
	pageItems = 1000
	pageBytes = 256 << 10
)

// Server answers the queries about one pool, or about the node.
type Server struct {
	*base.Agent
	// ZPool is nil for a query about the node.
	ZPool *v1alpha1.ZPool
}

// Answer reads one page of what a query asks for. A query that can never be answered fails with the reason Refused.
func (s Server) Answer(ctx context.Context, query v1alpha1.Query) (*v1alpha1.Findings, error) {
	subject := cmp.Or(query.Subject, v1alpha1.InspectTemperatures)
	if s.ZPool != nil {
		subject = cmp.Or(query.Subject, v1alpha1.InspectDatasets)
	}
	for known, read := range map[v1alpha1.Subject]func(context.Context, v1alpha1.Query, *v1alpha1.Findings) error{
		v1alpha1.InspectDatasets:     s.datasets,
		v1alpha1.InspectVolumes:      s.volumes,
		v1alpha1.InspectTrash:        s.trash,
		v1alpha1.InspectSnapshots:    s.snapshots,
		v1alpha1.InspectTemperatures: s.temperatures,
		v1alpha1.InspectPlan:         s.plan,
		v1alpha1.InspectChanges:      s.changes,
		v1alpha1.InspectBackups:      s.backups,
		v1alpha1.InspectSpace:        s.space,
		v1alpha1.InspectActivity:     s.activity,
	} {
		if strings.EqualFold(string(known), string(subject)) {
			var found v1alpha1.Findings
			return &found, read(ctx, query, &found)
		}
	}
	return nil, refuse("this agent does not know the subject %s: upgrade it", query.Subject)
}

func refuse(format string, args ...any) error {
	return outcome.Stall(v1alpha1.ReasonRefused, fmt.Sprintf(format, args...))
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

// ownPool passes only if the imported pool of the ZPool's name is its own, so that an empty answer can be trusted.
func (s Server) ownPool(ctx context.Context) (*pool.Pool, error) {
	if s.ZPool == nil {
		return nil, refuse("this subject needs a pool in the place of nodeName")
	}
	p := s.Node.Pools.Of(s.ZPool.ZFSName())
	_, err := p.Root(ctx, base.PoolIdentity(s.ZPool))
	return p, err
}

func (s Server) namedDataset(ctx context.Context, query v1alpha1.Query) (*zfs.Dataset, error) {
	if query.Name == "" || (s.ZPool != nil && zfs.PoolOf(query.Name) != s.ZPool.ZFSName()) {
		return nil, refuse("give the full name of one of the pool's datasets in spec.inspect.name")
	}
	d, err := s.Node.ZFS.Get(ctx, query.Name)
	if d == nil {
		return nil, cmp.Or(err, refuse("there is no dataset %s", query.Name))
	}
	return d, nil
}

// policySnapshots goes by their names, as the policy does, which takes one command.
func (s Server) policySnapshots(ctx context.Context, query v1alpha1.Query, found *v1alpha1.Findings) error {
	own, err := s.ownPool(ctx)
	if err != nil {
		return err
	}
	names, err := s.Node.ZFS.SnapshotNames(ctx, own.Name)
	described := map[string]v1alpha1.FoundSnapshot{}
	for _, name := range names {
		dataset, short, _ := strings.Cut(name, "@")
		taken, ours := retention.OfPolicy(query.Policy).Time(short)
		if d, _ := own.Get(ctx, dataset); ours && d != nil && name > query.After && !pool.IsHidden(dataset) { // the pool has just been read
			if obj, owned := d.Owner().Dataset(); owned {
				described[name] = v1alpha1.FoundSnapshot{Dataset: obj, Name: short, Created: metav1.NewTime(taken)}
			}
		}
	}
	found.Snapshots, found.Next = paged(slices.Sorted(maps.Keys(described)), strings.Clone, func(name string) v1alpha1.FoundSnapshot { return described[name] })
	return err
}

func (s Server) snapshots(ctx context.Context, query v1alpha1.Query, found *v1alpha1.Findings) error {
	if query.Policy != "" {
		return s.policySnapshots(ctx, query, found)
	}
	if _, err := s.namedDataset(ctx, query); err != nil {
		return err
	}
	snapshots, err := s.Node.ZFS.Snapshots(ctx, query.Name)
	// By transaction, since the last snapshot of a page may be pruned before the next is read.
	snapshots = slices.DeleteFunc(snapshots, func(snapshot *zfs.Snapshot) bool { return snapshot.Order() <= query.After })
	found.Snapshots, found.Next = paged(snapshots, (*zfs.Snapshot).Order, func(s *zfs.Snapshot) v1alpha1.FoundSnapshot {
		return v1alpha1.FoundSnapshot{
			Name: s.Short(), Created: metav1.NewTime(s.Created), UsedBytes: s.Used, ReferencedBytes: s.Referenced, Owner: string(s.Owner()), Held: s.Holds > 0,
			Transaction: strconv.FormatInt(s.TXG, 10),
		}
	})
	return err
}

// temperatures gives the last readings, since a new one could keep a disk from falling asleep.
func (s Server) temperatures(_ context.Context, _ v1alpha1.Query, found *v1alpha1.Findings) error {
	for _, e := range s.Node.Health.Entries() {
		if e.Asleep {
			found.Temperatures = append(found.Temperatures, v1alpha1.Temperature{Disk: e.Disk.ID, Asleep: true})
		} else if e.Celsius != nil {
			found.Temperatures = append(found.Temperatures, v1alpha1.Temperature{Disk: e.Disk.ID, Celsius: e.Celsius})
		}
	}
	return nil
}

func (s Server) plan(ctx context.Context, query v1alpha1.Query, found *v1alpha1.Findings) (err error) {
	edited := &v1alpha1.ZPool{ObjectMeta: metav1.ObjectMeta{Name: query.Name}}
	if s.ZPool != nil {
		edited = s.ZPool.DeepCopy()
	}
	edited.Spec.Vdevs = query.Vdevs
	found.Plan, err = vdevs.Preview(ctx, s.Agent, edited)
	return err
}
