package diskhealth

import (
	"context"
	"errors"
	"slices"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/internal/disks"
	"github.com/zfs-operator/zfs-operator/internal/disks/smart"
)

// faultStates leaves out OFFLINE, which somebody has asked for.
var faultStates = []string{"FAULTED", "DEGRADED", "UNAVAIL", "REMOVED"}

// lights derives the LEDs from the objects, so that a task which is deleted while the agent is down goes dark too.
type lights struct{ *base.Agent }

func (l lights) Reconcile(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
	var (
		pools v1alpha1.ZPoolList
		tasks v1alpha1.ZTaskList
	)
	inv, err := l.Node.Disks.Scan(ctx)
	if err := errors.Join(err, l.Client.List(ctx, &pools), l.Client.List(ctx, &tasks)); err != nil {
		return ctrl.Result{}, err
	}
	var faulty, sought []string
	for _, pool := range pools.Items {
		for _, member := range v1alpha1.Members(pool.Status.Vdevs) {
			if slices.Contains(faultStates, member.State) {
				faulty = append(faulty, member.ID)
			}
		}
	}
	for _, disk := range inv {
		if l.Node.Health.Get(disk.ID).Verdict == smart.Failing {
			faulty = append(faulty, disk.ID)
		}
	}
	for _, task := range tasks.Items {
		if task.Spec.Action.Normal() == v1alpha1.ActionLocate && task.Status.Phase == v1alpha1.TaskRunning && task.DeletionTimestamp == nil {
			sought = append(sought, task.Status.Checkpoint.Target)
		}
	}
	return ctrl.Result{}, errors.Join(l.Node.Lights.RecordSlots(inv), l.Node.Lights.TurnOnOnly(disks.Fault, faulty), l.Node.Lights.TurnOnOnly(disks.Locate, sought))
}
