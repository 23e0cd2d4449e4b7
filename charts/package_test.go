package charts_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestArchiveInstallsOutsideTheCheckout(t *testing.T) {
	s, _ := newCluster(t)
	const release = "zfs-operator zfs-operator-*.tgz --namespace zfs-operator "
	s.run("helm package " + chart + " --destination $HOME")
	assert.Equal(t, s.run(render+monitored), s.run("cd; helm template "+release+monitored))

	s.run("cd; helm install " + release + "--create-namespace --set metrics.dashboard.enabled=true")
	s.run(applyQuickstart)
	assert.Contains(t, s.lines(listInstalled), "daemonset.apps/zfs-operator-agent")
	assert.Contains(t, s.run("kubectl -n zfs-operator get configmap zfs-operator-dashboard -o jsonpath='{.data}'"), "zfs_operator_pool_state")

	// As Argo CD syncs a chart.
	const rendered = "cd; helm template " + release + "--set metrics.dashboard.enabled=true | kubectl "
	s.run(rendered + "apply --server-side --force-conflicts --field-manager=argocd-controller -f -")
	assert.Empty(t, s.run(rendered+"diff --server-side --force-conflicts --field-manager=argocd-controller -f -"))
}
