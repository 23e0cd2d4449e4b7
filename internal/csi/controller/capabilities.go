package controller

import (
	"context"
	"strings"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

// volumeType is what a volume is made of.
type volumeType string

const (
	zfsFilesystem volumeType = "zfs"
	rawZvol       volumeType = "block"
	ext4Zvol      volumeType = "ext4"
	xfsZvol       volumeType = "xfs"
)

func (l volumeType) isZvol() bool { return l != zfsFilesystem }

// volumeTypeFor returns the one volume type that gives all the capabilities over a protocol.
func volumeTypeFor(protocol v1alpha1.Protocol, capabilities []*spec.VolumeCapability) (volumeType, error) {
	if len(capabilities) == 0 {
		return "", missing("volume capabilities")
	}
	var chosen volumeType
	for _, capability := range capabilities {
		l, err := volumeTypeOf(protocol, capability)
		if err != nil {
			return "", err
		}
		if err := checkMode(protocol, l, capability.GetAccessMode().GetMode()); err != nil {
			return "", err
		}
		if chosen != "" && chosen != l {
			return "", invalid("a volume cannot be both %s and %s: ask for one", chosen, l)
		}
		chosen = l
	}
	return chosen, nil
}

func volumeTypeOf(protocol v1alpha1.Protocol, capability *spec.VolumeCapability) (volumeType, error) {
	fsType := volumeType(strings.ToLower(capability.GetMount().GetFsType()))
	switch {
	case capability.GetBlock() != nil && protocol == v1alpha1.NFS:
		return "", invalid("NFS cannot serve volumeMode Block: use a class with protocol iscsi, nvme-tcp or local")
	case capability.GetBlock() != nil:
		return rawZvol, nil
	case capability.GetMount() == nil:
		return "", missing("access type")
	case protocol == v1alpha1.NFS:
		if fsType == "" || fsType == zfsFilesystem || fsType == "nfs" {
			return zfsFilesystem, nil
		}
		return "", invalid("NFS serves ZFS filesystems, not %.40q: remove %sfstype from the StorageClass", fsType, sidecarPrefix)
	case fsType == ext4Zvol || fsType == xfsZvol:
		return fsType, nil
	case protocol == v1alpha1.Local && (fsType == "" || fsType == zfsFilesystem):
		return zfsFilesystem, nil
	case fsType == "":
		return ext4Zvol, nil
	}
	return "", invalid("protocol %s cannot give the filesystem %.40q: set %sfstype to ext4 or xfs, or remove it", protocol, fsType, sidecarPrefix)
}

func checkMode(protocol v1alpha1.Protocol, l volumeType, mode spec.VolumeCapability_AccessMode_Mode) error {
	switch {
	case mode == spec.VolumeCapability_AccessMode_UNKNOWN:
		return missing("access mode")
	case protocol == v1alpha1.Local && (isMultiNodeWriter(mode) || mode == spec.VolumeCapability_AccessMode_MULTI_NODE_READER_ONLY):
		return invalid("a local volume is on one node: ask for ReadWriteOnce or ReadWriteOncePod, or use a class with protocol nfs")
	case isMultiNodeWriter(mode) && (l == ext4Zvol || l == xfsZvol):
		return invalid("ReadWriteMany would destroy %s: use a class with protocol nfs, or volumeMode Block", l)
	}
	return nil
}

func isMultiNodeWriter(mode spec.VolumeCapability_AccessMode_Mode) bool {
	return mode == spec.VolumeCapability_AccessMode_MULTI_NODE_MULTI_WRITER || mode == spec.VolumeCapability_AccessMode_MULTI_NODE_SINGLE_WRITER
}

// widestMode is the access mode that allows all the capabilities.
func widestMode(capabilities []*spec.VolumeCapability) corev1.PersistentVolumeAccessMode {
	widest := corev1.ReadOnlyMany
	for _, capability := range capabilities {
		switch mode := capability.GetAccessMode().GetMode(); {
		case isMultiNodeWriter(mode):
			return corev1.ReadWriteMany
		case mode == spec.VolumeCapability_AccessMode_SINGLE_NODE_SINGLE_WRITER:
			widest = corev1.ReadWriteOncePod
		case mode != spec.VolumeCapability_AccessMode_MULTI_NODE_READER_ONLY:
			widest = corev1.ReadWriteOnce
		}
	}
	return widest
}

// checkCapabilities returns why an existing volume does not have the capabilities.
func checkCapabilities(d *v1alpha1.Dataset, capabilities ...*spec.VolumeCapability) error {
	zvol := d.Spec.Volume != nil
	// The rules for a static zvol are those of either block protocol, and for a static filesystem those of NFS.
	protocol := v1alpha1.NFS
	if zvol {
		protocol = v1alpha1.ISCSI
	}
	if d.Spec.Claim != nil && d.Spec.Claim.Protocol == v1alpha1.Local {
		for _, capability := range capabilities {
			if err := checkMode(v1alpha1.Local, zfsFilesystem, capability.GetAccessMode().GetMode()); err != nil {
				return err
			}
		}
	}
	if _, err := volumeTypeFor(protocol, capabilities); err != nil {
		return invalid("Dataset %s is a %s: %s", d.Name, kindName(zvol), status.Convert(err).Message())
	}
	return nil
}

func kindName(zvol bool) string {
	if zvol {
		return "zvol"
	}
	return "filesystem"
}

// ValidateVolumeCapabilities tells whether an existing volume can be used in these ways.
func (s *service) ValidateVolumeCapabilities(ctx context.Context, req *spec.ValidateVolumeCapabilitiesRequest) (*spec.ValidateVolumeCapabilitiesResponse, error) {
	switch {
	case req.GetVolumeId() == "":
		return nil, missing("volume id")
	case len(req.GetVolumeCapabilities()) == 0:
		return nil, missing("volume capabilities")
	}
	d, err := getExisting[v1alpha1.Dataset](ctx, s, req.GetVolumeId())
	if err != nil {
		return nil, err
	}
	if err := checkCapabilities(d, req.GetVolumeCapabilities()...); err != nil {
		return &spec.ValidateVolumeCapabilitiesResponse{Message: status.Convert(err).Message()}, nil
	}
	return &spec.ValidateVolumeCapabilitiesResponse{
		Confirmed: &spec.ValidateVolumeCapabilitiesResponse_Confirmed{VolumeCapabilities: req.GetVolumeCapabilities()},
	}, nil
}
