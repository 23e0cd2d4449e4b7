// Package inspect asks an agent for what no status holds, through ZTasks of action Inspect.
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

// Pool reads all pages of a query about a ZPool.
func Pool(ctx context.Context, c client.WithWatch, pool string, query v1alpha1.Query) (v1alpha1.Findings, error) {
	return all(ctx, c, v1alpha1.ZTaskSpec{Pool: pool, Inspect: &query})
}

// Node reads all pages of a query about a node.
func Node(ctx context.Context, c client.WithWatch, node string, query v1alpha1.Query) (v1alpha1.Findings, error) {
	return all(ctx, c, v1alpha1.ZTaskSpec{NodeName: node, Inspect: &query})
}

func all(ctx context.Context, c client.WithWatch, spec v1alpha1.ZTaskSpec) (v1alpha1.Findings, error) {
	spec.Action = "Inspect"
	found, err := page(ctx, c, spec)
	for err == nil && found.Next != "" {
		var more v1alpha1.Findings
		spec.Inspect.After = found.Next
		more, err = page(ctx, c, spec)
		found.Next, found.Datasets, found.Snapshots = more.Next, append(found.Datasets, more.Datasets...), append(found.Snapshots, more.Snapshots...)
	}
	return found, err
}

func page(ctx context.Context, c client.WithWatch, spec v1alpha1.ZTaskSpec) (v1alpha1.Findings, error) {
	task := &v1alpha1.ZTask{ObjectMeta: metav1.ObjectMeta{GenerateName: "inspect-"}, Spec: *spec.DeepCopy()}
	if err := c.Create(ctx, task); err != nil {
		return v1alpha1.Findings{}, err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTime)
		defer cancel()
		_ = c.Delete(ctx, task) // a finished task that is left behind does nothing
	}()
	changes, err := c.Watch(ctx, &v1alpha1.ZTaskList{}, client.MatchingFields{"metadata.name": task.Name},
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
