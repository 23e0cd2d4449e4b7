//go:build e2e

package e2e

import (
	"cmp"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

func TestVolumeThatIsFullIsCloned(t *testing.T) {
	t.Parallel()
	needCSI(t)
	c := sharedPool(t).newClaims(t, v1alpha1.NFS)[0]
	d := c.dataset(t)
	// ZFS lets a filesystem run over its refquota by chance, so that is arranged here.
	d.pause(t)
	server.sh(t, "zfs set refquota=none %[1]s; head -c 66M /dev/urandom >%[2]s/data; zpool sync %[3]s", d.zfsName(), d.dir(), d.pool.name)
	server.sh(t, "zfs set refquota=$(zfs get -Hp -o value referenced %[1]s) %[1]s; zfs snapshot -o zfs-operator.io:restore-bytes=%d %[1]s@full", d.zfsName(), 64<<20)
	d.resume(t)
	clone := d.pool.datasetAt(t, "clone", d.path+"-clone")
	held := object[*v1alpha1.DatasetSnapshot]{name: unique("full")}
	held.removeLater(t)
	held.apply(t, "dataset: %s, existing: full, deletionPolicy: Delete", d.name)
	clone.apply(t, "source: {snapshot: {name: %s}}, properties: {refquota: %s}, deletionPolicy: Delete", held.name, claimSize)
	clone.ready(t)

	server.sh(t, "cmp %[1]s/data %[2]s/data; ! head -c 16M /dev/urandom 2>/dev/null | dd of=%[2]s/more bs=1M iflag=fullblock oflag=sync 2>/dev/null; rm %[2]s/*; zpool sync %s", d.dir(), clone.dir(), d.pool.name)
	clone.apply(t, "source: {snapshot: {name: %s}}, properties: {refquota: %s, atime: off}, deletionPolicy: Delete", held.name, claimSize)
	clone.awaitProperty(t, "refquota", fmt.Sprint(64<<20))
}

func TestVolumeGrowsAfterARefusal(t *testing.T) {
	t.Parallel()
	needCSI(t)
	p := sharedPool(t)
	_, parent := p.parentByHand(t, "-o quota=512M")
	classes := create(t, p.thickClass(v1alpha1.ISCSI).with(parent), p.thickClass(v1alpha1.NFS).with(parent+`, sparse: "false"`))
	user := startPod(t, client, createClaims(t, mapped(classes, class.claim)...)...)
	startGrowing(t, "1Gi", user)
	for _, c := range user.claims {
		awaitWarning(t, c.name, "OutOfRange")
		assert.EqualValues(t, 64<<20, cmp.Or(c.dataset(t).ready(t).Status.VolumeBytes, c.dataset(t).ready(t).Status.QuotaBytes))
	}
	startGrowing(t, "128Mi", user)
	user.awaitGrown(t, "128Mi")
}

func TestVolumeInTheTrashReservesNothing(t *testing.T) {
	t.Parallel()
	parent, _ := sharedPool(t).parentByHand(t, "-o quota=1G")
	const thick = "volume: {size: 600Mi}, deletionPolicy: Delete"
	d, rival := parent.child(t, "thick"), parent.child(t, "rival")
	d.apply(t, thick)
	d.ready(t)
	reserved, sum := d.property(t, "refreservation"), d.blocks().write(t)
	d.delete(t)
	rival.apply(t, thick)
	rival.ready(t)

	d.apply(t, thick)
	d.stalledButReady(t, v1alpha1.ReasonOutOfSpace, "reserved")
	assert.Equal(t, sum, d.blocks().read(t))
	rival.delete(t)
	d.awaitProperty(t, "refreservation", reserved)
	d.ready(t)
}

func TestVolumeFollowsItsClaim(t *testing.T) {
	t.Parallel()
	needCSI(t)
	retaining := sharedPool(t).class(v1alpha1.NFS).with(`rebind: "true"`)
	retaining.fields = "reclaimPolicy: Retain"
	first := createClaims(t, create(t, retaining)[0].claim())[0]
	d, volume := first.dataset(t), first.volumeName(t)
	d.removeLater(t)
	server.sh(t, "echo early >%s/file", d.dir())
	saved := takeSnapshots(t, first)[0]
	server.sh(t, "echo late >%s/file", d.dir())
	deleteAll(t, first)

	kubectl(t, "patch", "persistentvolume", volume, "--type=merge", "--patch", `{"spec": {"claimRef": null}}`)
	second := create(t, first.like("volumeName: "+volume))[0]
	d.awaitProperty(t, "zfs-operator.io:claim", tenant+"/"+second.name)
	deleteAll(t, second)
	kubectl(t, "delete", "persistentvolume", volume)

	restored := saved.restore()
	restored.name = second.name
	create(t, restored)
	copied, copyVolume := restored.dataset(t), restored.volumeName(t)
	copied.removeLater(t)
	assert.Equal(t, "early", server.sh(t, "cat %s/file", copied.dir()))
	deleteAll(t, restored)
	kubectl(t, "delete", "persistentvolume", copyVolume)
}

func TestVolumeAndSnapshotThatNeverCameLeaveNothing(t *testing.T) {
	needCSI(t)
	p := forgetfulPool(t)
	source := p.newClaims(t, v1alpha1.ISCSI)[0]
	source.bound(t)
	start := stopAgent(t)
	pending := []claim{source.class.claim(), source.clone()}
	wish := snapshot{unique("snapshot"), create(t, snapshotClass(unique("snapshots")))[0], source}
	applyAll(t, pending...)
	applyAll(t, wish)
	const list = `--output=jsonpath={range .items[*]}{.kind}{" "}{end}`
	awaitObjects := func(want string) {
		t.Helper()
		awaitVolumes(t, "the objects "+want, func() error {
			if have := kubectl(t, "get", "datasets,datasetsnapshots,zvolexports", list); have != want {
				return errors.New("there are " + have)
			}
			return nil
		})
	}
	awaitObjects("Dataset Dataset DatasetSnapshot DatasetSnapshot ZVolExport")
	deleteAll(t, pending...)
	// The provisioner forgets them.
	kubectl(t, "delete", "pod", "--namespace", namespace, awaitManager(t).Name)
	deleteAll(t, wish)
	start()
	awaitObjects("Dataset ZVolExport")
	deleteClaims(t, source)
	p.awaitNoVolumes(t)
}

func TestVolumeWhoseMkfsWasCutShort(t *testing.T) {
	needCSI(t)
	const wrapper = "/usr/local/sbin/mkfs.ext4"
	client.later(t, "rm -f %s", wrapper)
	client.sh(t, `printf '#!/bin/sh\nrm $0\nfor device; do :; done\nhead -c 2M /dev/urandom | dd of=$device seek=8 conv=fsync\nexit 1\n' >%[1]s; chmod +x %[1]s`, wrapper)
	user := startPod(t, client, sharedPool(t).newClaims(t, v1alpha1.ISCSI)...)
	client.sh(t, "[ ! -e %s ]", wrapper)
	assert.Equal(t, user.write(t), user.read(t))
}
