package controller

import (
	"cmp"
	"context"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

func (s *service) ControllerExpandVolume(ctx context.Context, req *spec.ControllerExpandVolumeRequest) (*spec.ControllerExpandVolumeResponse, error) {
	switch {
	case req.GetVolumeId() == "":
		return nil, missing("volume id")
	case req.GetCapacityRange().GetRequiredBytes() == 0:
		return nil, missing("required size")
	}
	leave, err := s.busyVolumes.Enter(req.GetVolumeId())
	if err != nil {
		return nil, err
	}
	defer leave()
	d, err := s.volume(ctx, req.GetVolumeId())
	if err != nil {
		return nil, err
	}
	if actualSize(d) < req.GetCapacityRange().GetRequiredBytes() {
		if d, err = s.grow(ctx, d, req.GetCapacityRange()); err != nil {
			return nil, err
		}
	}
	// Even a raw zvol needs the node, whose initiator must look at the size again.
	return &spec.ControllerExpandVolumeResponse{CapacityBytes: actualSize(d), NodeExpansionRequired: d.Spec.Volume != nil}, nil
}

func (s *service) grow(ctx context.Context, d *v1alpha1.Dataset, wanted *spec.CapacityRange) (*v1alpha1.Dataset, error) {
	if d.Spec.Claim == nil {
		return nil, status.Errorf(codes.FailedPrecondition, "Dataset %s was not made for a claim: raise spec.volume.size or the refquota in its own manifest", d.Name)
	}
	size, err := roundSize(wanted, 0, blockOf(d))
	if err != nil {
		return nil, err
	}
	if growth := size - wantedSize(d); growth > 0 {
		pool, err := find[v1alpha1.ZPool](ctx, s.client, d.Spec.Pool)
		if err != nil {
			return nil, err
		}
		// A zvol's spec cannot shrink again, so this is checked first. OutOfRange lets the claim be lowered.
		if pool != nil && pool.Status.Capacity.Available != "" && available(pool) < growth {
			return nil, status.Errorf(codes.OutOfRange, "the volume would grow by %s, and ZPool %s has %s available: ask for less, or free space in the pool and its trash",
				quantity(growth), pool.Name, pool.Status.Capacity.Available)
		}
		before := d.DeepCopy()
		setSize(d, size, isThick(d))
		if err := s.client.Patch(ctx, d, client.MergeFrom(before)); err != nil {
			return nil, apiError(err)
		}
	}
	d, err = await(ctx, s, d, func(d *v1alpha1.Dataset) bool { return actualSize(d) >= size || holds(d, v1alpha1.Stalled) != nil })
	if err == nil && actualSize(d) < size {
		// Not final: the spec stands, and the agent keeps trying.
		return nil, status.Errorf(codes.Unavailable, "Dataset %s cannot grow yet: %s", d.Name, obstacle(d))
	}
	return d, err
}

// ControllerModifyVolume sets the properties that the request names. As CSI demands, the others stay as they are.
func (s *service) ControllerModifyVolume(ctx context.Context, req *spec.ControllerModifyVolumeRequest) (*spec.ControllerModifyVolumeResponse, error) {
	if req.GetVolumeId() == "" {
		return nil, missing("volume id")
	}
	leave, err := s.busyVolumes.Enter(req.GetVolumeId())
	if err != nil {
		return nil, err
	}
	defer leave()
	d, err := s.volume(ctx, req.GetVolumeId())
	if err != nil {
		return nil, err
	}
	if d.Spec.Claim == nil {
		return nil, invalid("Dataset %s was not made for a claim: set spec.properties in its own manifest", d.Name)
	}
	properties, err := parseMutable(req.GetMutableParameters(), d.Spec.Volume != nil)
	if err != nil {
		return nil, err
	}
	if err := s.modify(ctx, d, properties); err != nil {
		return nil, err
	}
	return &spec.ControllerModifyVolumeResponse{}, nil
}

func (s *service) modify(ctx context.Context, d *v1alpha1.Dataset, properties v1alpha1.Properties) error {
	before := d.DeepCopy()
	setProperties(d, properties)
	if err := s.client.Patch(ctx, d, client.MergeFrom(before)); err != nil {
		return apiError(err)
	}
	d, err := await(ctx, s, d, func(d *v1alpha1.Dataset) bool { return isSettled(d) || holds(d, v1alpha1.Stalled) != nil })
	if err != nil || isSettled(d) {
		return err
	}
	// A refused property would block every later change, growth included.
	undone := d.DeepCopy()
	undone.Spec.Properties = before.Spec.Properties
	return cmp.Or(apiError(s.client.Patch(ctx, undone, client.MergeFrom(d))), stallError(holds(d, v1alpha1.Stalled)))
}
