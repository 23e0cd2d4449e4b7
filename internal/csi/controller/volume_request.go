package controller

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

// volumeRequest is a checked CreateVolumeRequest.
type volumeRequest struct {
	class
	id         string
	volumeType volumeType
	claim      v1alpha1.Claim
	properties v1alpha1.Properties
	size       *spec.CapacityRange
	// topology is nil for a network volume.
	topology *spec.TopologyRequirement
	// snapshot is the DatasetSnapshot to start from. For a clone of the volume cloneOf it is a temporary one.
	snapshot, cloneOf string
	// claimUID is empty for a caller other than Kubernetes. startAnew says that it wants no volume that one of its name had.
	claimUID       types.UID
	wantsNewVolume bool
}

var printable = regexp.MustCompile(`^[ -~]{1,253}$`)

func parseVolumeRequest(req *spec.CreateVolumeRequest) (o volumeRequest, err error) {
	if req.GetName() == "" {
		return o, missing("name")
	}
	o.id, o.size = objectName(req.GetName()), req.GetCapacityRange()
	parameters := req.GetParameters()
	if o.class, err = parseClass(parameters); err != nil {
		return o, err
	}
	if o.volumeType, err = volumeTypeFor(o.protocol, req.GetVolumeCapabilities()); err != nil {
		return o, err
	}
	if o.blockBytes != 0 && !o.volumeType.isZvol() {
		return o, invalid("parameter blockSize is for zvols, and this volume is a ZFS filesystem: use zfs/recordsize")
	}
	if o.properties, err = parseProperties(parameters, o.volumeType.isZvol()); err != nil {
		return o, err
	}
	mutable, err := parseMutable(req.GetMutableParameters(), o.volumeType.isZvol())
	if err != nil {
		return o, err
	}
	maps.Copy(o.properties, mutable)
	if o.protocol == v1alpha1.Local {
		o.topology = req.GetAccessibilityRequirements()
	}
	if source := req.GetVolumeContentSource(); source != nil {
		o.snapshot, o.cloneOf = source.GetSnapshot().GetSnapshotId(), source.GetVolume().GetVolumeId()
		if o.cloneOf != "" {
			o.snapshot = cloneSnapshotName(o.id)
		}
		if o.snapshot == "" {
			return o, missing("id in its content source")
		}
	}
	o.claim = v1alpha1.Claim{
		Namespace:  parameters[sidecarPrefix+"pvc/namespace"],
		Name:       parameters[sidecarPrefix+"pvc/name"],
		VolumeName: cmp.Or(parameters[sidecarPrefix+"pv/name"], printable.FindString(req.GetName()), o.id),
		Protocol:   o.protocol,
		Format:     o.snapshot == "" && o.volumeType.isZvol() && o.volumeType != rawZvol,
		ClaimUse:   v1alpha1.ClaimUse{FSType: string(o.volumeType), AccessMode: string(widestMode(req.GetVolumeCapabilities()))},
	}
	return o, nil
}

// origin is what a new volume starts from. It is zero for an empty one.
type origin struct {
	pool              string
	zvol              bool
	bytes, blockBytes int64
}

// newDataset returns the order's Dataset, still without its place.
func (o volumeRequest) newDataset(from origin) (*v1alpha1.Dataset, error) {
	zvol := o.volumeType.isZvol()
	if from.pool != "" && from.zvol != zvol {
		return nil, invalid("the source is a %s, and this claim would be a %s: use the StorageClass and volumeMode of the source", kindName(from.zvol), kindName(zvol))
	}
	d := &v1alpha1.Dataset{Spec: v1alpha1.DatasetSpec{Claim: &o.claim, DeletionPolicy: v1alpha1.Retain}}
	setProperties(d, o.properties)
	if zvol {
		d.Spec.Volume = &v1alpha1.Volume{}
		if block := cmp.Or(from.blockBytes, o.blockBytes); block != 0 {
			d.Spec.Volume.BlockSize = v1alpha1.BlockSize(quantity(block))
		}
	}
	if o.snapshot != "" {
		d.Spec.Source = &v1alpha1.DatasetSource{Snapshot: v1alpha1.ObjectReference{Name: o.snapshot}}
	}
	size, err := roundSize(o.size, max(from.bytes, minSize[o.volumeType]), blockOf(d))
	setSize(d, size, o.isThick(zvol))
	return d, err
}

// eligible narrows the pools to that of the source, because a ZFS clone cannot leave it.
func (from origin) eligible(pools []candidate) ([]candidate, error) {
	if from.pool == "" {
		return pools, nil
	}
	i := slices.IndexFunc(pools, func(pool candidate) bool { return pool.Name == from.pool })
	if i < 0 {
		return nil, status.Errorf(codes.FailedPrecondition, "the source is in ZPool %s, and a copy must be too: use a StorageClass that allows that pool", from.pool)
	}
	return pools[i : i+1], nil
}

// assignPool gives a draft its place.
func (o volumeRequest) assignPool(d *v1alpha1.Dataset, pool *v1alpha1.ZPool) (err error) {
	d.ObjectMeta = routedMeta(o.id, v1alpha1.NodeLabelValue(pool.Spec.NodeName))
	o.markUnbound(&d.ObjectMeta)
	if o.cloneOf != "" {
		metav1.SetMetaDataAnnotation(&d.ObjectMeta, cloneOfAnnotation, o.cloneOf)
	}
	d.Spec.Pool = pool.Name
	d.Spec.Path, err = volumePath(pool.ZFSName(), o.parent, o.id, o.claim)
	return err
}

// mismatch names what keeps an existing Dataset from being the order's volume. Properties may have been modified since.
func (o volumeRequest) mismatch(d *v1alpha1.Dataset) string {
	var snapshot string
	if d.Spec.Source != nil {
		snapshot = d.Spec.Source.Snapshot.Name
	}
	size, limit := wantedSize(d), o.size.GetLimitBytes()
	switch claim := d.Spec.Claim; {
	case claim == nil || claim.VolumeName != o.claim.VolumeName:
		return "owner"
	case snapshot != o.snapshot || d.Annotations[cloneOfAnnotation] != o.cloneOf:
		return "source"
	case claim.Protocol != o.protocol:
		return "protocol"
	case (d.Spec.Volume != nil) != o.volumeType.isZvol() || claim.Format != o.claim.Format:
		return "volume mode or filesystem"
	case size < o.size.GetRequiredBytes() || (limit != 0 && size > limit):
		return "size"
	case (o.pool != "" && d.Spec.Pool != o.pool) || path.Dir(d.Spec.Path) != o.parent:
		return "pool or parent"
	case isThick(d) != o.isThick(o.volumeType.isZvol()) || (o.snapshot == "" && o.blockBytes != 0 && o.blockBytes != blockOf(d)):
		return "setting of sparse or blockSize"
	}
	return ""
}

func setProperties(d *v1alpha1.Dataset, properties v1alpha1.Properties) {
	if d.Spec.Properties == nil {
		d.Spec.Properties = v1alpha1.Properties{}
	}
	maps.Copy(d.Spec.Properties, properties)
}
