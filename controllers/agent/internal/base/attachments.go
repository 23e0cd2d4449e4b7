package base

import (
	"context"
	"errors"
	"slices"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/csi/attach"
)

// Attachment is a VolumeAttachment that the manager has granted.
type Attachment struct {
	attach.Grant
	object *storagev1.VolumeAttachment
}

// ID tells this attachment from every other, earlier ones of the same node too.
func (t Attachment) ID() string { return string(t.object.UID) }

// NodeName is the node that wants the volume.
func (t Attachment) NodeName() string { return t.object.Spec.NodeName }

// Detaching reports whether the node is to be cut off.
func (t Attachment) Detaching() bool { return t.object.DeletionTimestamp != nil }

// InUse reports whether the node may still write, so that a move must wait.
func (t Attachment) InUse() bool { return !t.Detaching() && !attach.IsReleased(t.object) }

// Access is what the node was last told, which is empty if it was never admitted.
func (t Attachment) Access() attach.Access {
	access, _ := attach.ParseAccess(t.object.Status.AttachmentMetadata)
	return access
}

// byDataset indexes VolumeAttachments by their DatasetLabel. The cache would match a label against each of them.
const byDataset = "dataset"

// IndexAttachments must come before Attachments.
func IndexAttachments(ctx context.Context, indexer client.FieldIndexer) error {
	return indexer.IndexField(ctx, &storagev1.VolumeAttachment{}, byDataset, func(o client.Object) []string { return []string{o.GetLabels()[attach.DatasetLabel]} })
}

// Attachments returns a Dataset's attachments over these protocols, or over all if none is given, in a stable order.
// A pass must serve and answer from one and the same list.
func (a *Agent) Attachments(ctx context.Context, dataset string, via ...v1alpha1.Protocol) ([]Attachment, error) {
	return a.listAttachments(ctx, a.Client, client.MatchingFields{byDataset: v1alpha1.NodeLabelValue(dataset)}, dataset, via)
}

// LiveAttachments is Attachments as the API server has them now, for a pass that is about to admit or drop a node.
// A node that is staying is listed even if its attachment has left this agent's watch.
func (a *Agent) LiveAttachments(ctx context.Context, dataset string, via ...v1alpha1.Protocol) ([]Attachment, error) {
	attachments, err := a.listAttachments(ctx, a.Live, client.MatchingLabels{attach.DatasetLabel: v1alpha1.NodeLabelValue(dataset)}, dataset, via)
	return slices.DeleteFunc(attachments, func(t Attachment) bool {
		// Only the agent that it is routed to may report it cut off.
		return t.Detaching() && t.object.Labels[v1alpha1.NodeLabel] != v1alpha1.NodeLabelValue(a.NodeName)
	}), err
}

// listAttachments leaves out those from before the Dataset's last move. The manager grants them again, or ends them.
func (a *Agent) listAttachments(ctx context.Context, reader client.Reader, match client.ListOption, dataset string, via []v1alpha1.Protocol) ([]Attachment, error) {
	var list storagev1.VolumeAttachmentList
	if err := reader.List(ctx, &list, match); err != nil {
		return nil, err
	}
	obj, err := Lookup[v1alpha1.Dataset](ctx, a.Client, dataset)
	if err != nil {
		return nil, err
	}
	var attachments []Attachment
	for i := range list.Items {
		va := &list.Items[i]
		if grant, ok := attach.GrantOf(va); ok && HasFinalizer(va) && (obj == nil || obj.Status.Moves == grant.Moves) && (len(via) == 0 || slices.Contains(via, grant.Via)) {
			attachments = append(attachments, Attachment{Grant: grant, object: va})
		}
	}
	slices.SortFunc(attachments, func(a, b Attachment) int {
		if Precedes(a.object, b.object) {
			return -1
		}
		return 1
	})
	return attachments, nil
}

// CompleteAttachment reports what the server now has in force and has saved: a leaving node is cut off, and any other is admitted.
// It fills in what the Access takes from the attachment.
func (a *Agent) CompleteAttachment(ctx context.Context, t Attachment, access attach.Access) error {
	if t.Detaching() {
		return a.RemoveFinalizer(ctx, t.object)
	}
	access.ID, access.Via, access.ReadOnly, access.Moves = t.ID(), t.Via, t.ReadOnly, t.Moves
	return a.writeAttachment(ctx, t, storagev1.VolumeAttachmentStatus{Attached: true, AttachmentMetadata: access.Metadata()})
}

// SetAttachmentError tells the attachments that still wait why they do, which Kubernetes passes on to the pod's Events.
func (a *Agent) SetAttachmentError(ctx context.Context, attachments []Attachment, cause error) error {
	var errs []error
	for _, t := range attachments {
		status := *t.object.Status.DeepCopy()
		slot := &status.AttachError
		if t.Detaching() {
			slot = &status.DetachError
		} else if status.Attached {
			continue
		}
		if message := outcome.Brief(cause.Error()); *slot == nil || (*slot).Message != message {
			*slot = &storagev1.VolumeError{Time: metav1.Now(), Message: message}
		}
		errs = append(errs, a.writeAttachment(ctx, t, status))
	}
	return errors.Join(errs...)
}

func (a *Agent) writeAttachment(ctx context.Context, t Attachment, status storagev1.VolumeAttachmentStatus) error {
	if equality.Semantic.DeepEqual(t.object.Status, status) {
		return nil
	}
	t.object.Status = status
	return client.IgnoreNotFound(a.Client.Status().Update(ctx, t.object))
}
