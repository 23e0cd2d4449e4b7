package pool

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"github.com/zfs-operator/zfs-operator/internal/zfs"
	"github.com/zfs-operator/zfs-operator/internal/zfs/mounts"
)

func TestIndexesFindWhatALookAtEachDatasetDoes(t *testing.T) {
	// A hyphen sorts before the slash, and a digit after it.
	paths := rapid.SampledFrom([]string{"a", "a-b", "a/b", "a/b/c", "a/b-c", "a0", "a0/b", "b"})
	rapid.Check(t, func(t *rapid.T) {
		c := &cache{datasets: map[string]*zfs.Dataset{}}
		t.Repeat(map[string]func(*rapid.T){
			"put": func(t *rapid.T) {
				d := &zfs.Dataset{Name: paths.Draw(t, "name")}
				if rapid.Bool().Draw(t, "marked filesystem") {
					d.Mountpoint, d.Local = paths.Draw(t, "mountpoint"), zfs.Properties{zfs.MarkObject: paths.Draw(t, "owner")}
				}
				c.put(d.Name, d)
			},
			"drop": func(t *rapid.T) { c.put(paths.Draw(t, "name"), nil) },
			"search": func(t *rapid.T) {
				path := paths.Draw(t, "path")
				assert.ElementsMatch(t, c.matching(func(d *zfs.Dataset) bool { return mounts.Within(d.Name, path) }), c.subtree(path))
				assert.True(t, slices.IsSortedFunc(zfs.Names(c.subtree(path)), strings.Compare))
				assert.ElementsMatch(t, c.matching(func(d *zfs.Dataset) bool { return mounts.Inside(d.Mountpoint, path) }), c.by(mountpointProperty).inside(path))
				assert.ElementsMatch(t, c.matching(func(d *zfs.Dataset) bool { return string(d.Owner()) == path }), c.by(zfs.MarkObject).equal(path))
			},
		})
	})
}

func TestClonesAreReadWithTheirOriginAndEncryptionRoot(t *testing.T) {
	c := &cache{datasets: map[string]*zfs.Dataset{}}
	for i := range 500 {
		name := fmt.Sprint("tank/", i)
		c.put(name, &zfs.Dataset{Name: name})
	}
	c.put("tank/1", &zfs.Dataset{Name: "tank/1", Origin: "tank/0@then", EncryptionRoot: "tank/0"})
	c.put("tank/2", &zfs.Dataset{Name: "tank/2", Origin: "tank/1@then", EncryptionRoot: "tank/0"})
	assert.ElementsMatch(t, []string{"tank/0", "tank/1", "tank/2"}, c.cheapestRead("tank", []string{"tank/0"}))
	assert.ElementsMatch(t, []string{"tank/1", "tank/2"}, c.cheapestRead("tank", []string{"tank/1"}))
	assert.Equal(t, []string{"tank/2"}, c.cheapestRead("tank", []string{"tank/2"}))
}
