package node

import (
	"path/filepath"
	"strings"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/google/uuid"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/csi/attach"
	"github.com/zfs-operator/zfs-operator/internal/csi/node/block"
)

// stagingRequest is what the requests to stage and to publish have in common.
type stagingRequest interface {
	GetVolumeId() string
	GetStagingTargetPath() string
	GetVolumeCapability() *spec.VolumeCapability
	GetPublishContext() map[string]string
}

func invalid(format string, args ...any) error {
	return status.Errorf(codes.InvalidArgument, format, args...)
}

func checkVolume(id string) error {
	if id == "" || strings.Contains(id, "/") {
		return invalid("the volume id %q is not the name of a Dataset", id)
	}
	return nil
}

func checkVolumeAndPath(id, path string) error {
	if !filepath.IsAbs(path) {
		return invalid("an absolute path is required, not %q", path)
	}
	return checkVolume(id)
}

// parseRequest returns the record that a request asks for.
func parseRequest(request stagingRequest) (*record, error) {
	capability := request.GetVolumeCapability()
	if capability.GetAccessType() == nil {
		return nil, invalid("a volume capability is required")
	}
	if err := checkVolumeAndPath(request.GetVolumeId(), request.GetStagingTargetPath()); err != nil {
		return nil, err
	}
	access, err := attach.ParseAccess(request.GetPublishContext())
	if err != nil {
		return nil, status.Error(codes.FailedPrecondition, err.Error())
	}
	if err := checkAccess(access); err != nil {
		return nil, err
	}
	options, err := parseOptions(capability.GetMount().GetMountFlags())
	if err != nil {
		return nil, err
	}
	r := &record{
		Volume: request.GetVolumeId(), Access: access, Mountpoint: stagedMountpoint(request.GetStagingTargetPath()),
		Raw: capability.GetBlock() != nil, Options: options,
	}
	readOnly := access.ReadOnly
	switch capability.GetAccessMode().GetMode() {
	case spec.VolumeCapability_AccessMode_SINGLE_NODE_READER_ONLY:
		readOnly = true
	case spec.VolumeCapability_AccessMode_MULTI_NODE_READER_ONLY:
		readOnly, r.Shared = true, true
	case spec.VolumeCapability_AccessMode_MULTI_NODE_SINGLE_WRITER, spec.VolumeCapability_AccessMode_MULTI_NODE_MULTI_WRITER:
		r.Shared = true
	}
	if readOnly {
		r.Options = append(r.Options, "ro")
	}
	if r.Raw && !access.Volume {
		return nil, invalid("%s is a ZFS filesystem, so it cannot be a block volume", r.Volume)
	}
	if !r.Raw && access.Volume {
		r.Filesystem = block.Filesystem(strings.ToLower(capability.GetMount().GetFsType()))
		if r.Filesystem != "" && !r.Filesystem.Supported() {
			return nil, invalid("the fsType of a zvol is ext4 or xfs, not %s", r.Filesystem)
		}
		if r.Shared && !r.Options.readOnly() {
			return nil, invalid("several nodes cannot write to the filesystem on a zvol: use NFS, or a block volume")
		}
	}
	return r, nil
}

func checkAccess(a attach.Access) error {
	var complete bool
	switch a.Via {
	case v1alpha1.Local:
		complete = a.ZFSName != "" && (a.Volume || filepath.IsAbs(a.Path))
	case v1alpha1.NFS:
		complete = !a.Volume && len(a.Servers) > 0 && filepath.IsAbs(a.Path)
	case v1alpha1.ISCSI, v1alpha1.NVMeTCP:
		// The id becomes part of the initiator's name, and NVMe's host id.
		complete = a.Volume && len(a.Servers) > 0 && a.Target != "" && a.Serial != "" && uuid.Validate(a.ID) == nil
	}
	if !complete || a.ID == "" {
		return invalid("the publish context does not say how to reach the volume over %q", a.Via)
	}
	return nil
}
