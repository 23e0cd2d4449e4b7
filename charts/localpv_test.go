package charts_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

const localPVValues = "--values charts/testdata/localpv.yaml "

func TestLocalPVObjects(t *testing.T) {
	objects := parse(t, newShell(t).run(render+localPVValues))
	for name, want := range map[string]struct {
		pool, path, node string
		properties       int
		parameters       map[string]string
		reclaim          corev1.PersistentVolumeReclaimPolicy
	}{
		"plain": {"tank", "plain", "storage-1", 0, map[string]string{"poolname": "tank/plain", "fstype": "zfs"}, "Delete"},
		"tuned": {"fast", "k8s/openebs", "storage-2", 3,
			map[string]string{"poolname": "Fast_1/k8s/openebs", "fstype": "xfs", "thinprovision": "yes"}, "Retain"},
	} {
		parent := typed[v1alpha1.Dataset](t, objects, "Dataset/"+name)
		assert.EqualValues(t, want.pool, parent.Spec.Pool)
		assert.Equal(t, want.path, parent.PathInPool())
		assert.Len(t, parent.Spec.Properties, want.properties)
		assert.False(t, parent.Spec.DeletionPolicy.Deletes())

		class := typed[storagev1.StorageClass](t, objects, "StorageClass/"+name)
		assert.Equal(t, "zfs.csi.openebs.io", class.Provisioner)
		assert.Equal(t, want.parameters, class.Parameters)
		assert.Equal(t, &want.reclaim, class.ReclaimPolicy)
		assert.Equal(t, []corev1.TopologySelectorTerm{{MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{
			{Key: "openebs.io/nodename", Values: []string{want.node}},
		}}}, class.AllowedTopologies)
	}
}

func TestLocalPVParentsSurviveEveryHelmCommand(t *testing.T) {
	s, _ := newCluster(t)
	const (
		release = "zfs-operator " + chart + " --namespace storage "
		parents = "kubectl get datasets -o jsonpath='{.items[*].metadata.uid}'"
	)
	s.run("helm install " + release + localPVValues + "--create-namespace")
	uids := s.lines(parents)
	require.Len(t, uids, 2)
	assert.Equal(t, []string{"plain", "tuned"}, s.lines("kubectl get storageclasses -o jsonpath='{.items[*].metadata.name}'"))

	s.run("helm upgrade " + release + localPVValues + "--set 'localPV[1].properties.quota=1T'")
	assert.Equal(t, "1T", s.run("kubectl get dataset tuned -o jsonpath='{.spec.properties.quota}'"))
	assert.Equal(t, uids, s.lines(parents))

	for _, command := range []string{
		"helm rollback zfs-operator 1 --namespace storage",
		"helm upgrade " + release + localPVValues,
		"helm upgrade " + release + "--reset-values",
		"helm upgrade " + release + localPVValues,
		"helm uninstall zfs-operator --namespace storage",
		"helm install " + release + localPVValues,
	} {
		s.run(command)
		assert.Equal(t, uids, s.lines(parents), command)
	}
}
