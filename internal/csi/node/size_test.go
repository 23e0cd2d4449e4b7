package node

import (
	"errors"
	"testing"
	"time"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

func TestFilesystemGrowsOnlyAfterItsDevice(t *testing.T) {
	w := newWorld(t, v1alpha1.ISCSI)
	w.given(w.stage(), w.publish("a", false))
	expand := func(path string) error {
		_, err := w.server.NodeExpandVolume(t.Context(), &spec.NodeExpandVolumeRequest{
			VolumeId: volume, VolumePath: path, CapacityRange: &spec.CapacityRange{RequiredBytes: 2 << 30},
		})
		return err
	}
	w.expect(expand("some/path"), codes.NotFound)
	w.expect(expand(w.path("a")), codes.Unavailable)
	w.serverSize = 2 << 30
	w.expect(errors.Join(expand(w.path("a")), expand(w.path("staging"))), codes.OK, "grow", "grow")
}

func TestStatsDoNotPileUpOnAHungMount(t *testing.T) {
	w := newWorld(t, v1alpha1.NFS)
	w.given(w.stage(), w.publish("a", false))
	stats := func() (used int64, condition string) {
		response, err := w.server.NodeGetVolumeStats(t.Context(), &spec.NodeGetVolumeStatsRequest{VolumeId: volume, VolumePath: w.path("a")})
		require.NoError(t, err)
		return response.GetUsage()[0].GetUsed(), string(response.ProtoReflect().GetUnknown())
	}
	used, condition := stats()
	require.EqualValues(t, 6*512, used)
	require.Equal(t, "\x12\x19\x08\x00\x12\x15the volume is healthy", condition)

	w.statfsGate, w.server.timeouts.measurement = make(chan struct{}), 10*time.Millisecond
	defer close(w.statfsGate)
	for range 3 {
		_, condition = stats()
		require.Contains(t, condition, "\x08\x01")
	}
	require.LessOrEqual(t, w.statfsCalls.Load(), int32(2))
}
