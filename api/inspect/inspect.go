// Package inspect is the client of the ZTask action Inspect, which asks an agent for what no status holds.
package inspect

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

// cleanUpTime bounds the deletion of a task, which outlasts the caller's context.
const cleanUpTime = 10 * time.Second

// Client makes one ZTask for each page of an answer, waits for it and deletes it.
// A list that fails part of the way is returned with the error.
type Client struct {
	// API reads past any cache.
	API client.WithWatch
	// Timeout bounds each call, with all its pages.
	Timeout time.Duration
}

// Datasets lists all datasets of a ZPool, ours or not, parents first.
func (c Client) Datasets(ctx context.Context, pool string) ([]v1alpha1.FoundDataset, error) {
	found, err := c.read(ctx, v1alpha1.ZTaskSpec{Pool: pool}, v1alpha1.Query{Subject: v1alpha1.InspectDatasets})
	return found.Datasets, err
}

// Trash lists those of Datasets that are in the trash.
func (c Client) Trash(ctx context.Context, pool string) ([]v1alpha1.FoundDataset, error) {
	found, err := c.read(ctx, v1alpha1.ZTaskSpec{Pool: pool}, v1alpha1.Query{Subject: v1alpha1.InspectTrash})
	return found.Datasets, err
}

// Volumes lists the datasets of a ZPool that were made for claims, in the trash too.
func (c Client) Volumes(ctx context.Context, pool string) ([]v1alpha1.FoundDataset, error) {
	return c.VolumesOfClaim(ctx, pool, "")
}

// VolumesOfClaim lists those of Volumes that were made for the claim NAMESPACE/NAME.
func (c Client) VolumesOfClaim(ctx context.Context, pool, claim string) ([]v1alpha1.FoundDataset, error) {
	found, err := c.read(ctx, v1alpha1.ZTaskSpec{Pool: pool}, v1alpha1.Query{Subject: v1alpha1.InspectVolumes, Claim: claim})
	return found.Datasets, err
}

// Snapshots lists the snapshots of the dataset with this full name in ZFS, oldest first.
func (c Client) Snapshots(ctx context.Context, pool, zfsName string) ([]v1alpha1.FoundSnapshot, error) {
	found, err := c.read(ctx, v1alpha1.ZTaskSpec{Pool: pool}, v1alpha1.Query{Subject: v1alpha1.InspectSnapshots, Name: zfsName})
	return found.Snapshots, err
}

// PolicySnapshots lists those that a SnapshotPolicy has taken of the Datasets in a ZPool.
func (c Client) PolicySnapshots(ctx context.Context, pool, policy string) ([]v1alpha1.FoundSnapshot, error) {
	found, err := c.read(ctx, v1alpha1.ZTaskSpec{Pool: pool}, v1alpha1.Query{Subject: v1alpha1.InspectSnapshots, Policy: policy})
	return found.Snapshots, err
}

// Changes lists the first of the files in a directory that differ from a snapshot, or between two, and counts the rest.
func (c Client) Changes(ctx context.Context, pool, zfsName, directory string, snapshots ...string) ([]v1alpha1.FoundChange, int64, error) {
	found, err := c.read(ctx, v1alpha1.ZTaskSpec{Pool: pool}, v1alpha1.Query{Subject: v1alpha1.InspectChanges, Name: zfsName, Snapshots: snapshots, Directory: directory})
	return found.Changes, found.MoreChanges, err
}

// Space says where that of a ZPool has gone, or of the dataset with this full name, and what a range of its snapshots holds.
func (c Client) Space(ctx context.Context, pool, zfsName, snapshots string) (*v1alpha1.FoundSpace, error) {
	found, err := c.read(ctx, v1alpha1.ZTaskSpec{Pool: pool}, v1alpha1.Query{Subject: v1alpha1.InspectSpace, Name: zfsName, Range: snapshots})
	return found.Space, err
}

// Activity watches a ZPool's I/O for a moment.
func (c Client) Activity(ctx context.Context, pool string) (*v1alpha1.FoundActivity, error) {
	found, err := c.read(ctx, v1alpha1.ZTaskSpec{Pool: pool}, v1alpha1.Query{Subject: v1alpha1.InspectActivity})
	return found.Activity, err
}

