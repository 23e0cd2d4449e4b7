package charts_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

func TestAgentMayWriteOnlyItsOwnNodesObjects(t *testing.T) {
	s, env := newCluster(t)
	s.run("helm install zfs-operator " + chart + " --namespace storage --create-namespace")
	s.run(applyQuickstart)
	agentOn := func(node string) client.Client {
		config := env.As("system:serviceaccount:storage:zfs-operator-agent")
		if node != "" {
			config.Impersonate.Extra = map[string][]string{"authentication.kubernetes.io/node-name": {node}}
		}
		c, err := client.New(config, client.Options{Scheme: env.Scheme})
		require.NoError(t, err)
		return client.NewDryRunClient(c)
	}
	const foreign, tooMuch = "only its own node's objects", "only the status and the finalizer"
	merge := func(body string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(body)) }
	hold := merge(`{"metadata": {"finalizers": ["` + v1alpha1.Finalizer + `"]}}`)
	named := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }
	pool, attachment := &v1alpha1.ZPool{ObjectMeta: named("tank")}, &storagev1.VolumeAttachment{
		ObjectMeta: named("volume"),
		Spec:       storagev1.VolumeAttachmentSpec{Attacher: "any", NodeName: "worker-1", Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: new("volume")}},
	}
	require.NoError(t, env.Client.Create(t.Context(), attachment))
	other, tokenless := agentOn("storage-2"), agentOn("")

	// The server takes up a new policy in the background.
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.ErrorContains(c, other.Patch(t.Context(), pool, hold), foreign)
	}, 2*time.Minute, 200*time.Millisecond)
	assert.ErrorContains(t, tokenless.Patch(t.Context(), pool, hold), foreign)

	for _, node := range []string{"storage-1", strings.Repeat("long", 20)} {
		own, label := agentOn(node), v1alpha1.NodeLabelValue(node)
		route := merge(fmt.Sprintf(`{"metadata": {"labels": {%q: %q}}}`, v1alpha1.NodeLabel, label))
		for _, obj := range []client.Object{pool, &v1alpha1.Dataset{ObjectMeta: named("media")}, &v1alpha1.ZVolExport{ObjectMeta: named("vmstore")}, attachment} {
			require.NoError(t, env.Client.Patch(t.Context(), obj, route))
			assert.NoError(t, own.Status().Update(t.Context(), obj))
			assert.ErrorContains(t, other.Status().Update(t.Context(), obj), foreign)
			assert.NoError(t, own.Patch(t.Context(), obj, hold))
			assert.ErrorContains(t, other.Patch(t.Context(), obj, hold), foreign)
		}
		assert.ErrorContains(t, other.Patch(t.Context(), pool, merge(`{"metadata": {"labels": {"zfs-operator.io/node": "storage-2"}}}`)), foreign)
		for _, body := range []string{
			`{"spec": {"nodeName": "storage-2"}}`,
			`{"metadata": {"annotations": {"zfs-operator.io/approve": "abc"}}}`,
			`{"metadata": {"labels": {"zfs-operator.io/node": "storage-2"}}}`,
			`{"metadata": {"finalizers": ["example.com/keep"]}}`,
			`{"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": "gone", "uid": "1"}]}}`,
		} {
			assert.ErrorContains(t, own.Patch(t.Context(), pool, merge(body)), tooMuch, body)
		}

		assert.NoError(t, own.Create(t.Context(), &v1alpha1.ZNode{ObjectMeta: named(node)}))
		assert.ErrorContains(t, other.Create(t.Context(), &v1alpha1.ZNode{ObjectMeta: named(node)}), foreign)
		lease := func(name string) *coordinationv1.Lease {
			return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: "storage", Name: name, Labels: map[string]string{v1alpha1.NodeLabel: label}}}
		}
		assert.NoError(t, own.Create(t.Context(), lease("agent-"+node)))
		assert.ErrorContains(t, own.Create(t.Context(), lease("zfs-operator-manager")), foreign)
		assert.ErrorContains(t, other.Create(t.Context(), lease("agent-storage-2")), foreign)
	}
}
