package controller

import (
	"cmp"
	"strings"
	"testing"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

const (
	gi = 1 << 30

	oneWriter   = spec.VolumeCapability_AccessMode_SINGLE_NODE_WRITER
	manyWriters = spec.VolumeCapability_AccessMode_MULTI_NODE_MULTI_WRITER
	manyReaders = spec.VolumeCapability_AccessMode_MULTI_NODE_READER_ONLY
)

// parameters reads "key=value key=value".
func parameters(text string) map[string]string {
	m := map[string]string{}
	for pair := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(pair, "=")
		m[key] = value
	}
	return m
}

// capability takes "block" or a filesystem type.
func capability(access string, mode spec.VolumeCapability_AccessMode_Mode) *spec.VolumeCapability {
	c := &spec.VolumeCapability{AccessMode: &spec.VolumeCapability_AccessMode{Mode: mode}}
	c.AccessType = &spec.VolumeCapability_Mount{Mount: &spec.VolumeCapability_MountVolume{FsType: access}}
	if access == "block" {
		c.AccessType = &spec.VolumeCapability_Block{Block: &spec.VolumeCapability_BlockVolume{}}
	}
	return c
}

func request(name, class string, size int64) *spec.CreateVolumeRequest {
	return &spec.CreateVolumeRequest{
		Name: name, Parameters: parameters(class), CapacityRange: &spec.CapacityRange{RequiredBytes: size},
		VolumeCapabilities: []*spec.VolumeCapability{capability("", oneWriter)},
	}
}

func wantError(t *testing.T, err error, code codes.Code, text string) {
	t.Helper()
	require.ErrorContains(t, err, text)
	assert.Equal(t, code, status.Code(err), err)
}

func TestBadRequests(t *testing.T) {
	for _, c := range []struct {
		class, access string
		mode          spec.VolumeCapability_AccessMode_Mode
		want          string
	}{
		{class: "", want: "exactly one of"},
		{class: "pool=a poolSelector=b", want: "exactly one of"},
		{class: "poolSelector=", want: "write a label selector"},
		{class: "poolname=a", want: `unknown parameter "poolname"`},
		{class: "pool=a protocol=smb", want: "use local, nfs"},
		{class: "pool=a parent=x/../y", want: "parameter parent"},
		{class: "pool=a sparse=maybe", want: "parameter sparse"},
		{class: "pool=a protocol=iscsi blockSize=3K", want: "power of two"},
		{class: "pool=a blockSize=16K", want: "use zfs/recordsize"},
		{class: "pool=a zfs/MountPoint=/etc", want: "cannot be set"},
		{class: "pool=a zfs/compresion=lz4", want: "did you mean compression"},
		{class: "pool=a zfs/zfs-operator.io:object=x", want: "operator's own"},
		{class: "pool=a protocol=iscsi zfs/recordsize=1M", want: "does not apply to a zvol"},
		{class: "pool=a protocol=nfs", access: "block", want: "cannot serve volumeMode Block"},
		{class: "pool=a protocol=nfs", access: "ext4", want: "remove csi.storage.k8s.io/fstype"},
		{class: "pool=a protocol=iscsi", access: "zfs", want: "ext4 or xfs"},
		{class: "pool=a protocol=iscsi", mode: manyWriters, want: "would destroy ext4"},
		{class: "pool=a", mode: manyReaders, want: "on one node"},
	} {
		t.Run(c.class, func(t *testing.T) {
			req := request("v", c.class, gi)
			req.VolumeCapabilities[0] = capability(c.access, cmp.Or(c.mode, oneWriter))
			_, err := parseVolumeRequest(req)
			wantError(t, err, codes.InvalidArgument, c.want)
		})
	}
}

