package node

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	"google.golang.org/grpc/codes"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/csi/node/block"
)

func TestNewVolumeIsMountedOnlyAfterItsMarkIsCleared(t *testing.T) {
	w := newWorld(t, v1alpha1.ISCSI)
	w.content, w.marked, w.markErr = block.Content{Blank: true}, true, errors.New("the agent is down")
	w.expect(w.stage(), codes.Internal, "connect", "mkfs.ext4", "flush", "mark", "drain", "disconnect")
	w.markErr = nil
	w.expect(w.stage(), codes.OK, "connect", "flush", "mark", "mount /dev/sda", "grow")
}

func TestVolumeIsLeftUntouched(t *testing.T) {
	blank := block.Content{Blank: true}
	for says, arrange := range map[string]func(*world){
		"never formatted":    func(w *world) { w.content = blank },
		"repair it":          func(w *world) { w.content = block.Content{} },
		"half-made":          func(w *world) { w.content, w.marked = block.Content{}, true },
		"delete the claim":   func(w *world) { w.content, w.marked = block.Content{Signature: "xfs", Unfinished: true}, true },
		"input/output error": func(w *world) { w.content, w.marked, w.probeErr = blank, true, unix.EIO },
		"no route":           func(w *world) { w.content, w.marked, w.apiErr = blank, true, unix.EHOSTUNREACH },
		"reading only":       func(w *world) { w.content, w.marked, w.access.ReadOnly = blank, true, true },
		"holds LVM2_member":  func(w *world) { w.content, w.marked = block.Content{Signature: "LVM2_member"}, true },
		"the fsType is xfs":  func(w *world) { w.capability.GetMount().FsType = "xfs" },
	} {
		t.Run(says, func(t *testing.T) {
			w := newWorld(t, v1alpha1.ISCSI)
			arrange(w)
			require.ErrorContains(t, w.stage(), says)
			require.Equal(t, []string{"connect", "drain", "disconnect"}, w.steps)
			w.requireNothingLeft()
		})
	}
}

func TestMarkOfAnotherZvolCountsForNothing(t *testing.T) {
	stage, err := stageOf(&v1alpha1.Dataset{Status: v1alpha1.DatasetStatus{GUID: "8", Unformatted: true}}, "7")
	require.Error(t, err)
	require.Equal(t, formatted, stage)
}
