package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

func vdevOf(name, role, kind string, ids ...string) v1alpha1.VdevStatus {
	vdev := v1alpha1.VdevStatus{Name: name, Role: role, Type: kind}
	for _, id := range ids {
		vdev.Disks = append(vdev.Disks, v1alpha1.MemberStatus{ID: id, State: "ONLINE"})
	}
	return vdev
}

func TestAdoptDescribesWhatIsThere(t *testing.T) {
	r := newRig(t, nodeWith("n", 0), &v1alpha1.Dataset{ObjectMeta: named("big-1-vm"), Spec: v1alpha1.DatasetSpec{Pool: "other"}})
	r.finds(v1alpha1.Findings{
		Pool: &v1alpha1.FoundPool{Name: "Big_1", GUID: "15451357997522795478", Vdevs: []v1alpha1.VdevStatus{vdevOf("mirror-0", "data", "mirror", "a", "b")}},
		Datasets: []v1alpha1.FoundDataset{
			{Properties: v1alpha1.Properties{"atime": v1alpha1.StringValue("off"), "copies": {Raw: []byte("2")}}},
			{Path: "My Files", ShareNFS: "on", KeyFormat: "raw"},
			{Path: "my_files", KeyFormat: "hex", KeySecret: "key"},
			{Path: "vm", Volume: &v1alpha1.FoundVolume{Bytes: 20496 << 10, BlockBytes: 512, Sparse: true}},
			{Path: "old", Owner: "Dataset/films"},
			{Path: ".trash-1", Trash: &v1alpha1.FoundTrash{}},
			{Path: "backup", Owner: "Replication/nightly"},
			{Path: "backup/child"},
			{Path: "claimed", Claim: &v1alpha1.FoundClaim{}},
		},
	})
	out := r.ok("adopt n Big_1")
	for _, want := range []string{
		"name: big-1\n", "poolName: Big_1\n", `guid: "15451357997522795478"`, `atime: "off"`, `copies: "2"`, "width: 2\n",
		"zfs set sharenfs=off 'Big_1/My Files'", "under the name hex", "secretName: key\n",
		"size: 20496Ki\n    blockSize: \"512\"\n    sparse: true\n  adopt: true\n",
	} {
		assert.Contains(t, out, want)
	}
	paths := map[string]string{}
	for _, d := range decode[itemList[v1alpha1.Dataset]](r, "adopt n Big_1").Items[1:] {
		paths[d.Name] = d.Spec.Path
	}
	assert.Equal(t, map[string]string{"big-1-my-files": "My Files", "big-1-my-files-2": "my_files", "big-1-vm-2": "vm", "films": "old"}, paths)
	assert.Zero(t, r.tasksLeft())
}

func TestAdoptNeverWritesOverAnotherPool(t *testing.T) {
	node := nodeWith("n", 4)
	pools, found := []v1alpha1.ZPool{*tankOn(node, 1, 4)}, &v1alpha1.FoundPool{Name: "tank", GUID: "7"}
	name, managed := poolObjectName(found, "m", pools)
	assert.Equal(t, "tank-m", name)
	assert.False(t, managed)
	found.GUID = pools[0].Status.GUID
	_, managed = poolObjectName(found, "m", pools)
	assert.True(t, managed)
}

func TestAdoptDescribesOnlyASettledLayout(t *testing.T) {
	vdevs := []v1alpha1.VdevStatus{
		vdevOf("draid1:2d:4c:1s-0", "data", "draid1", "a", "b", "c", "d"),
		vdevOf("raidz1-1", "data", "raidz1", "e", "f", "g"),
		vdevOf("h", "cache", "stripe", "h"),
		vdevOf("i", "cache", "stripe", "i"),
		vdevOf("draid1-0-0", "spare", "stripe", "draid1-0-0"),
	}
	groups, obstacle := describeVdevs(vdevs)
	require.Empty(t, obstacle)
	assert.Equal(t, []v1alpha1.VdevGroup{
		{Name: "data", Type: "draid1", Width: 4, Devices: []string{"a", "b", "c", "d"}, DRAID: &v1alpha1.DRAID{Data: 2, Spares: 1}},
		{Name: "data-2", Type: "raidz1", Width: 3, Devices: []string{"e", "f", "g"}},
		{Name: "cache", Role: "cache", Devices: []string{"h", "i"}},
	}, groups)

	for _, m := range []v1alpha1.MemberStatus{
		{ID: "g", State: "FAULTED"}, {ID: "g", State: "INUSE"}, {ID: "g", State: "ONLINE", Message: "(resilvering)"}, {ID: "a", State: "ONLINE"},
	} {
		vdevs[1].Disks[2] = m
		groups, obstacle = describeVdevs(vdevs)
		assert.Empty(t, groups)
		assert.NotEmpty(t, obstacle)
	}
}
