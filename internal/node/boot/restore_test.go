package boot

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/internal/node"
	"github.com/zfs-operator/zfs-operator/internal/serve/iscsi"
	"github.com/zfs-operator/zfs-operator/internal/testutil/fakenode"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

const pool = fakenode.Pool

// serving returns a host that has a pool with a filesystem and a target on record.
func serving(t *testing.T) *fakenode.Host {
	h := fakenode.New(t)
	h.ByHand("zpool create POOL "+fakenode.Mirror("D0", "D1"), "zfs create POOL/media", "zfs create -V 1 -o "+zfs.MarkSerial+"=s1 POOL/lun")
	n := h.Start()
	read, err := n.ZFS.ReadPool(t.Context(), pool)
	require.NoError(t, err)
	require.NoError(t, n.PoolRecords.Put("tank", node.PoolRecord{Name: pool, GUID: read.GUID}))
	require.NoError(t, n.PoolRecords.Put("unborn", node.PoolRecord{Name: "unborn"}))
	require.NoError(t, n.ISCSI.Serve(t.Context(), iscsi.Target{Owner: "lun", Dataset: pool + "/lun", Serial: "s1"}))
	h.ForgetCalls()
	return h
}

// steps gives the first two words of each call that does more than read.
func steps(h *fakenode.Host) string {
	var steps []string
	for _, call := range h.Calls("") {
		words := strings.Fields(call)
		if slices.Contains(h.Changes(), call) || slices.Contains([]string{"nfs", "iscsi", "wait"}, words[0]) {
			steps = append(steps, words[0]+" "+words[1])
		}
	}
	return strings.Join(steps, ", ")
}

func TestRestore(t *testing.T) {
	const export, mounted = "zpool export POOL", "zpool import, zfs mount, zfs mount, nfs restore"
	for name, c := range map[string]struct {
		byHand         []string
		pull           []string
		fail           string
		steps, problem string
	}{
		"import, mount, then serve": {byHand: []string{export}, steps: mounted + ", wait for, iscsi serve"},
		"imported by the host":      {steps: "nfs restore, wait for, iscsi serve"},
		"disks gone":                {byHand: []string{export}, pull: []string{"D0", "D1"}, steps: "nfs restore", problem: "not on this node's disks"},
		"only a namesake": {
			byHand: []string{export, "zpool create POOL " + fakenode.Mirror("D2", "D3"), export}, pull: []string{"D0", "D1"},
			steps: "nfs restore", problem: "not on this node's disks",
		},
		"another zvol":   {byHand: []string{"zfs destroy POOL/lun", "zfs create -V 1 POOL/lun", export}, steps: mounted, problem: "not the zvol"},
		"hidden zvol":    {byHand: []string{"zfs set volmode=none POOL/lun", export}, steps: mounted, problem: "has no device"},
		"no device":      {byHand: []string{export}, fail: "wait for", steps: mounted + ", wait for", problem: "injected"},
		"a mount fails":  {byHand: []string{export}, fail: "zfs mount", steps: mounted + ", wait for, iscsi serve", problem: "injected"},
		"NFS fails":      {byHand: []string{export}, fail: "nfs", steps: mounted + ", wait for, iscsi serve", problem: "injected"},
		"module missing": {byHand: []string{export}, fail: "modprobe", problem: "injected"},
	} {
		t.Run(name, func(t *testing.T) {
			h := serving(t)
			h.ByHand(c.byHand...)
			h.Pull(c.pull...)
			if c.fail != "" {
				h.Fail(c.fail, fakenode.Refusal("injected"))
			}
			if err := Restore(t.Context(), h.Start()); c.problem == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, c.problem)
			}
			assert.Equal(t, c.steps, steps(h))
		})
	}
}
