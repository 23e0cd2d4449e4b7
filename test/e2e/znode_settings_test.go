//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

const (
	showTuning = `cd /sys/module/zfs/parameters
		echo $(awk '$1 == "c_min" || $1 == "c_max" { print $3 }' /proc/spl/kstat/zfs/arcstats) $(cat l2arc_write_max l2arc_noprefetch)`
	tuningPatch = `{"spec": {"arc": {"min": "48Mi", "max": "80Mi"}, "moduleParameters": {"l2arc_write_max": "3M", "l2arc_noprefetch": false}}}`
	tunedValues = "50331648 83886080 3145728 0"
)

// patchModule patches the server's ZNode. Its settings of the module go when undo is called or the test ends.
func patchModule(t *testing.T, patch string) (undo func()) {
	t.Helper()
	n := ZNode(Server)
	undo = Once(func() {
		n.Patch(t, `{"spec": {"arc": null, "moduleParameters": null}}`)
		n.Ready(t)
	})
	t.Cleanup(undo)
	n.Patch(t, patch)
	return undo
}

// tuneServer sets a maximum below the lab's default minimum, which ZFS takes only in the right order.
func tuneServer(t *testing.T) (undo func()) {
	t.Helper()
	undo = patchModule(t, tuningPatch)
	Server.Await(t, tunedValues, "%s", showTuning)
	ZNode(Server).Ready(t)
	return undo
}

func TestZNodeTunesTheModuleAndPutsItBack(t *testing.T) {
	NeedLab(t, "changes the ZFS module's parameters")
	before := Server.Sh(t, "%s", showTuning)
	undo := tuneServer(t)

	ZNode(Server).Patch(t, `{"spec": {"moduleParameters": {"l2arc_writemax": 1}}}`)
	ZNode(Server).StalledButReady(t, v1alpha1.ReasonInvalidParameter, "did you mean l2arc_write_max")
	assert.Equal(t, tunedValues, Server.Sh(t, "%s", showTuning))

	undo()
	Server.Await(t, before, "%s", showTuning)
}

func TestZNodeBayNamesADiskForAPool(t *testing.T) {
	t.Parallel()
	d, bay := PlugDisks(t, Series(1)...)[0], Unique("bay")
	d.AwaitState(t, v1alpha1.DiskBlank)
	var path string
	for link := range strings.FieldsSeq(Server.Sh(t, "udevadm info --query=symlink %s", d.Path)) {
		if name, ok := strings.CutPrefix(link, "disk/by-path/"); ok {
			path = name
		}
	}
	require.NotEmpty(t, path, "the disk has no name under /dev/disk/by-path")

	p := NewPool(t, "bay")
	p.Apply(t, "vdevs: [{name: data, type: stripe, devices: [%s]}]", bay)
	p.NotReady(t, v1alpha1.ReasonDisksUnavailable, bay)

	t.Cleanup(func() { ZNode(Server).Patch(t, `{"spec": {"bays": {"`+bay+`": null}}}`) })
	ZNode(Server).Patch(t, `{"spec": {"bays": {"`+bay+`": "`+path+`"}}}`)
	p.Ready(t)
	assert.Equal(t, bay, d.AwaitState(t, v1alpha1.DiskInPool).Bay)
}
