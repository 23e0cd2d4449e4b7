package controller

import (
	"cmp"
	"strconv"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/zfs/props"
)

const (
	defaultSize = 1 << 30
	maxSize     = 1 << 62
	// defaultBlock is that of ZFS since 2.2, and a multiple of the earlier one.
	defaultBlock = 16 << 10
)

// minSize is the least that each volume type works in. mkfs.xfs refuses less than 300 MiB.
var minSize = map[volumeType]int64{zfsFilesystem: 1 << 20, rawZvol: 1 << 20, ext4Zvol: 16 << 20, xfsZvol: 300 << 20}

// roundSize returns the least size in the range that is whole blocks and no less than floor.
func roundSize(r *spec.CapacityRange, floor, block int64) (int64, error) {
	required, limit := r.GetRequiredBytes(), r.GetLimitBytes()
	switch {
	case required < 0 || limit < 0:
		return 0, invalid("a size cannot be negative")
	case required > maxSize:
		return 0, status.Errorf(codes.OutOfRange, "%s is more than a volume can hold: ask for at most 4Ei", quantity(required))
	case required == 0:
		required = min(defaultSize, cmp.Or(limit, defaultSize)) / block * block
	}
	size := (max(required, floor) + block - 1) / block * block
	if limit != 0 && size > limit {
		return 0, status.Errorf(codes.OutOfRange, "the volume needs %s, which is above the limit of %s: raise the limit", quantity(size), quantity(limit))
	}
	return size, nil
}

// blockOf is what a Dataset's size must be a multiple of.
func blockOf(d *v1alpha1.Dataset) int64 {
	if d.Spec.Volume == nil {
		return 1
	}
	block, _ := props.ParseSize(string(d.Spec.Volume.BlockSize)) // 0 if unset
	return cmp.Or(block, defaultBlock)
}

// wantedSize is the size in a Dataset's spec, or 0.
func wantedSize(d *v1alpha1.Dataset) int64 {
	if d.Spec.Volume != nil {
		size, _ := d.Spec.Volume.Size.Bytes()
		return size
	}
	text, _ := d.Spec.Properties["refquota"].Text()
	size, _ := props.ParseSize(text)
	return size
}

// actualSize is the size that ZFS reports, or 0.
func actualSize(d *v1alpha1.Dataset) int64 { return cmp.Or(d.Status.VolumeBytes, d.Status.QuotaBytes) }

// setSize writes a size into a Dataset's spec. It uses refquota, so that snapshots take nothing from the claim.
func setSize(d *v1alpha1.Dataset, size int64, thick bool) {
	if d.Spec.Volume != nil {
		d.Spec.Volume.Size, d.Spec.Volume.Sparse = v1alpha1.Size(quantity(size)), !thick
		return
	}
	value := v1alpha1.StringValue(quantity(size))
	setProperties(d, v1alpha1.Properties{"refquota": value})
	if thick {
		d.Spec.Properties["refreservation"] = value
	}
}

func isThick(d *v1alpha1.Dataset) bool {
	if d.Spec.Volume != nil {
		return !d.Spec.Volume.Sparse
	}
	_, reserved := d.Spec.Properties["refreservation"]
	return reserved
}

// quantity is exact, and means the same to Kubernetes and to ZFS: plain bytes, or a binary unit.
func quantity(bytes int64) string {
	if bytes < 1024 {
		return strconv.FormatInt(bytes, 10)
	}
	return resource.NewQuantity(bytes, resource.BinarySI).String()
}
