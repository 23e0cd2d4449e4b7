//go:build e2e

package e2e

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
	smallDisk = 256 << 20
	loopDir   = "/var/tmp/zfs-operator-e2e"
)

// disk is a block device of the server. For a loop device, Serial only names the file behind it.
type disk struct {
	vmlab.Disk
	path string
	loop bool
}

// series describes small disks whose serials and model no other test has.
func series(count int) []vmlab.Disk {
	id := "T" + rand.Text()[:6]
	return vmlab.Series(vmlab.Disk{Serial: id, Model: id, Size: smallDisk}, count)
}

// newDisks gives the server blank disks, of whichever sort the cluster can have.
func newDisks(t *testing.T, count int) []disk {
	t.Helper()
	return attachForTest(t, loopDisks, series(count))
}

// plugDisks gives the server SCSI disks, which have an identity and can be pulled.
func plugDisks(t *testing.T, wanted ...vmlab.Disk) []disk {
	t.Helper()
	needLab(t, "hot-plugs SCSI disks")
	return attachForTest(t, false, wanted)
}

func attachForTest(t *testing.T, loop bool, wanted []vmlab.Disk) []disk {
	t.Helper()
	t.Cleanup(func() { assert.NoError(t, detach(loop, wanted)) })
	disks, err := attach(loop, wanted)
	require.NoError(t, err)
	return disks
}

func attach(loop bool, wanted []vmlab.Disk) (disks []disk, err error) {
	if loop {
		return attachLoops(wanted)
	}
	ctx, cancel := bounded()
	defer cancel()
	added, err := lab.AddDisks(ctx, server.vm(), wanted...)
	for _, d := range added {
		disks = append(disks, disk{Disk: d, path: d.Path()})
	}
	return disks, err
}

func attachLoops(wanted []vmlab.Disk) (disks []disk, err error) {
	script := "mkdir -p " + loopDir
	for _, d := range wanted {
		script += fmt.Sprintf("\ntruncate -s %d %[2]s/%[3]s; losetup --find --show %[2]s/%[3]s", d.Size, loopDir, d.Serial)
	}
	out, err := server.try("%s", script)
	for i, path := range strings.Fields(out) {
		disks = append(disks, disk{Disk: wanted[i], path: path, loop: true})
	}
	return disks, err
}

// detach discards those of the disks that exist.
func detach(loop bool, disks []vmlab.Disk) error {
	if !loop {
		return server.discardDisks(disks...)
	}
	_, err := server.try(`for name in %s; do
		file=%s/$name
		for device in $(losetup --noheadings --output NAME --associated $file); do losetup --detach $device; done
		rm -f $file
	done`, strings.Join(mapped(disks, func(d vmlab.Disk) string { return d.Serial }), " "), loopDir)
	return err
}

func (d disk) pull(t *testing.T) {
	t.Helper()
	require.NoError(t, lab.PullDisk(t.Context(), server.vm(), d.ID()))
}

func (d disk) replug(t *testing.T) {
	t.Helper()
	ctx, cancel := bounded()
	defer cancel()
	require.NoError(t, lab.ReplugDisk(ctx, server.vm(), d.ID()))
}

// devices spells the disks as the value of a group's devices.
func devices(disks ...disk) string {
	var paths []string
	for _, d := range disks {
		paths = append(paths, d.path)
	}
	return yamlList(paths...)
}

// fingerprints changes with any byte of the disks. A SCSI disk is read from outside its machine,
// which is faster and works when the disk fails reads.
func fingerprints(t *testing.T, disks ...disk) map[string]string {
	t.Helper()
	server.sh(t, "sync")
	sums := map[string]string{}
	for _, d := range disks {
		if d.loop {
			sums[d.path] = server.sh(t, "cksum %s", d.path)
			continue
		}
		file, err := lab.DiskFile(server.vm(), d.ID())
		require.NoError(t, err)
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		sums[d.Serial+" "+d.ID()] = fmt.Sprintf("%x", sha256.Sum256(content))
	}
	return sums
}

// listed returns the zero value if the ZNode does not have the disk.
func (d disk) listed(n *v1alpha1.ZNode) v1alpha1.Disk {
	for _, entry := range n.Status.Disks {
		if entry.Serial == d.Serial && strings.Contains(strings.ToLower(entry.WWN), fmt.Sprintf("%x", d.WWN)) {
			return entry
		}
	}
	return v1alpha1.Disk{}
}

func (d disk) awaitState(t *testing.T, state v1alpha1.DiskState) v1alpha1.Disk {
	t.Helper()
	return d.listed(znode(server).await(t, fmt.Sprintf("listing %s as %s", d.Serial, state), func(n *v1alpha1.ZNode) bool {
		return d.listed(n).State == state
	}))
}
