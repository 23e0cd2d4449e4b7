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
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

const grownSize = "160Mi"

// TestSmokeVolumes overlaps whatever it can, because pods are slow to start.
func TestSmokeVolumes(t *testing.T) {
	NeedCSI(t)
	p := SharedPool(t)
	classes := Create(t, append(Mapped(NetworkProtocols, p.Class), p.Class(v1alpha1.Local).Late())...)
	claims := CreateClaims(t, Mapped(classes, Class.Claim)...)
	// The local claim comes last.
	spread := func(claims []Claim) []Pod { return []Pod{PodOn(Client, claims[:3]...), PodOn(Server, claims[3])} }

	writers := StartPods(t, spread(claims)...)
	sums := append(writers[0].Write(t), writers[1].Write(t)...)
	for _, c := range claims {
		assert.Equal(t, c.Class.Protocol, c.Reach(t).Via)
		assert.Regexp(t, "^volumes/"+Tenant+"_"+c.Name+"_[0-9a-f]+$", c.Dataset(t).Path)
	}

	snapshots := TakeSnapshots(t, claims...)
	restored := CreateClaims(t, Mapped(snapshots, Snapshot.Restore)...)
	readers := Create(t, spread(restored)...)
	StartGrowing(t, grownSize, writers...)
	for _, w := range writers {
		w.AwaitGrown(t, grownSize)
	}
	for _, r := range readers {
		r.Running(t)
	}
	assert.Equal(t, sums, append(readers[0].Read(t), readers[1].Read(t)...))

	all := slices.Concat(claims, restored)
	datasets := Mapped(all, func(c Claim) Dataset { return c.Dataset(t) })
	DeleteAll(t, slices.Concat(writers, readers)...)
	DeleteClaims(t, all...)
	DeleteAll(t, snapshots...)
	left := strings.Fields(Server.Sh(t, "zfs list -Hr -t all -o name %s", p.Name))
	for _, d := range datasets {
		assert.NotContains(t, left, d.ZFSName())
	}
	assert.Empty(t, Client.Sessions(t))
}

func TestVolumeLifecycle(t *testing.T) {
	NeedWorker(t)
	t.Parallel()
	p := ForgetfulPool(t)
	t.Run("local", func(t *testing.T) { growSnapshotRestoreAndClone(t, Server, p.NewClaims(t, v1alpha1.Local)) })
	t.Run("network", func(t *testing.T) {
		claims := Mapped(Create(t, Mapped(NetworkProtocols, p.Class)...), Class.Claim)
		claims[0].Access, claims[1].Access = corev1.ReadWriteMany, corev1.ReadWriteOncePod
		growSnapshotRestoreAndClone(t, Worker, CreateClaims(t, claims...))
	})
	p.AwaitNoVolumes(t)
	assert.Empty(t, Worker.Sessions(t))
}