// Backups has a node list those in a bucket. Unless the source names a Dataset, it returns the newest of each, and the datasets in those.
func (c Client) Backups(ctx context.Context, node string, source v1alpha1.BackupSource) ([]v1alpha1.FoundBackup, []v1alpha1.FoundDataset, error) {
	found, err := c.read(ctx, v1alpha1.ZTaskSpec{NodeName: node}, v1alpha1.Query{Subject: v1alpha1.InspectBackups, Backups: &source})
	return found.Backups, found.Datasets, err
}

// PoolOnNode describes a pool that need have no ZPool, and lists its datasets. An agent that is too old describes none.
func (c Client) PoolOnNode(ctx context.Context, node, nameOrGUID string) (*v1alpha1.FoundPool, []v1alpha1.FoundDataset, error) {
	found, err := c.read(ctx, v1alpha1.ZTaskSpec{NodeName: node}, v1alpha1.Query{Subject: v1alpha1.InspectDatasets, Name: nameOrGUID})
	return found.Pool, found.Datasets, err
}

// Temperatures returns the last readings of a node's disks.
func (c Client) Temperatures(ctx context.Context, node string) ([]v1alpha1.Temperature, error) {
	found, err := c.read(ctx, v1alpha1.ZTaskSpec{NodeName: node}, v1alpha1.Query{Subject: v1alpha1.InspectTemperatures})
	return found.Temperatures, err
}

// PlanEdit returns the steps that would give an existing ZPool these vdevs.
func (c Client) PlanEdit(ctx context.Context, pool string, vdevs []v1alpha1.VdevGroup) (*v1alpha1.Plan, error) {
	found, err := c.read(ctx, v1alpha1.ZTaskSpec{Pool: pool}, v1alpha1.Query{Subject: v1alpha1.InspectPlan, Vdevs: vdevs})
	return found.Plan, err
}

// PlanCreation returns the steps that would create a ZPool with these vdevs on a node.
func (c Client) PlanCreation(ctx context.Context, node, pool string, vdevs []v1alpha1.VdevGroup) (*v1alpha1.Plan, error) {
	found, err := c.read(ctx, v1alpha1.ZTaskSpec{NodeName: node}, v1alpha1.Query{Subject: v1alpha1.InspectPlan, Name: pool, Vdevs: vdevs})
	return found.Plan, err
}

// read joins all pages of a query to the pool or node that spec names.
func (c Client) read(ctx context.Context, spec v1alpha1.ZTaskSpec, query v1alpha1.Query) (v1alpha1.Findings, error) {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	spec.Action, spec.Inspect = "Inspect", &query
	found, err := c.readPage(ctx, spec)
	for err == nil && found.Next != "" {
		var more v1alpha1.Findings
		spec.Inspect.After = found.Next
		more, err = c.readPage(ctx, spec)
		found.Next, found.Datasets, found.Snapshots = more.Next, append(found.Datasets, more.Datasets...), append(found.Snapshots, more.Snapshots...)
		found.Backups = append(found.Backups, more.Backups...)
	}
	return found, err
}

func (c Client) readPage(ctx context.Context, spec v1alpha1.ZTaskSpec) (v1alpha1.Findings, error) {
	task := &v1alpha1.ZTask{ObjectMeta: metav1.ObjectMeta{GenerateName: "inspect-"}, Spec: *spec.DeepCopy()}
	if err := c.API.Create(ctx, task); err != nil {
		return v1alpha1.Findings{}, err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTime)
		defer cancel()
		_ = c.API.Delete(ctx, task) // a finished task that is left behind does nothing
	}()
	changes, err := c.API.Watch(ctx, &v1alpha1.ZTaskList{}, client.MatchingFields{"metadata.name": task.Name},
		&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: task.ResourceVersion}})
	if err != nil {
		return v1alpha1.Findings{}, err
	}
	defer changes.Stop()
	for change := range changes.ResultChan() {
		now, ok := change.Object.(*v1alpha1.ZTask)
		if !ok || change.Type == watch.Deleted {
			break
		}
		// An Inspect has no work that it could be waiting for, so whatever else its status says is the answer.
		switch ready := meta.FindStatusCondition(now.Status.Conditions, v1alpha1.Ready); {
		case now.Status.Findings != nil:
			return *now.Status.Findings, nil
		case now.Finished():
			return v1alpha1.Findings{}, errors.New(now.Status.Result)
		case ready != nil:
			return v1alpha1.Findings{}, errors.New(ready.Message)
		}
	}
	return v1alpha1.Findings{}, errors.Join(
		fmt.Errorf("no agent has answered ZTask %s: see that the operator's pods run", task.Name), ctx.Err())
}
