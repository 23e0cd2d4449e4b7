//go:build e2e

package e2e

import (
	"crypto/md5"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

// One pod is on the pool's own node, which for a shared device must go through the target too.
func TestVolumeRawBlockOnTwoNodes(t *testing.T) {
	needCSI(t)
	p := sharedPool(t)
	claims := createClaims(t, mapped(create(t, p.class(v1alpha1.ISCSI), p.class(v1alpha1.NVMeTCP)), func(c class) claim {
		device := c.claim()
		device.raw, device.access = true, corev1.ReadWriteMany
		return device
	})...)
	pods := startPods(t, podOn(client, claims...), podOn(server, claims...))
	const read = "dd if=$v bs=64k count=1 iflag=direct status=none | md5sum"
	blank := fmt.Sprintf("%x  -", md5.Sum(make([]byte, 64<<10)))
	assert.Equal(t, []string{blank, blank}, pods[0].each(t, read), "a raw volume was formatted")

	for i, author := range pods {
		sums := author.each(t, "test -b $v; head -c 65536 /dev/urandom >/tmp/sample; dd if=/tmp/sample of=$v bs=64k conv=notrunc,fsync status=none; md5sum </tmp/sample")
		assert.Equal(t, sums, pods[1-i].each(t, read))
	}

	// The end of a live migration.
	sums := pods[0].each(t, read)
	deleteAll(t, pods[1])
	server.await(t, "", `cat /sys/class/iscsi_session/*/targetname /sys/class/nvme/*/subsysnqn 2>/dev/null || true`)
	assert.Equal(t, sums, pods[0].each(t, read))
}

func TestVolumeReadOnlyOnTwoNodes(t *testing.T) {
	t.Parallel()
	needCSI(t)
	author := startPod(t, client, sharedPool(t).newClaims(t, networkProtocols...)...)
	sums := author.write(t)
	// A filesystem that is mounted read-only cannot replay its journal.
	deleteAll(t, author)
	awaitDetached(t, author.claims...)
	clones := createClaims(t, mapped(author.claims, func(c claim) claim {
		c.access = corev1.ReadOnlyMany
		return c.clone()
	})...)
	for _, reader := range startPods(t, podOn(client, clones...), podOn(server, clones...)) {
		assert.Equal(t, sums, reader.read(t))
		for _, complaint := range reader.each(t, "touch $v/sample 2>&1 && echo written || true") {
			assert.Contains(t, complaint, "Read-only file system")
		}
	}
}

func TestVolumeStaticIsMountedAndNeverDeleted(t *testing.T) {
	t.Parallel()
	needCSI(t)
	d := sharedPool(t).readyDataset(t, "static", "deletionPolicy: Delete, owner: {uid: 1000}")
	before := server.sh(t, "head -c 4096 /dev/urandom >%[1]s/sample; chown 1000:0 %[1]s/sample; chmod 600 %[1]s/sample; md5sum <%[1]s/sample", d.dir())
	volume := create(t, staticVolume{unique("static"), d.name, corev1.ReadWriteOnce})[0]
	c := createClaims(t, class{}.claim().like("volumeName: "+volume.name))[0]
	user := startPod(t, client, c)
	assert.Equal(t, []string{before}, user.read(t))
	sums := user.write(t)
	assert.Equal(t, "600 0", server.sh(t, "stat -c '%%a %%g' %s/sample", d.dir()), "despite the pod's fsGroup")

	deleteAll(t, user)
	awaitDetached(t, c)
	deleteAll(t, c)
	awaitVolumes(t, "the provisioner to act", func() error { return checkAbsent(volume.name, &corev1.PersistentVolume{}) })
	assert.Nil(t, d.ready(t).DeletionTimestamp)
	assert.Equal(t, sums[0], server.sh(t, "md5sum <%s/sample", d.dir()))
	assert.Empty(t, d.nfsRules(t))
}

// attributesClass is a VolumeAttributesClass.
type attributesClass struct{ name, parameters string }

func (c attributesClass) String() string { return "volumeattributesclass/" + c.name }

func (c attributesClass) manifest() string {
	return fmt.Sprintf("apiVersion: storage.k8s.io/v1\nkind: VolumeAttributesClass\nmetadata: {name: %s}\ndriverName: %s\nparameters: {%s}\n",
		c.name, driver, c.parameters)
}

func TestVolumeAttributesClass(t *testing.T) {
	t.Parallel()
	needCSI(t)
	attributes := create(t,
		attributesClass{unique("first"), "zfs/compression: gzip"},
		attributesClass{unique("second"), "zfs/compression: zstd"},
		attributesClass{unique("fixed"), "zfs/volblocksize: 128K"})
	const field = "volumeAttributesClassName: "
	c := createClaims(t, create(t, sharedPool(t).class(v1alpha1.ISCSI))[0].claim().like(field+attributes[0].name))[0]
	d := c.dataset(t)
	assert.Equal(t, "gzip", d.property(t, "compression"))

	c.fields = field + attributes[1].name
	applyAll(t, c)
	d.awaitProperty(t, "compression", "zstd")

	c.fields = field + attributes[2].name
	applyAll(t, c)
	awaitWarning(t, c.name, "volblocksize")
	d.ready(t)
}
