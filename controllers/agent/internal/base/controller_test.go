package base

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/zfs-operator/zfs-operator/controllers/internal/watch"
	"github.com/zfs-operator/zfs-operator/internal/node"
)

func TestAnEditGoesBeforeThePassesThatLookForDrift(t *testing.T) {
	a, queue := &Agent{Node: &node.Node{}}, priorityqueue.New[ctrl.Request]("")
	defer queue.ShutDown()
	require.NoError(t, a.OnReread(PoolRequest).Start(t.Context(), queue))
	a.Node.DatasetsChanged("reread")
	queue.Add(watch.Request("edited")[0])
	require.Equal(t, 2, queue.Len())
	first, _ := queue.Get()
	assert.Equal(t, "edited", first.Name)
}
