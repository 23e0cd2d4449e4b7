package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

func TestStatusOfADegradedPool(t *testing.T) {
	node := nodeWith("storage-1", 4)
	pool := tankOn(node, 1, 4)
	pullS1(node, pool)
	pool.Status.Scan = v1alpha1.ScanStatus{Kind: "Scrub", State: "Running", Progress: v1alpha1.Progress{Percent: new(int32(25)), TimeLeft: "3h"}}
	r := newRig(t, pool, node)
	assert.Regexp(t, `tank +storage-1 +DEGRADED +raidz2 +2.1Ti +4.9Ti +███░░░░░░░ 30% +Degraded, scrub at 25%, 3h left`, r.ok("status"))
	out := r.ok("status tank")
	assert.Regexp(t, `├─ S1 +e0s1 +REMOVED`, out)
	assert.True(t, strings.HasSuffix(out, "    kubectl zfs locate S1 --node storage-1\n    kubectl zfs replace tank S1\n"))
	assert.Len(t, decode[poolReport](r, "status tank").Next, 1)
	assert.Contains(t, r.ok("status -o yaml"), "health: DEGRADED")
}

func TestStatusOfNinetyDisksFitsAScreen(t *testing.T) {
	node := nodeWith("n", 90)
	pool := tankOn(node, 9, 10)
	node.Status.Disks[42].SMART = &v1alpha1.DiskHealth{Verdict: v1alpha1.SMARTFailing, Reason: "8 pending sectors"}
	r := newRig(t, pool, node)
	out := r.ok("status tank")
	assert.LessOrEqual(t, strings.Count(out, "\n"), 24)
	assert.Contains(t, out, "S42 in bay e0s42 is about to fail (8 pending sectors)")
	assert.Contains(t, r.ok("status tank --all"), "S89")
}

func TestStatusDoesNotVouchForWhatNoAgentSees(t *testing.T) {
	node := nodeWith("n", 4)
	pool := tankOn(node, 1, 4)
	pool.Status.Conditions[0].Status = metav1.ConditionUnknown
	out := newRig(t, pool, node).ok("status tank")
	assert.Contains(t, out, "tank on n: Unknown")
	assert.NotContains(t, out, "Nothing to do")
}

func TestDisksAndTheirMap(t *testing.T) {
	node := nodeWith("n", 8)
	pool := tankOn(node, 1, 4)
	disks := node.Status.Disks
	disks[5].State, disks[5].Reason = v1alpha1.DiskInUse, "has ext4\x1b]0;title\a"
	disks[6].Bay, disks[7].Bay = "", "e0s10"
	pullS1(node, pool)
	r := newRig(t, pool, node)
	out := r.ok("disks")
	assert.Regexp(t, `e0s1 +S1 +REMOVED +tank +the node no longer sees it`, out)
	assert.Regexp(t, `InUse +has ext4\?\]0;title\?\nn +e0s10 `, out)

	r.finds(v1alpha1.Findings{Temperatures: []v1alpha1.Temperature{{Disk: "wwn-n-0", Celsius: new(int64(34))}, {Disk: "wwn-n-2", Asleep: true}}})
	out = r.ok("disks n --map")
	assert.Contains(t, out, "│ ONLINE  34°C │ REMOVED      │ ONLINE   zzz │")
	assert.Equal(t, 4, strings.Count(out, "empty"))

	r.agentFails("no smartctl")
	assert.Contains(t, r.ok("disks n --map"), "REMOVED")
}

func TestListIsATree(t *testing.T) {
	dataset := func(name, path string) *v1alpha1.Dataset {
		return &v1alpha1.Dataset{ObjectMeta: named(name), Spec: v1alpha1.DatasetSpec{Pool: "tank", Path: path}, Status: v1alpha1.DatasetStatus{CommonStatus: available()}}
	}
	media, volume := dataset("media", ""), dataset("pvc-1", "k8s/db")
	media.Status.NFS = []string{"192.0.2.11:/tank/media"}
	volume.Spec.Claim, volume.Status.VolumeBytes = &v1alpha1.Claim{Namespace: "shop", Name: "db"}, 1<<30
	export := &v1alpha1.ZVolExport{
		ObjectMeta: named("x"), Spec: v1alpha1.ZVolExportSpec{Dataset: "pvc-1"}, Status: v1alpha1.ZVolExportStatus{CommonStatus: available(), Target: "iqn.x"},
	}
	r := newRig(t, tankOn(nodeWith("n", 4), 1, 4), media, dataset("films", "media/films"), dataset("media-2", ""), volume, export)
	assert.Equal(t, `NAME         DATASET  USED   AVAIL  ZVOL  CLAIM    SHARED
tank                  2.1Ti  4.9Ti
├─ k8s/db    pvc-1                  1Gi   shop/db  iscsi iqn.x
├─ media     media                                 nfs 192.0.2.11:/tank/media
│  └─ films  films
└─ media-2   media-2
`, r.ok("list"))

	r.finds(v1alpha1.Findings{Datasets: []v1alpha1.FoundDataset{{}, {Path: "k8s"}, {Path: "media"}}})
	out := r.ok("list --all")
	assert.Regexp(t, `├─ k8s .* not managed\n│  └─ db `, out)
	assert.Equal(t, 1, strings.Count(out, "not managed"))

	r.agentFails("suspended")
	assert.Contains(t, r.fails("list --all"), "the list of tank is incomplete: suspended")
}

func TestDoctorFailsOnlyForWhatIsNeeded(t *testing.T) {
	node := nodeWith("n", 4)
	node.Status.HostID, node.Status.SMARTMessage = noHostID, "install smartmontools"
	node.Status.Protocols = []v1alpha1.ProtocolSupport{{Name: "nfs", Available: true}, {Name: "smb", Message: "install samba"}}
	labelled := func(name string) *corev1.Node {
		return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1alpha1.StorageLabel: "true"}}}
	}
	failed := &v1alpha1.ZTask{ObjectMeta: named("old")}
	failed.Status.Phase = v1alpha1.TaskFailed
	r := newRig(t, tankOn(node, 1, 4), node, labelled("n"), failed)
	out := r.ok("doctor")
	for _, want := range []string{"! cannot serve smb: install samba", "smartmontools", "zgenhostid", "snapshot CRDs", "pods on n cannot", "No problem"} {
		assert.Contains(t, out, want)
	}

	share := &v1alpha1.Dataset{ObjectMeta: named("media"), Spec: v1alpha1.DatasetSpec{Pool: "tank", SMB: &v1alpha1.SMBShare{}}}
	share.Status.Conditions = []metav1.Condition{
		{Type: v1alpha1.Ready, Status: metav1.ConditionFalse}, {Type: v1alpha1.Stalled, Status: metav1.ConditionTrue, Message: "no Secret"},
	}
	assert.NoError(t, r.api.Create(t.Context(), share))
	assert.NoError(t, r.api.Create(t.Context(), labelled("m")))
	out = r.fails("doctor")
	for _, want := range []string{"✗ cannot serve smb for media", "✗ dataset/media: no Secret", "✗ its agent has not reported", "3 problems"} {
		assert.Contains(t, out, want)
	}
}
