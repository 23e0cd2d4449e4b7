//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

// family is a volume, its snapshot and a clone of that. Its order has their initials, as they are to be deleted.
type family struct {
	order         string
	volume, clone Claim
	snapshot      Snapshot
	sum           string
}

// The six orders go in step, so that one pod reads the survivors of all of them.
func TestVolumeDeletionOrders(t *testing.T) {
	t.Parallel()
	NeedCSI(t)
	orders := []string{"vsc", "vcs", "svc", "scv", "cvs", "csv"}
	for kind, via := range map[string]v1alpha1.Protocol{"filesystem": v1alpha1.Local, "zvol": v1alpha1.ISCSI} {
		t.Run(kind, func(t *testing.T) {
			p := ForgetfulPool(t)
			c := Create(t, p.Class(via))[0]
			volumes := CreateClaims(t, Mapped(orders, func(string) Claim { return c.Claim() })...)
			author := StartPod(t, Server, volumes...)
			sums := author.Write(t)
			DeleteAll(t, author)
			snapshots := TakeSnapshots(t, volumes...)
			clones := CreateClaims(t, Mapped(snapshots, Snapshot.Restore)...)
			var families []family
			for i, order := range orders {
				clones[i].Bound(t)
				families = append(families, family{order, volumes[i], clones[i], snapshots[i], sums[i]})
			}

			for step := range 3 {
				deleteMembers(t, families, step)
				if step < 2 {
					assertSurvivors(t, families, step)
				}
			}
			p.AwaitNoVolumes(t)
			assert.NotContains(t, Kubectl(t, "get", "datasets,datasetsnapshots", "--output=wide"), p.Name)
		})
	}
}

func deleteMembers(t *testing.T, families []family, step int) {
	t.Helper()
	var claims []Claim
	var snapshots []Snapshot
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
	DeleteClaims(t, claims...)
	DeleteAll(t, snapshots...)
}

// assertSurvivors reads a snapshot by restoring it.
func assertSurvivors(t *testing.T, families []family, step int) {
	t.Helper()
	var survivors, restores []Claim
	var want []string
	for _, f := range families {
		for _, member := range f.order[step+1:] {
			c := map[rune]Claim{'v': f.volume, 'c': f.clone, 's': f.snapshot.Restore()}[member]
			if member == 's' {
				restores = append(restores, c)
			}
			survivors, want = append(survivors, c), append(want, f.sum)
		}
	}
	CreateClaims(t, restores...)
	reader := StartPod(t, Server, survivors...)
	assert.Equal(t, want, reader.Read(t), "after deletion %d", step+1)
	DeleteAll(t, reader)
	DeleteClaims(t, restores...)
}

func TestVolumeDeletionWaitsForItsPool(t *testing.T) {
	t.Parallel()
	NeedCSI(t)
	p := PoolOn(t, Server, "1G", "")
	c := p.NewClaims(t, v1alpha1.Local)[0]
	d := c.Dataset(t)
	guid := d.Ready(t).Status.GUID

	p.ExportByHand(t)
	resume := Once(func() { p.Resume(t) })
	t.Cleanup(resume)
	p.Poke(t)
	DeleteAll(t, c)
	d.Blocked(t, v1alpha1.ReasonPoolNotReady, p.Name)
	assert.NoError(t, Fetch(d.Name, &corev1.PersistentVolume{}), "an absent pool passed for a deleted volume")

	resume()
	d.Gone(t)
	AwaitVolumes(t, "the PersistentVolume to go", func() error { return CheckAbsent(d.Name, &corev1.PersistentVolume{}) })
	AssertProperties(t, "zfs", d.Trashed(t).Name, map[string]string{"guid": guid})
}

func TestVolumeOfANodeThatIsGone(t *testing.T) {
	NeedCSI(t)
	MoveManager(t, Server)
	c := PoolOn(t, Client, "1G", "").NewClaims(t, v1alpha1.NFS)[0]
	d := c.Dataset(t)
	guid := d.Ready(t).Status.GUID

	t.Cleanup(func() {
		// A kubelet registers its node only when it starts.
		Client.Sh(t, "systemctl restart kubelet")
		awaitNodeReady(t, Client, corev1.ConditionTrue)
		Kubectl(t, "label", "--overwrite", "node", string(Client), v1alpha1.StorageLabel+"=true")
		ZNode(Client).Ready(t)
		NeedCSI(t)
	})
	Kubectl(t, "label", "node", string(Client), v1alpha1.StorageLabel+"-")
	Kubectl(t, "wait", "--for=delete", "pods", "--namespace", Namespace, "--timeout=4m",
		"--selector=app.kubernetes.io/component=agent", "--field-selector=spec.nodeName="+string(Client))
	Kubectl(t, "delete", "node", string(Client))

	DeleteAll(t, c)
	d.AwaitAny(t, "kept from deletion for want of its node", func(obj *v1alpha1.Dataset) bool {
		return obj.DeletionTimestamp != nil && obj.Status.Summary == v1alpha1.ReasonNodeNotFound
	})
	SharedPool(t).NewClaims(t, v1alpha1.Local)[0].Bound(t)

	release := documentedScript(t, "install.md", "Release the finalizers")
	runAsUser(t, strings.Replace(release, "kubectl get ", "kubectl get -l "+v1alpha1.NodeLabel+"="+string(Client)+" ", 1))
	d.Gone(t)
	AwaitVolumes(t, "the PersistentVolume to go", func() error { return CheckAbsent(d.Name, &corev1.PersistentVolume{}) })
	assert.Equal(t, guid, Client.Sh(t, "zfs get -Hp -o value guid %s", d.ZFSName()))
}
