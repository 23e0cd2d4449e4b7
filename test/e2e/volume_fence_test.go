//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

func TestVolumeFence(t *testing.T) {
	needPowerCut(t)
	needWorker(t)
	// The manager is not what is on trial.
	moveManager(t, worker)
	claims := durablePool(t).newClaims(t, networkProtocols...)
	old := startBusyPods(t, podOn(client, claims...))[0]

	reconnect := client.blackhole(t, 443)
	awaitNodeReady(t, client, corev1.ConditionUnknown)
	old.advance(t)
	const taint = "node.kubernetes.io/out-of-service=nodeshutdown:NoExecute"
	kubectl(t, "taint", "node", string(client), taint)
	untaint := once(func() { kubectl(t, "taint", "node", string(client), taint+"-") })
	t.Cleanup(untaint)
	awaitVolumes(t, "the old pod to be given up", func() error { return checkAbsent(old.name, &corev1.Pod{}) })

	// The old pod still runs. A write of its that lands shows in the file, or as one more acknowledgement.
	const checksum = "cat $v/records $v/sample | md5sum"
	heir := startPod(t, worker, claims...)
	heir.write(t)
	sums := heir.each(t, checksum)
	acknowledged, _ := old.tally(t)
	assertFenced := func(reader pod, when string) {
		t.Helper()
		reader.on.dropCaches(t)
		assert.Equal(t, sums, reader.each(t, checksum), when)
		counts, _ := old.tally(t)
		assert.Equal(t, acknowledged, counts, "acknowledged writes of the old pod, %s", when)
	}
	// Initiators try again every few seconds, so this gives each of them several chances.
	const retries = 30 * time.Second
	time.Sleep(retries)
	assertFenced(heir, "after the move")

	powerCut(t)
	awaitAgent(t, "")
	heir.each(t, "echo back | dd of=$v/probe conv=fsync status=none; cat $v/probe")
	time.Sleep(retries)
	assertFenced(heir, "after the server's reboot")

	deleteAll(t, heir)
	reconnect()
	awaitNodeReady(t, client, corev1.ConditionTrue)
	untaint()
	returned := startPod(t, client, claims...)
	time.Sleep(retries)
	assertFenced(returned, "after the move back")
	returned.write(t)
}

func awaitNodeReady(t *testing.T, n node, want corev1.ConditionStatus) {
	t.Helper()
	eventually(t, fmt.Sprintf("Ready=%s on %s", want, n), func() error {
		var obj corev1.Node
		err := fetch(string(n), &obj)
		if err == nil && !slices.ContainsFunc(obj.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == want
		}) {
			return fmt.Errorf("it has %+v", obj.Status.Conditions)
		}
		return err
	})
}

// attachment is a VolumeAttachment made by hand, as Kubernetes would if it had lost track of the first.
type attachment struct {
	name, volume string
	to           node
}

func (a attachment) String() string { return "volumeattachment/" + a.name }

func (a attachment) manifest() string {
	return fmt.Sprintf("apiVersion: storage.k8s.io/v1\nkind: VolumeAttachment\nmetadata: {name: %s}\n"+
		"spec: {attacher: %s, nodeName: %s, source: {persistentVolumeName: %s}}\n", a.name, driver, a.to, a.volume)
}

func TestVolumeIsNeverAttachedTwice(t *testing.T) {
	needWorker(t)
	claims := sharedPool(t).newClaims(t, networkProtocols...)
	first := startPod(t, client, claims...)
	// What the server knows the first node by.
	names := mapped(claims, func(c claim) string {
		if c.class.protocol == v1alpha1.NFS {
			return c.dataset(t).fsid(t)
		}
		return c.reach(t).ID
	})
	before := served(t)
	for _, name := range names {
		require.Contains(t, before, name)
	}

	seconds := create(t, mapped(claims, func(c claim) attachment { return attachment{unique("second"), c.volumeName(t), worker} })...)
	for _, a := range seconds {
		var va storagev1.VolumeAttachment
		awaitVolumes(t, a.String()+" to be answered", func() error {
			if err := fetch(a.name, &va); err != nil || va.Status.Attached || va.Status.AttachError != nil {
				return err
			}
			return errors.New("it has no status")
		})
		require.False(t, va.Status.Attached, a)
		assert.Contains(t, va.Status.AttachError.Message, string(client))
	}
	assert.Equal(t, before, served(t))
	sums := first.write(t)
	deleteAll(t, seconds...)

	deleteAll(t, first)
	assert.Equal(t, sums, startPod(t, worker, claims...).read(t))
	after := served(t)
	for _, name := range names {
		assert.NotContains(t, after, name)
	}
	assert.NotContains(t, claims[0].dataset(t).nfsRules(t), client.vm().IP())
}
