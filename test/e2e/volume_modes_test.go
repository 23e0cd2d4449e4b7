//go:build e2e

package e2e

import (
	"crypto/md5"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

// One pod is on the pool's own node, which for a shared device must go through the target too.
func TestVolumeRawBlockOnTwoNodes(t *testing.T) {
	NeedCSI(t)
	p := SharedPool(t)
	claims := CreateClaims(t, Mapped(Create(t, p.Class(v1alpha1.ISCSI), p.Class(v1alpha1.NVMeTCP)), func(c Class) Claim {
		device := c.Claim()
		device.Raw, device.Access = true, corev1.ReadWriteMany
		return device
	})...)
	pods := StartPods(t, PodOn(Client, claims...), PodOn(Server, claims...))
	const read = "dd if=$v bs=64k count=1 iflag=direct status=none | md5sum"
	blank := fmt.Sprintf("%x  -", md5.Sum(make([]byte, 64<<10)))
	assert.Equal(t, []string{blank, blank}, pods[0].Each(t, read), "a raw volume was formatted")

	for i, author := range pods {
		sums := author.Each(t, "test -b $v; head -c 65536 /dev/urandom >/tmp/sample; dd if=/tmp/sample of=$v bs=64k conv=notrunc,fsync status=none; md5sum </tmp/sample")
		assert.Equal(t, sums, pods[1-i].Each(t, read))
	}

	// The end of a live migration.
	sums := pods[0].Each(t, read)
	DeleteAll(t, pods[1])
	Server.Await(t, "", `cat /sys/class/iscsi_session/*/targetname /sys/class/nvme/*/subsysnqn 2>/dev/null || true`)
	assert.Equal(t, sums, pods[0].Each(t, read))
}

func TestVolumeReadOnlyOnTwoNodes(t *testing.T) {
	t.Parallel()
	NeedCSI(t)
	author := StartPod(t, Client, SharedPool(t).NewClaims(t, NetworkProtocols...)...)
	sums := author.Write(t)
	// A filesystem that is mounted read-only cannot replay its journal.
	DeleteAll(t, author)
	AwaitDetached(t, author.Claims...)
	clones := CreateClaims(t, Mapped(author.Claims, func(c Claim) Claim {
		c.Access = corev1.ReadOnlyMany
		return c.Clone()
	})...)
	for _, reader := range StartPods(t, PodOn(Client, clones...), PodOn(Server, clones...)) {
		assert.Equal(t, sums, reader.Read(t))
		for _, complaint := range reader.Each(t, "touch $v/sample 2>&1 && echo written || true") {
			assert.Contains(t, complaint, "Read-only file system")
		}
	}
}

func TestVolumeStaticIsMountedAndNeverDeleted(t *testing.T) {
	t.Parallel()
	NeedCSI(t)
	d := SharedPool(t).ReadyDataset(t, "static", "deletionPolicy: Delete, owner: {uid: 1000}")
	before := Server.Sh(t, "head -c 4096 /dev/urandom >%[1]s/sample; chown 1000:0 %[1]s/sample; chmod 600 %[1]s/sample; md5sum <%[1]s/sample", d.Dir())
	volume := Create(t, StaticVolume{Name: Unique("static"), Dataset: d.Name, Access: corev1.ReadWriteOnce})[0]
	c := CreateClaims(t, Class{}.Claim().Like("volumeName: "+volume.Name))[0]
	user := StartPod(t, Client, c)
	assert.Equal(t, []string{before}, user.Read(t))
	sums := user.Write(t)
	assert.Equal(t, "600 0", Server.Sh(t, "stat -c '%%a %%g' %s/sample", d.Dir()), "despite the pod's fsGroup")

	DeleteAll(t, user)
	AwaitDetached(t, c)
	DeleteAll(t, c)
	AwaitVolumes(t, "the provisioner to act", func() error { return CheckAbsent(volume.Name, &corev1.PersistentVolume{}) })
	assert.Nil(t, d.Ready(t).DeletionTimestamp)
	assert.Equal(t, sums[0], Server.Sh(t, "md5sum <%s/sample", d.Dir()))
	assert.Empty(t, d.NFSRules(t))
}

// attributesClass is a VolumeAttributesClass.
type attributesClass struct{ name, parameters string }

func (c attributesClass) String() string { return "volumeattributesclass/" + c.name }

func (c attributesClass) Manifest() string {
	return fmt.Sprintf("apiVersion: storage.k8s.io/v1\nkind: VolumeAttributesClass\nmetadata: {name: %s}\ndriverName: %s\nparameters: {%s}\n",
		c.name, Driver, c.parameters)
}

func TestVolumeAttributesClass(t *testing.T) {
	t.Parallel()
	NeedCSI(t)
	attributes := Create(t,
		attributesClass{Unique("first"), "zfs/compression: gzip"},
		attributesClass{Unique("second"), "zfs/compression: zstd"},
		attributesClass{Unique("fixed"), "zfs/volblocksize: 128K"})
	const field = "volumeAttributesClassName: "
	c := CreateClaims(t, Create(t, SharedPool(t).Class(v1alpha1.ISCSI))[0].Claim().Like(field+attributes[0].name))[0]
	d := c.Dataset(t)
	assert.Equal(t, "gzip", d.Property(t, "compression"))

	c.Fields = field + attributes[1].name
	ApplyAll(t, c)
	d.AwaitProperty(t, "compression", "zstd")

	c.Fields = field + attributes[2].name
	ApplyAll(t, c)
	AwaitWarning(t, c.Name, "volblocksize")
	d.Ready(t)
}
