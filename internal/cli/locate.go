package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

func (a *app) locateCommand() *cobra.Command {
	var (
		options  = taskOptions{temporary: true}
		nodeName string
		duration time.Duration
	)
	cmd := &cobra.Command{
		Use:   "locate DISK",
		Short: "Light the LED of a disk's bay, or say where the disk is",
		Long: "Light the LED of a disk's bay until --duration is over or you press Ctrl-C. Without an LED, say where the disk is.\n" +
			"The disk goes by its serial, bay or id. It may be a pool's member that is gone.",
		Example: "  kubectl zfs locate ZA1B2C3D\n  kubectl zfs locate e0s3 --node storage-1 --duration 1h --no-wait",
		Args:    cobra.ExactArgs(1),
		ValidArgsFunction: a.completeArgs(func(ctx context.Context, _ []string) (names []string, err error) {
			places, err := a.diskLocations(ctx, nodeName)
			for _, p := range places {
				names = append(names, cmp.Or(p.disk.Serial, p.disk.ID), p.disk.Bay)
			}
			return names, err
		}),
		RunE: a.connected(func(ctx context.Context, args []string) error {
			if duration < time.Second {
				return errors.New("--duration is at least 1s")
			}
			spec, err := a.locateSpec(ctx, args[0], nodeName)
			if err != nil {
				return err
			}
			spec.Action, spec.Duration = "Locate", &metav1.Duration{Duration: duration.Round(time.Second)}
			return a.runTask(ctx, spec, options)
		}),
	}
	cmd.Flags().StringVar(&nodeName, "node", "", "look only on this node")
	cmd.Flags().DurationVar(&duration, "duration", 10*time.Minute, "how long the LED stays on")
	completeFlag(cmd, "node", a.complete(a.nodeNames))
	options.bindNoWait(cmd)
	return cmd
}

// diskLocation is where a disk is or was, and how a task names it.
type diskLocation struct {
	nodeName string
	disk     v1alpha1.Disk
	task     v1alpha1.ZTaskSpec
}

func (p diskLocation) sameAs(other diskLocation) bool {
	return p.nodeName == other.nodeName && (p.disk.ID == other.disk.ID || p.disk.Bay != "" && p.disk.Bay == other.disk.Bay)
}

// diskLocations lists where disks are or were: failed members first, since only their pool is sure to remember them.
func (a *app) diskLocations(ctx context.Context, nodeName string) ([]diskLocation, error) {
	nodes, err := a.nodes(ctx, nodeName)
	if err != nil {
		return nil, err
	}
	pools, err := a.pools(ctx, "")
	if err != nil {
		return nil, err
	}
	var failed, present, working []diskLocation
	for _, node := range nodes {
		for _, d := range node.Status.Disks {
			present = append(present, diskLocation{node.Name, d, v1alpha1.ZTaskSpec{NodeName: node.Name, Disk: uniqueDiskName(&node, d)}})
		}
	}
	for _, pool := range pools {
		if nodeName != "" && pool.Spec.NodeName != nodeName {
			continue
		}
		for _, m := range membersOf(&pool) {
			p := diskLocation{pool.Spec.NodeName, v1alpha1.Disk{ID: m.ID, Serial: m.Serial, Bay: m.Bay}, v1alpha1.ZTaskSpec{Pool: pool.Name, Disk: m.uniqueName(&pool)}}
			if isWorking(m.State) {
				working = append(working, p)
			} else {
				failed = append(failed, p)
			}
		}
	}
	return slices.Concat(failed, present, working), nil
}

func (a *app) locateSpec(ctx context.Context, name, nodeName string) (v1alpha1.ZTaskSpec, error) {
	places, err := a.diskLocations(ctx, nodeName)
	if err != nil {
		return v1alpha1.ZTaskSpec{}, err
	}
	var found []diskLocation
	var choices []string
	for _, p := range places {
		if diskHasName(p.disk, name) && !slices.ContainsFunc(found, p.sameAs) {
			found, choices = append(found, p), append(choices, p.disk.ID+" on "+p.nodeName)
		}
	}
	switch len(found) {
	case 0:
		return v1alpha1.ZTaskSpec{}, fmt.Errorf("no disk has the serial, bay or id %s: `kubectl zfs disks` shows which there are", name)
	case 1:
		return found[0].task, nil
	}
	return v1alpha1.ZTaskSpec{}, fmt.Errorf("%s stands for %s: give --node, or the id", name, abbreviate(choices))
}
