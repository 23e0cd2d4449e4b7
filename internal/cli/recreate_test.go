package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

func claimedOnDisk(id, claim string, trashed bool) v1alpha1.FoundDataset {
	d := v1alpha1.FoundDataset{
		Path: "volumes/" + id, Owner: "Dataset/" + id, Volume: &v1alpha1.FoundVolume{Bytes: 1 << 30, BlockBytes: 1 << 14},
		Claim: &v1alpha1.FoundClaim{Namespace: "shop", Name: claim, VolumeName: id, Protocol: v1alpha1.ISCSI, Bytes: 1 << 30, ClaimUse: v1alpha1.ClaimUse{FSType: "xfs"}},
	}
	if trashed {
		d.Path, d.Trash = "volumes/.trash-"+id, &v1alpha1.FoundTrash{From: d.Path, Expires: metav1.Now()}
	}
	return d
}

func TestUndeleteChoosesOrRefuses(t *testing.T) {
	taken := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "logs"}, Spec: corev1.PersistentVolumeClaimSpec{VolumeName: "new"}}
	r := newRig(t, tankOn(nodeWith("a", 4), 1, 4), taken)
	r.finds(v1alpha1.Findings{Datasets: []v1alpha1.FoundDataset{
		claimedOnDisk("one", "db", true), claimedOnDisk("two", "db", true), claimedOnDisk("three", "logs", true), claimedOnDisk("live", "web", false),
	}})
	assert.NotContains(t, r.ok("trash"), "shop/web")
	assert.Contains(t, r.fails("undelete shop/*"), "tank/volumes/.trash-one or tank/volumes/.trash-two")
	assert.Contains(t, r.fails("undelete shop/logs"), "exists with the volume new")
	assert.Contains(t, r.fails("undelete shop/web"), "lists nothing")

	out := r.ok("undelete two --dry-run")
	for _, text := range []string{"name: tank/volumes/.trash-two", "path: volumes/two", "kind: ZVolExport", "fsType: xfs", "kind: Namespace", "volumeName: two", "Retain"} {
		assert.Contains(t, out, text)
	}
	assert.NotContains(t, out, "format:")
}

func TestRecoverListsOnlyWhatIsOwnerless(t *testing.T) {
	owner := &corev1.PersistentVolume{ObjectMeta: named("pv")}
	owner.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: "csi.zfs-operator.io", VolumeHandle: "owned"}
	r := newRig(t, tankOn(nodeWith("a", 4), 1, 4), owner)
	old := claimedOnDisk("old", "db", false)
	old.Claim.FSType = ""
	r.finds(v1alpha1.Findings{Datasets: []v1alpha1.FoundDataset{old, claimedOnDisk("owned", "web", false), claimedOnDisk("gone", "logs", true)}})
	assert.Len(t, decode[itemList[onDisk]](r, "recover").Items, 1)
	assert.Contains(t, r.fails("recover --all"), "--fs-type")
	out := r.ok("recover --all --fs-type block --dry-run")
	assert.Contains(t, out, "volumeMode: Block")
	assert.NotContains(t, out, "kind: PersistentVolumeClaim")

	r.agentFails("the pool is suspended")
	assert.NotContains(t, r.fails("recover"), "Every volume has")
}
