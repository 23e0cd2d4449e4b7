package controller

import (
	"cmp"
	"context"
	"slices"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/csi/attach"
)

// ControllerPublishVolume makes a VolumeAttachment and waits for it. Kubernetes makes its own, so only other callers use this.
func (s *service) ControllerPublishVolume(ctx context.Context, req *spec.ControllerPublishVolumeRequest) (*spec.ControllerPublishVolumeResponse, error) {
	if err := s.checkPublish(ctx, req); err != nil {
		return nil, err
	}
	wanted := inlineAttachment(req)
	va, err := createOrGet(ctx, s, wanted.DeepCopy())
	if err != nil {
		return nil, err
	}
	have, want := va.Spec.Source.InlineVolumeSpec, wanted.Spec.Source.InlineVolumeSpec
	if inlineVolume(va) != req.GetVolumeId() || have.CSI.ReadOnly != want.CSI.ReadOnly || !slices.Equal(have.AccessModes, want.AccessModes) {
		return nil, status.Errorf(codes.AlreadyExists, "the volume is published to node %s with other access: unpublish it first", req.GetNodeId())
	}
	va, err = waitFor(ctx, s, va, func(now *storagev1.VolumeAttachment) bool {
		_, granted := attach.GrantOf(now)
		return now.DeletionTimestamp != nil || now.Status.Attached || (!granted && now.Status.AttachError != nil)
	})
	switch {
	case err != nil:
		return nil, err
	case va.DeletionTimestamp != nil:
		return nil, status.Errorf(codes.Aborted, "the volume is still being unpublished from node %s", req.GetNodeId())
	case !va.Status.Attached:
		// Left there, it would be granted later, with nobody to unpublish it.
		if err := s.deleteObject(ctx, va); err != nil {
			return nil, err
		}
		return nil, status.Error(codes.FailedPrecondition, statusMessage(va))
	}
	return &spec.ControllerPublishVolumeResponse{PublishContext: va.Status.AttachmentMetadata}, nil
}

func (s *service) checkPublish(ctx context.Context, req *spec.ControllerPublishVolumeRequest) error {
	switch {
	case req.GetVolumeId() == "":
		return missing("volume id")
	case req.GetNodeId() == "":
		return missing("node id")
	case req.GetVolumeCapability() == nil:
		return missing("volume capability")
	}
	d, err := getExisting[v1alpha1.Dataset](ctx, s, req.GetVolumeId())
	if err != nil {
		return err
	}
	if node, err := getOrNil[corev1.Node](ctx, s.apiReader, req.GetNodeId()); node == nil {
		return cmp.Or(err, status.Errorf(codes.NotFound, "there is no Node %s", req.GetNodeId()))
	}
	return checkCapabilities(d, req.GetVolumeCapability())
}

func inlineAttachment(req *spec.ControllerPublishVolumeRequest) *storagev1.VolumeAttachment {
	mode, access := req.GetVolumeCapability().GetAccessMode().GetMode(), corev1.ReadWriteOnce
	if mode == spec.VolumeCapability_AccessMode_MULTI_NODE_READER_ONLY {
		access = corev1.ReadOnlyMany
	} else if isMultiNodeWriter(mode) {
		access = corev1.ReadWriteMany
	}
	return &storagev1.VolumeAttachment{
		ObjectMeta: metav1.ObjectMeta{Name: "published-" + digest(req.GetVolumeId() + "/" + req.GetNodeId())[:32]},
		Spec: storagev1.VolumeAttachmentSpec{
			Attacher: attach.Driver,
			NodeName: req.GetNodeId(),
			Source: storagev1.VolumeAttachmentSource{InlineVolumeSpec: &corev1.PersistentVolumeSpec{
				AccessModes: []corev1.PersistentVolumeAccessMode{access},
				PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{
					Driver:       attach.Driver,
					VolumeHandle: req.GetVolumeId(),
					ReadOnly:     req.GetReadonly() || mode == spec.VolumeCapability_AccessMode_SINGLE_NODE_READER_ONLY,
				}},
			}},
		},
	}
}

// inlineVolume returns the volume of an attachment that ControllerPublishVolume made, and nothing for any other.
func inlineVolume(va *storagev1.VolumeAttachment) string {
	if inline := va.Spec.Source.InlineVolumeSpec; va.Spec.Attacher == attach.Driver && inline != nil && inline.CSI != nil {
		return inline.CSI.VolumeHandle
	}
	return ""
}

// ControllerUnpublishVolume deletes what ControllerPublishVolume made: one node's, or without a node id all.
func (s *service) ControllerUnpublishVolume(ctx context.Context, req *spec.ControllerUnpublishVolumeRequest) (*spec.ControllerUnpublishVolumeResponse, error) {
	if req.GetVolumeId() == "" {
		return nil, missing("volume id")
	}
	var list storagev1.VolumeAttachmentList
	if err := s.apiReader.List(ctx, &list); err != nil {
		return nil, apiError(err)
	}
	for i := range list.Items {
		va := &list.Items[i]
		if inlineVolume(va) != req.GetVolumeId() || (req.GetNodeId() != "" && va.Spec.NodeName != req.GetNodeId()) {
			continue
		}
		if err := s.deleteObject(ctx, va); err != nil {
			return nil, err
		}
		if err := waitForDeletion(ctx, s, va); err != nil {
			return nil, err
		}
	}
	return &spec.ControllerUnpublishVolumeResponse{}, nil
}
