//go:build e2e

package e2e

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

const grownSize = "160Mi"

// TestSmokeVolumes overlaps whatever it can, because pods are slow to start.
func TestSmokeVolumes(t *testing.T) {
	needCSI(t)
	p := sharedPool(t)
	classes := create(t, append(mapped(networkProtocols, p.class), p.class(v1alpha1.Local).late())...)
	claims := createClaims(t, mapped(classes, class.claim)...)
	// The local claim comes last.
	spread := func(claims []claim) []pod { return []pod{podOn(client, claims[:3]...), podOn(server, claims[3])} }

	writers := startPods(t, spread(claims)...)
	sums := append(writers[0].write(t), writers[1].write(t)...)
	for _, c := range claims {
		assert.Equal(t, c.class.protocol, c.reach(t).Via)
		assert.Regexp(t, "^volumes/"+tenant+"_"+c.name+"_[0-9a-f]+$", c.dataset(t).path)
	}

	snapshots := takeSnapshots(t, claims...)
	restored := createClaims(t, mapped(snapshots, snapshot.restore)...)
	readers := create(t, spread(restored)...)
	startGrowing(t, grownSize, writers...)
	for _, w := range writers {
		w.awaitGrown(t, grownSize)
	}
	for _, r := range readers {
		r.running(t)
	}
	assert.Equal(t, sums, append(readers[0].read(t), readers[1].read(t)...))

	all := slices.Concat(claims, restored)
	datasets := mapped(all, func(c claim) dataset { return c.dataset(t) })
	deleteAll(t, slices.Concat(writers, readers)...)
	deleteClaims(t, all...)
	deleteAll(t, snapshots...)
	left := strings.Fields(server.sh(t, "zfs list -Hr -t all -o name %s", p.name))
	for _, d := range datasets {
		assert.NotContains(t, left, d.zfsName())
	}
	assert.Empty(t, client.sessions(t))
}

func TestVolumeLifecycle(t *testing.T) {
	needWorker(t)
	t.Parallel()
	p := forgetfulPool(t)
	t.Run("local", func(t *testing.T) { growSnapshotRestoreAndClone(t, server, p.newClaims(t, v1alpha1.Local)) })
	t.Run("network", func(t *testing.T) {
		claims := mapped(create(t, mapped(networkProtocols, p.class)...), class.claim)
		claims[0].access, claims[1].access = corev1.ReadWriteMany, corev1.ReadWriteOncePod
		growSnapshotRestoreAndClone(t, worker, createClaims(t, claims...))
	})
	p.awaitNoVolumes(t)
	assert.Empty(t, worker.sessions(t))
}

func growSnapshotRestoreAndClone(t *testing.T, n node, claims []claim) {
	const restoredSize = "320Mi"
	original := startPod(t, n, claims...)
	original.assertSize(t, claimSize)
	early := original.write(t)
	for i, line := range original.each(t, "stat -c '%g %A' $v") {
		assert.Regexp(t, `^2000 d...rws.-.$`, line, "%s is for its fsGroup, and not for everybody", claims[i])
	}

	startGrowing(t, grownSize, original)
	original.awaitGrown(t, grownSize)
	assert.Equal(t, early, original.read(t))
	// Unless the node splits it, also after a rescan, this is more than an NVMe target takes at once.
	original.each(t, "dd if=/dev/zero of=$v/large bs=16M count=1 conv=fsync status=none; rm $v/large; echo written")

	snapshots := takeSnapshots(t, claims...)
	late := original.write(t)
	restores := createClaims(t, mapped(snapshots, func(s snapshot) claim { return s.restore().sized(restoredSize) })...)
	clones := createClaims(t, mapped(claims, func(c claim) claim { return c.clone().sized(grownSize) })...)
	copies := startPods(t, podOn(n, restores...), podOn(n, clones...))
	assert.Equal(t, early, copies[0].read(t), "restored")
	assert.Equal(t, late, copies[1].read(t), "cloned")
	copies[0].assertSize(t, restoredSize)
	copies[1].assertSize(t, grownSize)

	copies[0].write(t)
	copies[1].write(t)
	n.dropCaches(t)
	assert.Equal(t, late, original.read(t), "a write to a copy reached its source")

	// Initiators merge disks that have one identity, and NFS clients confuse filesystems that have one fsid.
	var identities []string
	for _, c := range slices.Concat(claims, restores, clones) {
		switch access := c.reach(t); access.Via {
		case v1alpha1.NFS:
			identities = append(identities, c.dataset(t).fsid(t))
		case v1alpha1.Local:
			identities = append(identities, access.GUID)
		default:
			identities = append(identities, access.Target, access.Serial)
		}
	}
	assert.ElementsMatch(t, slices.Compact(slices.Sorted(slices.Values(identities))), identities, "an identity repeats")
}

