package outcome

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

// NodeStatus is one agent's part of a status that several write. The manager derives the rest.
type NodeStatus struct {
	Pools  []v1alpha1.PolicyPoolStatus `json:"pools,omitempty"`
	Copies []v1alpha1.CopyStatus       `json:"copies,omitempty"`
}

// ApplyNodeStatus replaces one node's entries in the status of a SnapshotPolicy or Replication, and leaves those of other nodes.
func ApplyNodeStatus(ctx context.Context, c client.Client, nodeName string, obj v1alpha1.Object, status NodeStatus) error {
	kind, err := c.GroupVersionKindFor(obj)
	if err != nil {
		return err
	}
	patch, err := json.Marshal(struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        metav1.ObjectMeta `json:"metadata"`
		Status          NodeStatus        `json:"status"`
	}{metav1.TypeMeta{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind}, metav1.ObjectMeta{Name: obj.GetName()}, status})
	if err != nil {
		return err
	}
	return client.IgnoreNotFound(c.Status().Patch(ctx, obj.DeepCopyObject().(client.Object), client.RawPatch(types.ApplyPatchType, patch),
		client.FieldOwner("zfs-operator-agent-"+v1alpha1.NodeLabelValue(nodeName)), client.ForceOwnership))
}
