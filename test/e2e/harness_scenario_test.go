//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/hack/vmlab"
)

// shelfPatience bounds what is done to all the disks of a large server at once.
const shelfPatience = 45 * time.Minute

// fillShelf plugs many disks into any node, and waits until its ZNode lists them. They go at the end, or with discard.
func (n node) fillShelf(t testing.TB, hardware ...vmlab.Disk) (disks []disk, discard func()) {
	t.Helper()
	needLab(t, "hot-plugs SCSI disks")
	// The serials are fixed, and an interrupted run may have left them in use.
	require.NoError(t, n.discardDisks(hardware...))
	discard = once(func() { assert.NoError(t, n.discardDisks(hardware...)) })
	t.Cleanup(discard)
	for batch := range slices.Chunk(hardware, 12) {
		added, err := lab.AddDisks(t.Context(), n.vm(), batch...)
		require.NoError(t, err)
		disks = append(disks, mapped(added, func(d vmlab.Disk) disk { return disk{Disk: d, path: d.Path()} })...)
	}
	znode(n).await(t, "listing the new disks", func(obj *v1alpha1.ZNode) bool {
		return !slices.ContainsFunc(disks, func(d disk) bool { return d.listed(obj).State != v1alpha1.DiskBlank || d.listed(obj).SMART == nil })
	})
	return disks, discard
}

// discardDisks deletes those of the disks that the node has.
func (n node) discardDisks(disks ...vmlab.Disk) error {
	ctx, cancel := context.WithTimeout(context.Background(), shelfPatience)
	defer cancel()
	present, err := lab.Disks(n.vm())
	var ids []string
	for _, d := range present {
		if slices.ContainsFunc(disks, func(wanted vmlab.Disk) bool { return wanted.Serial == d.Serial }) {
			ids = append(ids, d.ID())
		}
	}
	return errors.Join(err, lab.DeleteDisk(ctx, n.vm(), ids...))
}

func (n node) destroyPool(name string) error {
	_, err := n.try(`if [ -d /proc/spl/kstat/zfs/%[1]s ]; then %[2]s; fi; [ ! -d /%[1]s ] || find /%[1]s -xdev -type d -empty -delete`,
		name, untilIdle("zpool destroy -f "+name))
	return err
}

// nameBays calls the disks' places e0s0, e0s1 and so on in the ZNode. vdev_id is too slow for many bays under emulation.
func (n node) nameBays(t *testing.T, disks []disk) {
	t.Helper()
	present, err := lab.Disks(n.vm())
	require.NoError(t, err)
	var bays []string
	for i, d := range disks {
		state := present[slices.IndexFunc(present, func(s vmlab.DiskState) bool { return s.Serial == d.Serial })]
		bays = append(bays, fmt.Sprintf(`"e0s%d": %q`, i, state.ByPath()))
	}
	t.Cleanup(func() { znode(n).patch(t, `{"spec": {"bays": null}}`) })
	znode(n).patch(t, `{"spec": {"bays": {`+strings.Join(bays, ", ")+`}}}`)
	znode(n).ready(t)
}

func applySample(t testing.TB, name string) {
	t.Helper()
	kubectl(t, "apply", "--filename", filepath.Join(vmlab.Checkout(), "config", "samples", name+".yaml"))
}

// awaitCreated outlasts the usual patience, and looks often enough for a benchmark.
func (p pool) awaitCreated(t testing.TB) {
	t.Helper()
	for started := time.Now(); ; time.Sleep(500 * time.Millisecond) {
		obj, err := p.read()
		if err == nil && holds(obj, v1alpha1.Ready) {
			return
		}
		stalled := condition(obj, v1alpha1.Stalled)
		if time.Since(started) > shelfPatience || holds(obj, v1alpha1.Stalled) && time.Since(stalled.LastTransitionTime.Time) > stallPatience {
			t.Fatalf("%s is not Ready after %s: %v\n%s\n%s", p, time.Since(started), err, describe(obj), diagnosis())
		}
	}
}

// tebibytes adds up properties of a dataset. One command reads them all, since a new zvol moves space from one to another.
func (n node) tebibytes(t testing.TB, dataset string, properties ...string) float64 {
	t.Helper()
	sum := float64(n.number(t, "echo $(($(zfs get -Hp -o value %s %s | paste -s -d +)))", strings.Join(properties, ","), dataset)) / (1 << 40)
	t.Logf("%s on %s: %s is %.1f TiB", dataset, n, strings.Join(properties, " plus "), sum)
	return sum
}
