package controller

import (
	"context"
	"fmt"
	"testing"
	"time"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/csi/attach"
	"github.com/zfs-operator/zfs-operator/internal/testutil/testenv"
)

// interruptRefusal makes a volume, and has a call end before the agent refuses the property that it sets. It returns that call.
func (f *fixture) interruptRefusal(name string) *spec.ControllerModifyVolumeRequest {
	f.t.Helper()
	f.create(request(name, "pool="+name+" zfs/sync=always", gi))
	// The stand-in answers only for a Dataset that is routed.
	route := func(node string) {
		patch := fmt.Appendf(nil, `{"metadata": {"labels": {%q: %q}}}`, v1alpha1.NodeLabel, node)
		require.NoError(f.t, f.client.Patch(f.t.Context(), f.dataset(name), client.RawPatch(types.MergePatchType, patch)))
	}
	route("")
	refused := &spec.ControllerModifyVolumeRequest{VolumeId: name, MutableParameters: parameters("zfs/test:stall=InvalidProperty")}
	ctx, cancel := context.WithTimeout(f.t.Context(), 3*time.Second)
	defer cancel()
	_, err := f.ControllerModifyVolume(ctx, refused)
	wantError(f.t, err, codes.DeadlineExceeded, "still waiting")
	require.Contains(f.t, f.dataset(name).Spec.Properties, stallProperty)
	route(name)
	return refused
}

func TestInterruptedRefusalIsUndoneByTheRetry(t *testing.T) {
	f := newFixture(t, "retried")
	_, err := f.ControllerModifyVolume(t.Context(), f.interruptRefusal("retried"))
	wantError(t, err, codes.InvalidArgument, "ZFS says no")
	properties := f.dataset("retried").Spec.Properties
	assert.NotContains(t, properties, stallProperty)
	assert.Equal(t, v1alpha1.StringValue("always"), properties["sync"])
}

func TestInterruptedRefusalHoldsUpNoGrowth(t *testing.T) {
	f := newFixture(t, "grown")
	f.interruptRefusal("grown")
	grown, err := f.ControllerExpandVolume(t.Context(), &spec.ControllerExpandVolumeRequest{VolumeId: "grown", CapacityRange: &spec.CapacityRange{RequiredBytes: 2 * gi}})
	require.NoError(t, err)
	assert.EqualValues(t, 2*gi, grown.GetCapacityBytes())
	assert.NotContains(t, f.dataset("grown").Spec.Properties, stallProperty)
}

func TestInterruptedRefusalIsUndoneWithoutAnotherCall(t *testing.T) {
	f := newFixture(t, "abandoned")
	require.NoError(t, f.client.Create(t.Context(), &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: "abandoned"},
		Spec: corev1.PersistentVolumeSpec{
			AccessModes:            []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Capacity:               corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")},
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: attach.Driver, VolumeHandle: "abandoned"}},
		},
	}))
	f.interruptRefusal("abandoned")
	testenv.Eventually(t, func(c *assert.CollectT) {
		d := f.dataset("abandoned")
		assert.NotContains(c, d.Spec.Properties, stallProperty)
		assert.NotContains(c, d.Annotations, formerPropertiesAnnotation)
	})
}