func TestNewDatasets(t *testing.T) {
	value := v1alpha1.StringValue
	for _, c := range []struct {
		class, access string
		size          int64
		volume        *v1alpha1.Volume
		properties    v1alpha1.Properties
		format        bool
	}{
		{class: "zfs/Compression=ZSTD", size: 5e9, properties: v1alpha1.Properties{"refquota": value("5000000000"), "compression": value("zstd")}},
		{class: "protocol=NFS sparse=False", properties: v1alpha1.Properties{"refquota": value("1Gi"), "refreservation": value("1Gi")}},
		{class: "protocol=iSCSI", size: 5e9, volume: &v1alpha1.Volume{Size: "4882816Ki"}, format: true},
		{class: "sparse=TRUE", access: "xfs", size: 1, volume: &v1alpha1.Volume{Size: "300Mi", Sparse: true}, format: true},
		{class: "protocol=nvme-tcp blockSize=1m", access: "block", size: 1<<20 + 1, volume: &v1alpha1.Volume{Size: "2Mi", BlockSize: "1Mi"}},
	} {
		t.Run(c.class, func(t *testing.T) {
			req := request("v", "pool=a "+c.class, c.size)
			req.VolumeCapabilities[0] = capability(c.access, oneWriter)
			r, err := parseVolumeRequest(req)
			require.NoError(t, err)
			d, err := r.newDataset(origin{})
			require.NoError(t, err)
			assert.Equal(t, c.volume, d.Spec.Volume)
			assert.Equal(t, c.format, d.Spec.Claim.Format)
			if c.volume == nil {
				assert.Equal(t, c.properties, d.Spec.Properties)
			}
		})
	}
}

func TestRoundSize(t *testing.T) {
	for _, c := range []struct {
		required, limit, floor, want int64
		code                         codes.Code
	}{
		{required: gi, limit: gi, want: gi},
		{limit: 40 << 10, want: 32 << 10},
		{floor: 2 * gi, want: 2 * gi},
		{required: 5e9, limit: 5e9, code: codes.OutOfRange},
		{required: 1, limit: 1 << 20, floor: 16 << 20, code: codes.OutOfRange},
		{required: 1<<63 - 1, code: codes.OutOfRange},
		{required: -1, code: codes.InvalidArgument},
	} {
		got, err := roundSize(&spec.CapacityRange{RequiredBytes: c.required, LimitBytes: c.limit}, c.floor, defaultBlock)
		assert.Equal(t, c.code, status.Code(err), c)
		assert.Equal(t, c.want, got, c)
	}
}

func TestNames(t *testing.T) {
	const pv = "pvc-0a1b2c3d-1111-2222-3333-444455556666"
	assert.Equal(t, pv, objectName(pv))
	seen := map[string]bool{}
	for _, name := range []string{"a", "A", "_", "-é/", strings.Repeat("x", 128), strings.Repeat("x", 127)} {
		got := objectName(name)
		assert.Empty(t, validation.IsDNS1123Label(got), name)
		assert.False(t, seen[got], name)
		seen[got] = true
	}

	path, err := volumePath("tank", "volumes", pv, v1alpha1.Claim{Namespace: "db", Name: "data"})
	require.NoError(t, err)
	assert.Equal(t, "volumes/db_data_0a1b2c3d", path)
	path, err = volumePath("tank", "volumes", pv, v1alpha1.Claim{Namespace: "db", Name: strings.Repeat("x", 253)})
	require.NoError(t, err)
	assert.Len(t, "tank/"+path, maxVolumeName)
	assert.True(t, strings.HasSuffix(path, "x_0a1b2c3d"))
	_, err = volumePath("tank", strings.Repeat("p", 200), pv, v1alpha1.Claim{})
	wantError(t, err, codes.InvalidArgument, "shorten the parameter parent")

	first, err := volumePath("tank", "volumes", "reused", v1alpha1.Claim{})
	require.NoError(t, err)
	second, err := volumePath("tank", "volumes", "reused", v1alpha1.Claim{})
	require.NoError(t, err)
	assert.NotEqual(t, first, second, "a name without a UID must not find a deleted volume in the trash")
}
