//go:build e2e

package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

func agentDown[T v1alpha1.Object](obj T) bool {
	return says(obj, v1alpha1.Ready, metav1.ConditionUnknown, v1alpha1.ReasonAgentDown)
}

func TestAgentWhoseLeaseLapses(t *testing.T) {
	_, pid := agentProcess(t)
	p := sharedPool(t)
	share := p.readyDataset(t, "share", openShare)
	lun := p.readyDataset(t, "lun", smallVolume).readyExport(t, admitClient)
	doomed := p.readyDataset(t, "doomed", "deletionPolicy: Delete")
	sum, m := doomed.file().write(t), share.mount(t)

	thaw := server.later(t, "kill -CONT %d", pid)
	server.sh(t, "kill -STOP %d", pid)
	started := time.Now()
	znode(server).await(t, "Unknown", agentDown)
	t.Logf("Unknown %s after the agent froze", time.Since(started).Round(time.Second))
	assert.Equal(t, metav1.ConditionUnknown, condition(p.await(t, "Unknown", agentDown), v1alpha1.Healthy).Status)
	share.await(t, "Unknown", agentDown)
	lun.await(t, "Unknown", agentDown)
	znode(client).ready(t)
	m.file().roundTrip(t)

	// Nobody can carry out a deletion now. Releasing the object by hand keeps its data.
	doomed.startDeleting(t)
	assert.Contains(t, doomed.awaitAny(t, "Unknown", agentDown).Finalizers, v1alpha1.Finalizer)
	require.NoError(t, doomed.releaseFinalizers())
	doomed.gone(t)

	thaw()
	znode(server).ready(t)
	p.healthy(t)
	share.ready(t)
	lun.ready(t)
	assert.Equal(t, sum, doomed.file().read(t))
}

func TestAgentKilledWhileCreatingAPool(t *testing.T) {
	container, pid := agentProcess(t)
	d := newDisks(t, 4)
	p := newPool(t, "killed")
	p.apply(t, "vdevs: [{name: data, type: raidz2, devices: %s}]", devices(d...))
	// The brackets keep the pattern from matching this script.
	server.sh(t, `timeout 120 sh -c "until pgrep -f 'zpool creat[e] .*%s' >/dev/null; do sleep 0.1; done"; kill -KILL %d`, p.name, pid)

	awaitAgent(t, container)
	obj := assertLayout(t, p, "data raidz2 4")
	assert.Equal(t, obj.Status.GUID, p.guid(t))
	p.readyDataset(t, "killed", "").file().roundTrip(t)
}
