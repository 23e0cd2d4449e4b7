//go:build e2e

package framework

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/hack/vmlab"
)

// ShelfPatience bounds what is done to all the disks of a large server at once.
const ShelfPatience = 45 * time.Minute

// FillShelf plugs many disks into any node, and waits until its ZNode lists them. They go at the end, or with discard.
func (n Node) FillShelf(t testing.TB, hardware ...vmlab.Disk) (disks []Disk, discard func()) {
	t.Helper()
	NeedLab(t, "hot-plugs SCSI disks")
	// The serials are fixed, and an interrupted run may have left them in use.
	require.NoError(t, n.DiscardDisks(hardware...))
	discard = Once(func() { assert.NoError(t, n.DiscardDisks(hardware...)) })
	t.Cleanup(discard)
	for batch := range slices.Chunk(hardware, 12) {
		added, err := Lab.AddDisks(t.Context(), n.VM(), batch...)
		require.NoError(t, err)
		disks = append(disks, Mapped(added, func(d vmlab.Disk) Disk { return Disk{Disk: d, Path: d.Path()} })...)
	}
	ZNode(n).Await(t, "listing the new disks", func(obj *v1alpha1.ZNode) bool {
		return !slices.ContainsFunc(disks, func(d Disk) bool { return d.Listed(obj).State != v1alpha1.DiskBlank || d.Listed(obj).SMART == nil })
	})
	return disks, discard
}

// DiscardDisks deletes those of the disks that the node has.
func (n Node) DiscardDisks(disks ...vmlab.Disk) error {
	ctx, cancel := context.WithTimeout(context.Background(), ShelfPatience)
	defer cancel()
	present, err := Lab.Disks(n.VM())
	var ids []string
	for _, d := range present {
		if slices.ContainsFunc(disks, func(wanted vmlab.Disk) bool { return wanted.Serial == d.Serial }) {
			ids = append(ids, d.ID())
		}
	}
	return errors.Join(err, Lab.DeleteDisk(ctx, n.VM(), ids...))
}

// NameBays calls the disks' places e0s0, e0s1 and so on in the ZNode. vdev_id is too slow for many bays under emulation.
func (n Node) NameBays(t *testing.T, disks []Disk) {
	t.Helper()
	present, err := Lab.Disks(n.VM())
	require.NoError(t, err)
	var bays []string
	for i, d := range disks {
		state := present[slices.IndexFunc(present, func(s vmlab.DiskState) bool { return s.Serial == d.Serial })]
		bays = append(bays, fmt.Sprintf(`"e0s%d": %q`, i, state.ByPath()))
	}
	t.Cleanup(func() { ZNode(n).Patch(t, `{"spec": {"bays": null}}`) })
	ZNode(n).Patch(t, `{"spec": {"bays": {`+strings.Join(bays, ", ")+`}}}`)
	ZNode(n).Ready(t)
}

// AwaitCreated waits until a large pool is Ready. It outlasts Patience, and looks often enough for a benchmark.
func (p Pool) AwaitCreated(t testing.TB) {
	t.Helper()
	for started := time.Now(); ; time.Sleep(500 * time.Millisecond) {
		obj, err := p.Read()
		if err == nil && Holds(obj, v1alpha1.Ready) {
			return
		}
		stalled := Condition(obj, v1alpha1.Stalled)
		if time.Since(started) > ShelfPatience || Holds(obj, v1alpha1.Stalled) && time.Since(stalled.LastTransitionTime.Time) > stallPatience {
			t.Fatalf("%s is not Ready after %s: %v\n%s\n%s", p, time.Since(started), err, Describe(obj), diagnosis())
		}
	}
}

// Tebibytes adds up properties of a dataset. One command reads them all, since a new zvol moves space from one to another.
func (n Node) Tebibytes(t testing.TB, dataset string, properties ...string) float64 {
	t.Helper()
	sum := float64(n.Number(t, "echo $(($(zfs get -Hp -o value %s %s | paste -s -d +)))", strings.Join(properties, ","), dataset)) / (1 << 40)
	t.Logf("%s on %s: %s is %.1f TiB", dataset, n, strings.Join(properties, " plus "), sum)
	return sum
}
