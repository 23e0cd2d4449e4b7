package v1alpha1_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/testutil/testenv"
)

// stored creates the manifest and reads it back into obj.
func stored[T client.Object](t *testing.T, m manifest, obj T) T {
	t.Helper()
	require.NoError(t, testenv.Shared(t).Client.Get(t.Context(), client.ObjectKeyFromObject(m.create(t)), obj))
	return obj
}

func TestPropertiesAsTyped(t *testing.T) {
	p := stored(t, pool(`properties: {ashift: 12}, rootProperties: {
		atime: off, relatime: on, recordsize: 1M, quota: 4000787030016, "my:ratio": 1.5, "my:text": "off", "my:empty": ""}`), &v1alpha1.ZPool{})
	ashift, err := p.Spec.Properties["ashift"].Text()
	require.NoError(t, err)
	assert.Equal(t, "12", ashift)
	for name, want := range map[string]string{
		"atime": "false", "relatime": "true", "recordsize": "1M", "quota": "4000787030016", "my:ratio": "1.5", "my:text": "off", "my:empty": "",
	} {
		got, err := p.Spec.RootProperties[name].Text()
		require.NoError(t, err, name)
		assert.Equal(t, want, got, name)
	}
}

func TestPropertyThatIsNoScalarDecodesAndIsRefusedLater(t *testing.T) {
	d := stored(t, dataset("properties: {compression: [lz4, zstd], quota: {size: 1G}}"), &v1alpha1.Dataset{})
	require.Len(t, d.Spec.Properties, 2)
	for name, value := range d.Spec.Properties {
		_, err := value.Text()
		assert.ErrorContains(t, err, "write one string, number or boolean", name)
	}
}

func TestSizesAsTyped(t *testing.T) {
	for typed, want := range map[string]int64{"1073741824": 1 << 30, "4000787030016": 4000787030016, "1.5Ti": 3 << 39, "5G": 5e9, "0.5T": 5e11} {
		t.Run(typed, func(t *testing.T) {
			d := stored(t, volume("blockSize: 16384, size: "+typed), &v1alpha1.Dataset{})
			got, err := d.Spec.Volume.Size.Bytes()
			require.NoError(t, err)
			assert.Equal(t, want, got)
			assert.EqualValues(t, "16384", d.Spec.Volume.BlockSize)
		})
	}
}

func TestSelectorSizesAsTyped(t *testing.T) {
	got := stored(t, selector("minSize: 4000787030016, maxSize: 4.1T"), &v1alpha1.ZPool{}).Spec.Vdevs[1].Selector
	assert.Equal(t, &v1alpha1.DiskSelector{MinSize: "4000787030016", MaxSize: "4.1T"}, got)
}

func TestMisspeltSizesAreRefused(t *testing.T) {
	for _, typed := range []string{"4TB", "500g", "1m", "-1Gi", `""`, `"0"`, "0Gi", "0.0G"} {
		for _, m := range []manifest{volume("size: " + typed), selector("minSize: " + typed), selector("maxSize: " + typed)} {
			assert.ErrorContains(t, m.try(t, nil), "should match", m)
		}
	}
}

func TestHugeSizeDecodesAndIsRefusedLater(t *testing.T) {
	d := stored(t, volume("size: 99999999999Pi"), &v1alpha1.Dataset{})
	_, err := d.Spec.Volume.Size.Bytes()
	assert.ErrorContains(t, err, "below 4Ei")
}

func TestRetention(t *testing.T) {
	assert.Equal(t, 24*time.Hour, stored(t, pool(""), &v1alpha1.ZPool{}).Retention())
	assert.Equal(t, 90*time.Minute, stored(t, pool("trashRetention: 1h30m").named("other"), &v1alpha1.ZPool{}).Retention())
}

func TestUnquotedModeIsRefused(t *testing.T) {
	assert.ErrorContains(t, dataset("owner: {mode: 0775}").try(t, nil), "must be of type string")
}

func TestObservedGenerationStartsBelowEveryGeneration(t *testing.T) {
	for m, obj := range map[manifest]v1alpha1.Object{
		znode(""): &v1alpha1.ZNode{}, pool(""): &v1alpha1.ZPool{}, dataset(""): &v1alpha1.Dataset{}, export(""): &v1alpha1.ZVolExport{},
	} {
		assert.EqualValues(t, -1, stored(t, m, obj).Common().ObservedGeneration, m.kind)
	}
}

// The Go types spell some values another way than they were typed, which must not get in the way of a status write.
func TestStatusWriteLeavesTheSpecAsTyped(t *testing.T) {
	c := testenv.Shared(t).Client
	for m, obj := range map[manifest]v1alpha1.Object{
		pool("trashRetention: 99999h999999m, properties: {ashift: 12}"):                     &v1alpha1.ZPool{},
		dataset("volume: {size: 1073741824, blockSize: 512}, properties: {sync: [a], x: }"): &v1alpha1.Dataset{},
	} {
		stored(t, m, obj).Common().ObservedGeneration = 1
		require.NoError(t, c.Status().Update(t.Context(), obj), m.kind)
		assert.EqualValues(t, 1, obj.GetGeneration(), m.kind)
	}
}

func TestNodeLabelValue(t *testing.T) {
	assert.Equal(t, "storage-1", v1alpha1.NodeLabelValue("storage-1"))
	const long = "storage.rack-12.row-3.hall-b.frankfurt.europe.datacentres.example.com"
	assert.Empty(t, validation.IsValidLabelValue(v1alpha1.NodeLabelValue(long)))
	assert.NotEqual(t, v1alpha1.NodeLabelValue(long), v1alpha1.NodeLabelValue(long+".au"))
}
