//go:build e2e

package e2e

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

// stagingPath is where the kubelet has the claim's filesystem mounted once for all pods.
func stagingPath(t *testing.T, c claim) string {
	t.Helper()
	return fmt.Sprintf("/var/lib/kubelet/plugins/kubernetes.io/csi/%s/%x/globalmount/volume", driver, sha256.Sum256([]byte(c.volumeName(t))))
}

func TestVolumeThatIsNotBlankIsNeverFormatted(t *testing.T) {
	t.Parallel()
	needCSI(t)
	claims := sharedPool(t).newClaims(t, v1alpha1.ISCSI, v1alpha1.NVMeTCP)
	damaged, occupied := claims[0].dataset(t), claims[1].dataset(t)
	author := startPod(t, client, claims[0])
	author.write(t)
	deleteAll(t, author)
	awaitDetached(t, claims[0])
	occupied.ready(t)
	// To blkid the first now looks blank. The second is still marked as unformatted.
	server.sh(t, "dd if=/dev/zero of=%s bs=4096 count=1 conv=nocreat,fsync status=none; pvcreate -q %s", damaged.device(), occupied.device())
	checksums := func() string {
		return server.sh(t, "for device in %s %s; do test -b $device; dd if=$device bs=1M iflag=direct status=none | cksum; done", damaged.device(), occupied.device())
	}
	before := checksums()

	refused := create(t, podOn(client, claims...))[0]
	awaitWarning(t, refused.name, "FailedMount", damaged.name, "no recognisable filesystem")
	awaitWarning(t, refused.name, "FailedMount", occupied.name, "holds LVM2_member")
	assert.Equal(t, before, checksums())
}

func TestVolumeWhoseReadsFailIsNeverFormatted(t *testing.T) {
	t.Parallel()
	needCSI(t)
	p := poolOn(t, server, "128M", "")
	c := createClaims(t, create(t, p.class(v1alpha1.ISCSI).with(`zfs/compression: "off", zfs/primarycache: none`))[0].claim().sized("16Mi"))[0]
	d := c.dataset(t)
	require.True(t, d.ready(t).Status.Unformatted)
	// The zvol's first block is spoilt on the pool's disk, so that it fails its checksum.
	server.sh(t, `printf %[3]s | dd of=%[2]s bs=16k conv=sync,nocreat oflag=direct status=none; zpool sync %[1]s
		disk=$(zpool list -HPv %[1]s | grep -o '/dev/loop[0-9]*')
		for offset in $(dd if=$disk bs=4M iflag=direct status=none | LC_ALL=C grep -Fabo %[3]s | cut -d: -f1); do
			printf X | dd of=$disk bs=1 seek=$offset conv=nocreat,fsync status=none
		done
		zfs snapshot %[4]s@before`, p.name, d.device(), unique("marker"), d.zfsName())
	server.await(t, "1", "dd if=%s of=/dev/null bs=16k count=1 iflag=direct 2>&1 | grep -c 'Input/output error'", d.device())

	refused := create(t, podOn(client, c))[0]
	awaitWarning(t, refused.name, "FailedMount", d.name, "cannot be read", "input/output error")
	assert.Equal(t, "0", server.sh(t, "zpool sync %s; zfs get -Hp -o value written %s", p.name, d.zfsName()))
}

func TestVolumeFilesSurviveAMountThatStays(t *testing.T) {
	t.Parallel()
	needCSI(t)
	c := sharedPool(t).newClaims(t, v1alpha1.Local)[0]
	author := startPod(t, server, c)
	sums := author.write(t)
	var obj corev1.Pod
	require.NoError(t, fetch(author.name, &obj))
	target := fmt.Sprintf("/var/lib/kubelet/pods/%s/volumes/kubernetes.io~csi/%s/mount", obj.UID, c.volumeName(t))
	// The first unmount now succeeds, and leaves the files in place.
	server.sh(t, "mount --make-private %[1]s; mount --bind %[1]s %[1]s", target)

	deleteAll(t, author)
	server.await(t, "gone", "[ -e %s ] || echo gone", target)
	assert.Equal(t, sums[0], server.sh(t, "md5sum <%s/sample", c.dataset(t).ready(t).Status.Mountpoint))
}

func TestVolumeIsUnmountedWithoutItsNFSServer(t *testing.T) {
	needCSI(t)
	c := sharedPool(t).newClaims(t, v1alpha1.NFS)[0]
	author := startPod(t, client, c)
	sums, volume := author.write(t), c.dataset(t).zfsName()

	restore := client.blackhole(t, 2049)
	deleteAll(t, author)
	awaitDetached(t, c)
	assert.NotContains(t, client.sh(t, "cat /proc/mounts"), volume)

	restore()
	assert.Equal(t, sums, startPod(t, client, c).read(t))
}

