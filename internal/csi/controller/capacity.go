package controller

import (
	"context"
	"slices"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

// GetCapacity returns the space available in a class's pools.
func (s *service) GetCapacity(ctx context.Context, req *spec.GetCapacityRequest) (*spec.GetCapacityResponse, error) {
	var pools []candidate
	c, err := parseClass(req.GetParameters())
	if err == nil {
		pools, err = s.candidates(ctx, c)
	}
	if err != nil && !isFinal(err) {
		return nil, err
	}
	pools = slices.DeleteFunc(pools, func(pool candidate) bool { return !pool.isReady() || available(pool.ZPool) < minSize[zfsFilesystem] })
	if len(pools) == 0 {
		// The class can give no volume anywhere. The scheduler goes by the maximum size, so this lets
		// a claim through to CreateVolume, whose refusal becomes an Event on the claim that says why.
		return &spec.GetCapacityResponse{MaximumVolumeSize: wrapperspb.Int64(maxSize)}, nil
	}
	if capabilities := req.GetVolumeCapabilities(); len(capabilities) > 0 {
		if _, err := volumeTypeFor(c.protocol, capabilities); err != nil {
			pools = nil
		}
	}
	var total, largest int64
	for _, pool := range pools {
		if c.protocol != v1alpha1.Local || pool.isIn(req.GetAccessibleTopology()) {
			room := available(pool.ZPool)
			total, largest = total+room, max(largest, room)
		}
	}
	return &spec.GetCapacityResponse{AvailableCapacity: total, MaximumVolumeSize: wrapperspb.Int64(largest)}, nil
}
