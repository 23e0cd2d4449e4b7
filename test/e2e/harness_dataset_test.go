//go:build e2e

package e2e

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

const smallVolume = "volume: {size: 32Mi, sparse: true}"

// dataset is a Dataset, and the filesystem or zvol behind it.
type dataset struct {
	object[*v1alpha1.Dataset]
	pool pool
	path string
}

func (p pool) datasetNamed(name string) dataset {
	return dataset{object[*v1alpha1.Dataset]{name: name, base: "pool: " + p.name}, p, name}
}

// newDataset reserves a name. After the test, the object is deleted and the data destroyed.
func (p pool) newDataset(t testing.TB, label string) dataset {
	d := p.datasetNamed(unique(label))
	server.later(t, "if zfs list %s >/dev/null 2>&1; then %s; fi", d.zfsName(), untilIdle("zfs destroy -R "+d.zfsName()))
	d.removeLater(t)
	return d
}

// datasetAt reserves a name for an object with a path at or below that of a newDataset, which destroys the data.
func (p pool) datasetAt(t *testing.T, label, path string) dataset {
	d := p.datasetNamed(unique(label))
	d.path, d.base = path, d.base+`, path: "`+path+`"`
	d.removeLater(t)
	return d
}

func (p pool) readyDataset(t testing.TB, label, spec string) dataset {
	t.Helper()
	d := p.newDataset(t, label)
	d.apply(t, "%s", spec)
	d.ready(t)
	return d
}

func (d dataset) zfsName() string { return d.pool.name + "/" + d.path }

// dir is the default mountpoint.
func (d dataset) dir() string { return "/" + d.zfsName() }

func (d dataset) device() string { return "/dev/zvol/" + d.zfsName() }

// file is a place in the filesystem, seen from the server.
func (d dataset) file() place { return place{on: server, path: d.dir() + "/sample"} }

// blocks is the zvol, seen from the server.
func (d dataset) blocks() place { return place{on: server, path: d.device()} }

// exists fails the test if the pool cannot be listed, so that an error never passes for absence.
func (d dataset) exists(t *testing.T) bool {
	t.Helper()
	return slices.Contains(strings.Split(server.sh(t, "zfs list -Hr -o name %s", d.pool.name), "\n"), d.zfsName())
}

func (d dataset) property(t *testing.T, name string) string {
	t.Helper()
	return server.sh(t, "zfs get -Hp -o value %s %s", name, quote(d.zfsName()))
}

func (d dataset) awaitProperty(t *testing.T, name, want string) {
	t.Helper()
	server.await(t, want, "zfs get -Hp -o value %s %s", name, quote(d.zfsName()))
}

// assertProperties compares what the program, zfs or zpool, prints for each property that want names.
func assertProperties(t *testing.T, program, target string, want map[string]string) {
	t.Helper()
	names := strings.Join(slices.Sorted(maps.Keys(want)), ",")
	have := map[string]string{}
	for line := range strings.SplitSeq(server.sh(t, "%s get -Hp -o property,value %s %s", program, names, quote(target)), "\n") {
		name, value, _ := strings.Cut(line, "\t")
		have[name] = value
	}
	assert.Equal(t, want, have, "properties of %s", target)
}

// trashed waits until the pool's status shows the dataset in the trash.
func (d dataset) trashed(t *testing.T) v1alpha1.TrashItem {
	t.Helper()
	item, _ := d.inTrash(d.pool.await(t, "keeping "+d.name+" in its trash", func(p *v1alpha1.ZPool) bool {
		_, found := d.inTrash(p)
		return found
	}))
	return item
}

func (d dataset) leftTrash(t *testing.T) {
	t.Helper()
	d.pool.await(t, "rid of "+d.name+" in its trash", func(p *v1alpha1.ZPool) bool {
		_, found := d.inTrash(p)
		return !found
	})
}

func (d dataset) inTrash(p *v1alpha1.ZPool) (v1alpha1.TrashItem, bool) {
	for _, item := range p.Status.Trash.Items {
		if item.Dataset == d.name {
			return item, true
		}
	}
	return v1alpha1.TrashItem{}, false
}

func (d dataset) snapshots(t *testing.T) []string {
	t.Helper()
	found := pluginJSON[struct{ Items []v1alpha1.FoundSnapshot }](t, "snapshots", d.name)
	return mapped(found.Items, func(s v1alpha1.FoundSnapshot) string { return s.Name })
}
