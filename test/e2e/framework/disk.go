//go:build e2e

package framework

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/hack/vmlab"
)

const (
	// SmallDisk is the size in bytes of the disks of a Series.
	SmallDisk = 256 << 20
	loopDir   = "/var/tmp/zfs-operator-e2e"
)

// Disk is a block device of the server. For a loop device, Serial only names the file behind it.
type Disk struct {
	vmlab.Disk
	Path string
	loop bool
}

// Series describes small disks whose serials and model no other test has.
func Series(count int) []vmlab.Disk {
	id := "T" + rand.Text()[:6]
	return vmlab.Series(vmlab.Disk{Serial: id, Model: id, Size: SmallDisk}, count)
}

// NewDisks gives the server blank disks, of whichever sort the cluster can have.
func NewDisks(t *testing.T, count int) []Disk {
	t.Helper()
	return AttachForTest(t, loopDisks, Series(count))
}

// PlugDisks gives the server SCSI disks, which have an identity and can be pulled.
func PlugDisks(t *testing.T, wanted ...vmlab.Disk) []Disk {
	t.Helper()
	NeedLab(t, "hot-plugs SCSI disks")
	return AttachForTest(t, false, wanted)
}

// AttachForTest is Attach for the length of the test.
func AttachForTest(t *testing.T, loop bool, wanted []vmlab.Disk) []Disk {
	t.Helper()
	t.Cleanup(func() { assert.NoError(t, Detach(loop, wanted)) })
	disks, err := Attach(loop, wanted)
	require.NoError(t, err)
	return disks
}

// Attach gives the server the disks, as loop devices or as SCSI disks, until Detach.
func Attach(loop bool, wanted []vmlab.Disk) (disks []Disk, err error) {
	if loop {
		return attachLoops(wanted)
	}
	ctx, cancel := Bounded()
	defer cancel()
	added, err := Lab.AddDisks(ctx, Server.VM(), wanted...)
	for _, d := range added {
		disks = append(disks, Disk{Disk: d, Path: d.Path()})
	}
	return disks, err
}

func attachLoops(wanted []vmlab.Disk) (disks []Disk, err error) {
	script := "mkdir -p " + loopDir
	for _, d := range wanted {
		script += fmt.Sprintf("\ntruncate -s %d %[2]s/%[3]s; losetup --find --show %[2]s/%[3]s", d.Size, loopDir, d.Serial)
	}
	out, err := Server.Try("%s", script)
	for i, path := range strings.Fields(out) {
		disks = append(disks, Disk{Disk: wanted[i], Path: path, loop: true})
	}
	return disks, err
}

// Detach discards those of the disks that exist.
func Detach(loop bool, disks []vmlab.Disk) error {
	if !loop {
		return Server.DiscardDisks(disks...)
	}
	_, err := Server.Try(`for name in %s; do
		file=%s/$name
		for device in $(losetup --noheadings --output NAME --associated $file); do losetup --detach $device; done
		rm -f $file
	done`, strings.Join(Mapped(disks, func(d vmlab.Disk) string { return d.Serial }), " "), loopDir)
	return err
}

// Pull unplugs a SCSI disk, and keeps its data.
func (d Disk) Pull(t *testing.T) {
	t.Helper()
	require.NoError(t, Lab.PullDisk(t.Context(), Server.VM(), d.ID()))
}

// Replug returns a pulled disk to the server.
func (d Disk) Replug(t *testing.T) {
	t.Helper()
	ctx, cancel := Bounded()
	defer cancel()
	require.NoError(t, Lab.ReplugDisk(ctx, Server.VM(), d.ID()))
}

// Devices spells the disks as the value of a group's devices.
func Devices(disks ...Disk) string {
	var paths []string
	for _, d := range disks {
		paths = append(paths, d.Path)
	}
	return YAMLList(paths...)
}

// Fingerprints returns a checksum of each disk. A SCSI disk is read from outside its machine,
// which is faster and works when the disk fails reads.
func Fingerprints(t *testing.T, disks ...Disk) map[string]string {
	t.Helper()
	Server.Sh(t, "sync")
	sums := map[string]string{}
	for _, d := range disks {
		if d.loop {
			sums[d.Path] = Server.Sh(t, "cksum %s", d.Path)
			continue
		}
		file, err := Lab.DiskFile(Server.VM(), d.ID())
		require.NoError(t, err)
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		sums[d.Serial+" "+d.ID()] = fmt.Sprintf("%x", sha256.Sum256(content))
	}
	return sums
}

// Listed returns the disk's entry in a ZNode, or the zero value if it has none.
func (d Disk) Listed(n *v1alpha1.ZNode) v1alpha1.Disk {
	for _, entry := range n.Status.Disks {
		if entry.Serial == d.Serial && strings.Contains(strings.ToLower(entry.WWN), fmt.Sprintf("%x", d.WWN)) {
			return entry
		}
	}
	return v1alpha1.Disk{}
}

// AwaitState waits until the server's ZNode lists the disk in this state, and returns the entry.
func (d Disk) AwaitState(t *testing.T, state v1alpha1.DiskState) v1alpha1.Disk {
	t.Helper()
	return d.Listed(ZNode(Server).Await(t, fmt.Sprintf("listing %s as %s", d.Serial, state), func(n *v1alpha1.ZNode) bool {
		return d.Listed(n).State == state
	}))
}
