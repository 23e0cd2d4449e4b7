package base

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
)

// Share is one agent's part of a status that several write. The manager derives the rest.
type Share struct {
	Pools  []v1alpha1.PolicyPoolStatus `json:"pools,omitempty"`
	Copies []v1alpha1.CopyStatus       `json:"copies,omitempty"`
}

// Report replaces this node's entries in the status of a SnapshotPolicy or Replication, and leaves those of other nodes.
func (a *Agent) Report(ctx context.Context, obj v1alpha1.Object, share Share) error {
	kind, err := a.Client.GroupVersionKindFor(obj)
	if err != nil {
		return err
	}
	patch, err := json.Marshal(struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        metav1.ObjectMeta `json:"metadata"`
		Status          Share             `json:"status"`
	}{metav1.TypeMeta{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind}, metav1.ObjectMeta{Name: obj.GetName()}, share})
	if err != nil {
		return err
	}
	return client.IgnoreNotFound(a.Client.Status().Patch(ctx, obj.DeepCopyObject().(client.Object), client.RawPatch(types.ApplyPatchType, patch),
		client.FieldOwner("zfs-operator-agent-"+v1alpha1.NodeLabelValue(a.NodeName)), client.ForceOwnership))
}

// TroubleOf puts an error into the form that a Share holds. It is nil for nil.
func TroubleOf(err error) *v1alpha1.Trouble {
	if err == nil {
		return nil
	}
	if problem := Classify(err); problem != nil {
		return &v1alpha1.Trouble{Reason: problem.Reason, Message: outcome.Brief(problem.Message), Stalled: problem.Stalled}
	}
	return &v1alpha1.Trouble{Reason: v1alpha1.ReasonFailed, Message: outcome.Brief(err.Error())}
}