func TestVolumeSessionEndsWithItsLastUser(t *testing.T) {
	needCSI(t)
	claims := sharedPool(t).newClaims(t, v1alpha1.ISCSI, v1alpha1.NVMeTCP)
	first := startPod(t, client, claims...)
	second := startBusyPods(t, podOn(client, claims...))[0]
	names := mapped(claims, func(c claim) string { return c.reach(t).Target })
	assert.ElementsMatch(t, names, client.sessions(t))

	deleteAll(t, first)
	second.assertUndisturbed(t)

	for _, c := range claims {
		client.sh(t, `device=$(findmnt -no SOURCE %s); find /dev/disk -lname "*/${device##*/}" -delete`, stagingPath(t, c))
	}
	deleteAll(t, second)
	awaitDetached(t, claims...)
	assert.Empty(t, client.sessions(t))
	for _, name := range names {
		assert.NotContains(t, served(t), name)
	}
}

func TestVolumeIsStagedAgainOnItsRenamedDevice(t *testing.T) {
	needCSI(t)
	c := sharedPool(t).newClaims(t, v1alpha1.ISCSI)[0]
	sums, staging := startPod(t, client, c).write(t), stagingPath(t, c)
	dead := client.sh(t, "findmnt -no SOURCE %s", staging)
	// The mount keeps the old name taken. A kubelet that starts stages every volume again.
	client.sh(t, "echo 1 >/sys/block/%s/device/delete; iscsiadm --mode session --rescan; udevadm settle; systemctl restart kubelet", filepath.Base(dead))

	assert.Equal(t, sums, startPod(t, client, c).read(t))
	live := strings.Fields(client.sh(t, "findmnt -no SOURCE %s", staging))
	require.Len(t, live, 1, "mounts on the staging path")
	assert.NotEqual(t, dead, live[0])
	client.sh(t, "test -b %s", live[0])
}

func TestVolumeWhoseDeviceIsLate(t *testing.T) {
	needCSI(t)
	p := sharedPool(t)
	c := create(t, p.class(v1alpha1.ISCSI))[0].claim()
	release := server.later(t, "udevadm control --start-exec-queue")
	server.sh(t, "udevadm control --stop-exec-queue")
	user := create(t, podOn(client, createClaims(t, c)...))[0]
	server.await(t, "1", "zfs list -Hr -o name %s | grep -c %s", p.name, c.name)
	server.sh(t, "sleep 10; ! ls /dev/zvol/%s/volumes/*%s* 2>/dev/null", p.name, c.name)

	release()
	user.running(t)
	user.write(t)
	assert.Equal(t, 1, strings.Count(strings.Join(p.history(t, c.name), "\n"), "zfs create"))
}

// udev gives up on a zvol that it cannot open at once.
func TestVolumeWhoseLinkWasNeverMade(t *testing.T) {
	t.Parallel()
	d := sharedPool(t).readyDataset(t, "unlinked", smallVolume)
	server.sh(t, "udevadm wait --timeout=120 %[1]s; rm %[1]s", d.device())
	d.poke(t)
	server.await(t, "back", "[ ! -b %s ] || echo back", d.device())
	d.ready(t)
}

func TestVolumeWhoseKeyIsNotLoaded(t *testing.T) {
	t.Parallel()
	needCSI(t)
	p := poolOn(t, server, "1G", "")
	key, parent := server.tempDir(t, "/run")+"/key", p.name+"/locked"
	server.sh(t, "head -c 32 /dev/urandom >%[1]s; zfs create -o canmount=off -o encryption=on -o keyformat=raw -o keylocation=prompt %[2]s <%[1]s", key, parent)
	c := createClaims(t, create(t, p.class(v1alpha1.ISCSI).with("parent: locked"))[0].claim())[0]
	author := startPod(t, client, c)
	sums, target, d := author.write(t), c.reach(t).Target, c.dataset(t)
	deleteAll(t, author)
	awaitDetached(t, c)

	server.sh(t, "%s", untilIdle("zfs unload-key "+parent))
	d.poke(t)
	d.notReady(t, v1alpha1.ReasonKeyNotLoaded)
	reader := create(t, podOn(client, c))[0]
	awaitWarning(t, reader.name, "FailedAttachVolume", "key")
	assert.NotContains(t, targets(t), target)

	server.sh(t, "zfs load-key %s <%s", parent, key)
	d.poke(t)
	reader.running(t)
	assert.Equal(t, sums, reader.read(t))
}

func TestVolumeMountOptionsAndDiscard(t *testing.T) {
	t.Parallel()
	needCSI(t)
	p := sharedPool(t)
	classes := mapped(networkProtocols, p.class)
	classes[0].fields = "mountOptions: [noatime]"
	classes[1].fields, classes[2].fields = "mountOptions: [noatime, discard]", "mountOptions: [noatime, discard]"
	claims := createClaims(t, mapped(create(t, classes...), class.claim)...)
	user := startPod(t, client, claims...)
	for _, line := range user.each(t, `dd if=/dev/urandom of=$v/big bs=1M count=16 iflag=fullblock conv=fsync status=none; grep " $v " /proc/mounts`) {
		assert.Contains(t, line, "noatime")
	}
	const isLarge = `zpool sync %s; [ "$(zfs get -Hp -o value referenced %s)" -gt 12000000 ] && echo large || echo small`
	for _, c := range claims[1:] {
		server.await(t, "large", isLarge, p.name, c.dataset(t).zfsName())
	}
	user.each(t, "rm $v/big; sync; echo removed")
	for _, c := range claims[1:] {
		server.await(t, "small", isLarge, p.name, c.dataset(t).zfsName())
	}
}
