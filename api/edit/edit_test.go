package edit

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

func TestRemovingTheLastAnnotationKeepsOneThatCameSince(t *testing.T) {
	stale := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "s", Annotations: map[string]string{"ours": "1"}}}
	c := fake.NewClientBuilder().WithObjects(stale).Build()
	theirs := stale.DeepCopy()
	require.NoError(t, Object(t.Context(), c, theirs, func() { theirs.Annotations["paused"] = "true" }))

	locked := stale.DeepCopy()
	err := Object(t.Context(), c, locked, func() { locked.Finalizers = []string{"a/b"} }, client.MergeFromWithOptimisticLock{})
	assert.True(t, apierrors.IsConflict(err), err)

	require.NoError(t, Object(t.Context(), c, stale, func() { delete(stale.Annotations, "ours") }))
	assert.Equal(t, map[string]string{"paused": "true"}, stale.Annotations)
}