func growSnapshotRestoreAndClone(t *testing.T, n Node, claims []Claim) {
	const restoredSize = "320Mi"
	original := StartPod(t, n, claims...)
	original.AssertSize(t, ClaimSize)
	early := original.Write(t)
	for i, line := range original.Each(t, "stat -c '%g %A' $v") {
		assert.Regexp(t, `^2000 d...rws.-.$`, line, "%s is for its fsGroup, and not for everybody", claims[i])
	}

	StartGrowing(t, grownSize, original)
	original.AwaitGrown(t, grownSize)
	assert.Equal(t, early, original.Read(t))
	// Unless the node splits it, also after a rescan, this is more than an NVMe target takes at once.
	original.Each(t, "dd if=/dev/zero of=$v/large bs=16M count=1 conv=fsync status=none; rm $v/large; echo written")

	snapshots := TakeSnapshots(t, claims...)
	late := original.Write(t)
	restores := CreateClaims(t, Mapped(snapshots, func(s Snapshot) Claim { return s.Restore().Sized(restoredSize) })...)
	clones := CreateClaims(t, Mapped(claims, func(c Claim) Claim { return c.Clone().Sized(grownSize) })...)
	copies := StartPods(t, PodOn(n, restores...), PodOn(n, clones...))
	assert.Equal(t, early, copies[0].Read(t), "restored")
	assert.Equal(t, late, copies[1].Read(t), "cloned")
	copies[0].AssertSize(t, restoredSize)
	copies[1].AssertSize(t, grownSize)

	copies[0].Write(t)
	copies[1].Write(t)
	n.DropCaches(t)
	assert.Equal(t, late, original.Read(t), "a write to a copy reached its source")

	// Initiators merge disks that have one identity, and NFS clients confuse filesystems that have one fsid.
	var identities []string
	for _, c := range slices.Concat(claims, restores, clones) {
		switch access := c.Reach(t); access.Via {
		case v1alpha1.NFS:
			identities = append(identities, c.Dataset(t).FSID(t))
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
	NeedCSI(t)
	c := Create(t, SharedPool(t).Class(v1alpha1.NVMeTCP).With("csi.storage.k8s.io/fstype: xfs"))[0]
	source := StartPod(t, Client, CreateClaims(t, c.Claim().Sized("512Mi"))...)
	// The file's size and name are only in the log when the snapshot is taken.
	sums := source.Write(t)
	copied := StartPod(t, Client, CreateClaims(t, TakeSnapshots(t, source.Claims...)[0].Restore().Sized("1Gi"))...)
	assert.Equal(t, []string{"xfs"}, copied.Each(t, `grep " $v " /proc/mounts | cut -d' ' -f3`))
	assert.Equal(t, sums, copied.Read(t))
	copied.AssertSize(t, "1Gi")
	assert.NotEqual(t, sums, source.Write(t))
}

func TestVolumeSizesAndQuotas(t *testing.T) {
	t.Parallel()
	NeedCSI(t)
	p := SharedPool(t)
	classes := Create(t, p.Class(v1alpha1.ISCSI).With("blockSize: 16K"), p.Class(v1alpha1.Local))
	decimal := CreateClaims(t, classes[0].Claim().Sized("5G"), classes[0].Claim().Sized("5G"))
	for _, c := range decimal {
		AssertProperties(t, "zfs", c.Dataset(t).ZFSName(), map[string]string{"volsize": "5000003584", "volblocksize": "16384"})
		assert.EqualValues(t, 5000003584, c.Bound(t).Status.Capacity.Storage().Value())
	}

	const fill = "dd if=/dev/urandom of=$v/fill bs=1M count=12 iflag=fullblock conv=notrunc,fsync status=none; stat -c %s $v/fill"
	small := StartPod(t, Server, CreateClaims(t, classes[1].Claim().Sized("16Mi"))...)
	small.Each(t, fill)
	TakeSnapshots(t, small.Claims...)
	assert.Equal(t, []string{"12582912"}, small.Each(t, fill), "the snapshot takes nothing from the claim")
	assert.Equal(t, "16777216", CreateClaims(t, small.Claims[0].Clone())[0].Dataset(t).Property(t, "refquota"))
}

func TestVolumeSnapshotCRDsThatComeLater(t *testing.T) {
	NeedCSI(t)
	// Starting the control plane applies them, whether it runs or not.
	install := Once(func() { require.NoError(t, Lab.StartControlPlane(context.Background())) })
	t.Cleanup(install)
	Kubectl(t, "delete", "crd", "volumesnapshots.snapshot.storage.k8s.io",
		"volumesnapshotcontents.snapshot.storage.k8s.io", "volumesnapshotclasses.snapshot.storage.k8s.io")
	Kubectl(t, "delete", "pod", "--namespace", Namespace, AwaitManager(t).Name)
	before := AwaitManager(t)
	c := SharedPool(t).NewClaims(t, v1alpha1.Local)[0]
	c.Bound(t)

	install()
	CreateClaims(t, TakeSnapshots(t, c)[0].Restore())[0].Bound(t)
	restarts := func(s corev1.ContainerStatus) int32 { return s.RestartCount }
	assert.Equal(t, Mapped(before.Status.ContainerStatuses, restarts), Mapped(AwaitManager(t).Status.ContainerStatuses, restarts))
}