func TestVolumeXFSCloneBesideItsSource(t *testing.T) {
	t.Parallel()
	needCSI(t)
	c := create(t, sharedPool(t).class(v1alpha1.NVMeTCP).with("csi.storage.k8s.io/fstype: xfs"))[0]
	source := startPod(t, client, createClaims(t, c.claim().sized("512Mi"))...)
	// The file's size and name are only in the log when the snapshot is taken.
	sums := source.write(t)
	copied := startPod(t, client, createClaims(t, takeSnapshots(t, source.claims...)[0].restore().sized("1Gi"))...)
	assert.Equal(t, []string{"xfs"}, copied.each(t, `grep " $v " /proc/mounts | cut -d' ' -f3`))
	assert.Equal(t, sums, copied.read(t))
	copied.assertSize(t, "1Gi")
	assert.NotEqual(t, sums, source.write(t))
}

func TestVolumeSizesAndQuotas(t *testing.T) {
	t.Parallel()
	needCSI(t)
	p := sharedPool(t)
	classes := create(t, p.class(v1alpha1.ISCSI).with("blockSize: 16K"), p.class(v1alpha1.Local))
	decimal := createClaims(t, classes[0].claim().sized("5G"), classes[0].claim().sized("5G"))
	for _, c := range decimal {
		assertProperties(t, "zfs", c.dataset(t).zfsName(), map[string]string{"volsize": "5000003584", "volblocksize": "16384"})
		assert.EqualValues(t, 5000003584, c.bound(t).Status.Capacity.Storage().Value())
	}

	const fill = "dd if=/dev/urandom of=$v/fill bs=1M count=12 iflag=fullblock conv=notrunc,fsync status=none; stat -c %s $v/fill"
	small := startPod(t, server, createClaims(t, classes[1].claim().sized("16Mi"))...)
	small.each(t, fill)
	takeSnapshots(t, small.claims...)
	assert.Equal(t, []string{"12582912"}, small.each(t, fill), "the snapshot takes nothing from the claim")
	assert.Equal(t, "16777216", createClaims(t, small.claims[0].clone())[0].dataset(t).property(t, "refquota"))
}

func TestVolumeSnapshotCRDsThatComeLater(t *testing.T) {
	needCSI(t)
	// Starting the control plane applies them, whether it runs or not.
	install := once(func() { require.NoError(t, lab.StartControlPlane(context.Background())) })
	t.Cleanup(install)
	kubectl(t, "delete", "crd", "volumesnapshots.snapshot.storage.k8s.io",
		"volumesnapshotcontents.snapshot.storage.k8s.io", "volumesnapshotclasses.snapshot.storage.k8s.io")
	kubectl(t, "delete", "pod", "--namespace", namespace, awaitManager(t).Name)
	before := awaitManager(t)
	c := sharedPool(t).newClaims(t, v1alpha1.Local)[0]
	c.bound(t)

	install()
	createClaims(t, takeSnapshots(t, c)[0].restore())[0].bound(t)
	restarts := func(s corev1.ContainerStatus) int32 { return s.RestartCount }
	assert.Equal(t, mapped(before.Status.ContainerStatuses, restarts), mapped(awaitManager(t).Status.ContainerStatuses, restarts))
}
