//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

// family is a volume, its snapshot and a clone of that. Its order has their initials, as they are to be deleted.
type family struct {
	order         string
	volume, clone claim
	snapshot      snapshot
	sum           string
}

// The six orders go in step, so that one pod reads the survivors of all of them.
func TestVolumeDeletionOrders(t *testing.T) {
	t.Parallel()
	needCSI(t)
	orders := []string{"vsc", "vcs", "svc", "scv", "cvs", "csv"}
	for kind, via := range map[string]v1alpha1.Protocol{"filesystem": v1alpha1.Local, "zvol": v1alpha1.ISCSI} {
		t.Run(kind, func(t *testing.T) {
			p := forgetfulPool(t)
			c := create(t, p.class(via))[0]
			volumes := createClaims(t, mapped(orders, func(string) claim { return c.claim() })...)
			author := startPod(t, server, volumes...)
			sums := author.write(t)
			deleteAll(t, author)
			snapshots := takeSnapshots(t, volumes...)
			clones := createClaims(t, mapped(snapshots, snapshot.restore)...)
			var families []family
			for i, order := range orders {
				clones[i].bound(t)
				families = append(families, family{order, volumes[i], clones[i], snapshots[i], sums[i]})
			}

			for step := range 3 {
				deleteMembers(t, families, step)
				if step < 2 {
					assertSurvivors(t, families, step)
				}
			}
			p.awaitNoVolumes(t)
			assert.NotContains(t, kubectl(t, "get", "datasets,datasetsnapshots", "--output=wide"), p.name)
		})
	}
}

func deleteMembers(t *testing.T, families []family, step int) {
	t.Helper()
	var claims []claim
	var snapshots []snapshot
	for _, f := range families {
		switch f.order[step] {
		case 'v':
			claims = append(claims, f.volume)
		case 'c':
			claims = append(claims, f.clone)
		case 's':
			snapshots = append(snapshots, f.snapshot)
		}
	}
	deleteClaims(t, claims...)
	deleteAll(t, snapshots...)
}

// assertSurvivors reads a snapshot by restoring it.
func assertSurvivors(t *testing.T, families []family, step int) {
	t.Helper()
	var survivors, restores []claim
	var want []string
	for _, f := range families {
		for _, member := range f.order[step+1:] {
			c := map[rune]claim{'v': f.volume, 'c': f.clone, 's': f.snapshot.restore()}[member]
			if member == 's' {
				restores = append(restores, c)
			}
			survivors, want = append(survivors, c), append(want, f.sum)
		}
	}
	createClaims(t, restores...)
	reader := startPod(t, server, survivors...)
	assert.Equal(t, want, reader.read(t), "after deletion %d", step+1)
	deleteAll(t, reader)
	deleteClaims(t, restores...)
}

func TestVolumeDeletionWaitsForItsPool(t *testing.T) {
	t.Parallel()
	needCSI(t)
	p := poolOn(t, server, "1G", "")
	c := p.newClaims(t, v1alpha1.Local)[0]
	d := c.dataset(t)
	guid := d.ready(t).Status.GUID

	p.exportByHand(t)
	resume := once(func() { p.resume(t) })
	t.Cleanup(resume)
	p.poke(t)
	deleteAll(t, c)
	d.blocked(t, v1alpha1.ReasonPoolNotReady, p.name)
	assert.NoError(t, fetch(d.name, &corev1.PersistentVolume{}), "an absent pool passed for a deleted volume")

	resume()
	d.gone(t)
	awaitVolumes(t, "the PersistentVolume to go", func() error { return checkAbsent(d.name, &corev1.PersistentVolume{}) })
	assertProperties(t, "zfs", d.trashed(t).Name, map[string]string{"guid": guid})
}

func TestVolumeOfANodeThatIsGone(t *testing.T) {
	needCSI(t)
	moveManager(t, server)
	c := poolOn(t, client, "1G", "").newClaims(t, v1alpha1.NFS)[0]
	d := c.dataset(t)
	guid := d.ready(t).Status.GUID

	t.Cleanup(func() {
		// A kubelet registers its node only when it starts.
		client.sh(t, "systemctl restart kubelet")
		awaitNodeReady(t, client, corev1.ConditionTrue)
		kubectl(t, "label", "--overwrite", "node", string(client), v1alpha1.StorageLabel+"=true")
		znode(client).ready(t)
		needCSI(t)
	})
	kubectl(t, "label", "node", string(client), v1alpha1.StorageLabel+"-")
	kubectl(t, "wait", "--for=delete", "pods", "--namespace", namespace, "--timeout=4m",
		"--selector=app.kubernetes.io/component=agent", "--field-selector=spec.nodeName="+string(client))
	kubectl(t, "delete", "node", string(client))

	deleteAll(t, c)
	d.awaitAny(t, "kept from deletion for want of its node", func(obj *v1alpha1.Dataset) bool {
		return obj.DeletionTimestamp != nil && obj.Status.Summary == v1alpha1.ReasonNodeNotFound
	})
	sharedPool(t).newClaims(t, v1alpha1.Local)[0].bound(t)

	release := documentedScript(t, "install.md", "Release the finalizers")
	runAsUser(t, strings.Replace(release, "kubectl get ", "kubectl get -l "+v1alpha1.NodeLabel+"="+string(client)+" ", 1))
	d.gone(t)
	awaitVolumes(t, "the PersistentVolume to go", func() error { return checkAbsent(d.name, &corev1.PersistentVolume{}) })
	assert.Equal(t, guid, client.sh(t, "zfs get -Hp -o value guid %s", d.zfsName()))
}
