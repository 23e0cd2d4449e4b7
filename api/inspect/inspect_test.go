package inspect

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

func TestPagesAreJoinedUntilOneFails(t *testing.T) {
	pages := map[string]v1alpha1.ZTaskStatus{
		"":  {Findings: &v1alpha1.Findings{Next: "a", Datasets: []v1alpha1.FoundDataset{{Path: "a"}}}},
		"a": {Findings: &v1alpha1.Findings{Next: "b", Datasets: []v1alpha1.FoundDataset{{Path: "b"}}}},
		"b": {Findings: &v1alpha1.Findings{Datasets: []v1alpha1.FoundDataset{{Path: "c"}}}},
	}
	scheme := runtime.NewScheme()
	require.NoError(t, v1alpha1.AddToScheme(scheme))
	api := fake.NewClientBuilder().WithScheme(scheme).WithInterceptorFuncs(interceptor.Funcs{
		Watch: func(ctx context.Context, c client.WithWatch, _ client.ObjectList, _ ...client.ListOption) (watch.Interface, error) {
			var tasks v1alpha1.ZTaskList
			require.NoError(t, c.List(ctx, &tasks))
			require.Len(t, tasks.Items, 1, "each task is deleted before the next is made")
			task := &tasks.Items[0]
			assert.Equal(t, "tank", task.Spec.Pool)
			assert.Equal(t, "shop/db", task.Spec.Inspect.Claim)
			task.Status = pages[task.Spec.Inspect.After]
			changes := watch.NewRaceFreeFake()
			changes.Modify(task)
			return changes, nil
		},
	}).Build()
	agents := Client{API: api, Timeout: time.Minute}

	found, err := agents.VolumesOfClaim(t.Context(), "tank", "shop/db")
	require.NoError(t, err)
	assert.Equal(t, []v1alpha1.FoundDataset{{Path: "a"}, {Path: "b"}, {Path: "c"}}, found)

	pages["b"] = v1alpha1.ZTaskStatus{Phase: v1alpha1.TaskFailed, Result: "the pool is suspended"}
	found, err = agents.VolumesOfClaim(t.Context(), "tank", "shop/db")
	require.EqualError(t, err, "the pool is suspended")
	assert.Len(t, found, 2)
}
