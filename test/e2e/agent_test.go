//go:build e2e

package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

func agentDown[T v1alpha1.Object](obj T) bool {
	return Says(obj, v1alpha1.Ready, metav1.ConditionUnknown, v1alpha1.ReasonAgentDown)
}

func TestAgentWhoseLeaseLapses(t *testing.T) {
	_, pid := AgentProcess(t)
	p := SharedPool(t)
	share := p.ReadyDataset(t, "share", OpenShare)
	lun := p.ReadyDataset(t, "lun", SmallVolume).ReadyExport(t, AdmitClient)
	doomed := p.ReadyDataset(t, "doomed", "deletionPolicy: Delete")
	sum, m := doomed.File().Write(t), share.Mount(t)

	thaw := Server.Later(t, "kill -CONT %d", pid)
	Server.Sh(t, "kill -STOP %d", pid)
	started := time.Now()
	ZNode(Server).Await(t, "Unknown", agentDown)
	t.Logf("Unknown %s after the agent froze", time.Since(started).Round(time.Second))
	assert.Equal(t, metav1.ConditionUnknown, Condition(p.Await(t, "Unknown", agentDown), v1alpha1.Healthy).Status)
	share.Await(t, "Unknown", agentDown)
	lun.Await(t, "Unknown", agentDown)
	ZNode(Client).Ready(t)
	m.File().RoundTrip(t)

	// Nobody can carry out a deletion now. Releasing the object by hand keeps its data.
	doomed.StartDeleting(t)
	assert.Contains(t, doomed.AwaitAny(t, "Unknown", agentDown).Finalizers, v1alpha1.Finalizer)
	require.NoError(t, doomed.ReleaseFinalizers())
	doomed.Gone(t)

	thaw()
	ZNode(Server).Ready(t)
	p.Healthy(t)
	share.Ready(t)
	lun.Ready(t)
	assert.Equal(t, sum, doomed.File().Read(t))
}

func TestAgentKilledWhileCreatingAPool(t *testing.T) {
	container, pid := AgentProcess(t)
	d := NewDisks(t, 4)
	p := NewPool(t, "killed")
	p.Apply(t, "vdevs: [{name: data, type: raidz2, devices: %s}]", Devices(d...))
	// The brackets keep the pattern from matching this script.
	Server.Sh(t, `timeout 120 sh -c "until pgrep -f 'zpool creat[e] .*%s' >/dev/null; do sleep 0.1; done"; kill -KILL %d`, p.Name, pid)

	AwaitAgent(t, container)
	obj := assertLayout(t, p, "data raidz2 4")
	assert.Equal(t, obj.Status.GUID, p.GUID(t))
	p.ReadyDataset(t, "killed", "").File().RoundTrip(t)
}
