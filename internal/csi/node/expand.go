package node

import (
	"context"
	"time"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/zfs-operator/zfs-operator/internal/csi/node/block"
)

// NodeExpandVolume waits for a zvol's new size to reach this node, and grows its filesystem.
func (s *Server) NodeExpandVolume(ctx context.Context, request *spec.NodeExpandVolumeRequest) (*spec.NodeExpandVolumeResponse, error) {
	r, err := s.stagedAt(request.GetVolumeId(), request.GetVolumePath())
	if err != nil {
		return nil, err
	}
	required := request.GetCapacityRange().GetRequiredBytes()
	if !r.Access.Volume {
		// A dataset's quota is all there is to its size.
		return &spec.NodeExpandVolumeResponse{CapacityBytes: required}, nil
	}
	if !r.Raw && r.Options.readOnly() {
		return nil, status.Errorf(codes.FailedPrecondition, "%s is mounted read-only: its filesystem grows when it is next mounted for writing", r.Volume)
	}
	var size int64
	err = s.withVolumeLock(ctx, r.Volume, s.timeouts.setUp, func(ctx context.Context) (err error) {
		if size, err = s.waitForSize(r, required); err != nil {
			return err
		}
		return s.growStaged(ctx, r)
	})
	if err != nil {
		return nil, err
	}
	return &spec.NodeExpandVolumeResponse{CapacityBytes: size}, nil
}

// waitForSize rescans until the device has the required size, and returns the size that it has.
func (s *Server) waitForSize(r *record, required int64) (int64, error) {
	deadline := time.Now().Add(s.timeouts.growth)
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		if s.link(r) != block.Up {
			return 0, status.Errorf(codes.Unavailable, "the server of %s does not answer", r.Volume)
		}
		d, _, err := s.stagedDevice(r)
		if err != nil {
			return 0, err
		}
		if err := s.initiators[r.Access.Via].Rescan(r.Access); err != nil {
			return 0, err
		}
		size, err := s.devices.Size(d)
		if err != nil || size >= required {
			return size, err
		}
		if time.Now().After(deadline) {
			return 0, status.Errorf(codes.Unavailable, "%s still has %d bytes, not %d: see the status of Dataset %s", d.Path(), size, required, r.Volume)
		}
		time.Sleep(pause)
	}
}
