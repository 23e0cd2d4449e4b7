package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/cli/ui"
)

const fourTB = 4000787030016

// rig runs the plugin against a fake API server.
type rig struct {
	*testing.T
	api client.WithWatch
	ctx context.Context
	// agent sets a task's status when the task is created or patched.
	agent func(*v1alpha1.ZTask)
	asked []v1alpha1.ZTaskSpec
	stdin string
}

func newRig(t *testing.T, objects ...client.Object) *rig {
	scheme, err := newScheme()
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	r := &rig{T: t, ctx: ctx, agent: succeed}
	var last *v1alpha1.ZTask
	r.api = fake.NewClientBuilder().WithScheme(scheme).WithObjects(objects...).WithInterceptorFuncs(interceptor.Funcs{
		Create: func(ctx context.Context, c client.WithWatch, obj client.Object, opts ...client.CreateOption) error {
			if task, ok := obj.(*v1alpha1.ZTask); ok {
				r.asked, last = append(r.asked, task.Spec), task
				r.agent(task)
			}
			return c.Create(ctx, obj, opts...)
		},
		Patch: func(ctx context.Context, c client.WithWatch, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
			err := c.Patch(ctx, obj, patch, opts...)
			if task, ok := obj.(*v1alpha1.ZTask); ok && err == nil {
				r.agent(task)
				return c.Update(ctx, task)
			}
			return err
		},
		Watch: func(context.Context, client.WithWatch, client.ObjectList, ...client.ListOption) (watch.Interface, error) {
			changes := watch.NewRaceFreeFake()
			changes.Modify(last.DeepCopy())
			changes.Modify(last.DeepCopy())
			return changes, nil
		},
	}).Build()
	return r
}

func succeed(task *v1alpha1.ZTask) {
	task.Status = v1alpha1.ZTaskStatus{Phase: v1alpha1.TaskSucceeded, Result: "done"}
}

func (r *rig) finds(findings v1alpha1.Findings) {
	r.agent = func(task *v1alpha1.ZTask) {
		succeed(task)
		task.Status.Findings = &findings
	}
}

func (r *rig) agentFails(result string) {
	r.agent = func(task *v1alpha1.ZTask) {
		task.Status = v1alpha1.ZTaskStatus{Phase: v1alpha1.TaskFailed, Result: result}
	}
}

func (r *rig) exec(program, line string) (code int, stdout, stderr string) {
	var out, errOut strings.Builder
	a := &app{in: strings.NewReader(r.stdin), out: ui.NewPrinter(&out), err: ui.NewPrinter(&errOut), api: r.api}
	code = a.run(r.ctx, append([]string{program}, strings.Fields(line)...))
	r.Logf("\n$ kubectl zfs %s\n%s%s", line, out.String(), errOut.String())
	return code, out.String(), errOut.String()
}

// ok returns the standard output.
func (r *rig) ok(line string) string {
	r.Helper()
	code, out, errOut := r.exec("kubectl-zfs", line)
	require.Zero(r, code, errOut)
	return out
}

// fails returns all output.
func (r *rig) fails(line string) string {
	r.Helper()
	code, out, errOut := r.exec("kubectl-zfs", line)
	require.Equal(r, 1, code, line)
	return out + errOut
}

func (r *rig) tasksLeft() int {
	var tasks v1alpha1.ZTaskList
	require.NoError(r, r.api.List(r.Context(), &tasks))
	return len(tasks.Items)
}

func decode[T any](r *rig, line string) (value T) {
	r.Helper()
	require.NoError(r, json.Unmarshal([]byte(r.ok(line+" -o json")), &value))
	return value
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func available() v1alpha1.CommonStatus {
	return v1alpha1.CommonStatus{Summary: v1alpha1.ReasonAvailable, Conditions: []metav1.Condition{
		{Type: v1alpha1.Ready, Status: metav1.ConditionTrue, Reason: string(v1alpha1.ReasonAvailable)},
	}}
}

// nodeWith has blank disks S0, S1 and so on, in the bays e0s0, e0s1 and so on.
func nodeWith(name string, disks int) *v1alpha1.ZNode {
	node := &v1alpha1.ZNode{ObjectMeta: named(name), Status: v1alpha1.ZNodeStatus{CommonStatus: available()}}
	for i := range disks {
		node.Status.Disks = append(node.Status.Disks, v1alpha1.Disk{
			ID: fmt.Sprintf("wwn-%s-%d", name, i), Serial: fmt.Sprintf("S%d", i), Bay: fmt.Sprintf("e0s%d", i), Model: "NAS4T",
			Size: fourTB, PhysicalSectorSize: 4096, Rotational: true, Transport: "sas", State: v1alpha1.DiskBlank,
		})
	}
	return node
}

// tankOn makes raidz2 vdevs of the node's first disks.
func tankOn(node *v1alpha1.ZNode, count, width int) *v1alpha1.ZPool {
	pool := &v1alpha1.ZPool{ObjectMeta: named("tank"), Spec: v1alpha1.ZPoolSpec{NodeName: node.Name}, Status: v1alpha1.ZPoolStatus{
		CommonStatus: available(), GUID: "42", Health: "ONLINE",
		Capacity: v1alpha1.PoolCapacity{Size: "14.5Ti", Used: "2.1Ti", Available: "4.9Ti", Percent: 30},
	}}
	for v := range count {
		vdev := v1alpha1.VdevStatus{Name: fmt.Sprintf("raidz2-%d", v), Role: "data", Type: "raidz2", State: "ONLINE", Size: "14.5Ti", Percent: 30}
		for i := v * width; i < (v+1)*width; i++ {
			d := &node.Status.Disks[i]
			d.State, d.Pool = v1alpha1.DiskInPool, pool.Name
			vdev.Disks = append(vdev.Disks, v1alpha1.MemberStatus{ID: d.ID, GUID: fmt.Sprint(1000 + i), Serial: d.Serial, Bay: d.Bay, State: "ONLINE"})
		}
		pool.Status.Vdevs = append(pool.Status.Vdevs, vdev)
	}
	return pool
}

// pullS1 takes the second disk away.
func pullS1(node *v1alpha1.ZNode, pool *v1alpha1.ZPool) {
	node.Status.Disks = append(node.Status.Disks[:1], node.Status.Disks[2:]...)
	vdev := &pool.Status.Vdevs[0]
	pool.Status.Summary, pool.Status.Health, vdev.State, vdev.Disks[1].State = v1alpha1.ReasonDegraded, "DEGRADED", "DEGRADED", "REMOVED"
}
