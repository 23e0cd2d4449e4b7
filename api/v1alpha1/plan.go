package v1alpha1

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ApproveAnnotation holds the ids of the plans that may run, separated by commas.
const ApproveAnnotation = "zfs-operator.io/approve"

// Plan is work that cannot be undone or that lowers redundancy, and so waits for approval.
type Plan struct {
	// What to put into the annotation zfs-operator.io/approve. It changes with the steps and their disks,
	// and is never valid twice. It is empty once all steps are approved.
	// +kubebuilder:validation:MaxLength=16
	// +optional
	ID string `json:"id,omitempty"`
	// What is left to do, in order.
	// +kubebuilder:validation:MaxItems=1024
	Steps []PlanStep `json:"steps"`
	// The pool's usable space before and after the steps, as an estimate.
	// +optional
	Capacity PlanCapacity `json:"capacity,omitzero"`
	// The random part of the id.
	// +kubebuilder:validation:MaxLength=32
	// +optional
	Nonce string `json:"nonce,omitempty"`
}

// PlanStep is one step of a plan.
type PlanStep struct {
	// The step in words.
	Description string `json:"description"`
	// The commands that it runs on the node.
	// +kubebuilder:validation:MaxItems=16
	// +optional
	Commands []string `json:"commands,omitempty"`
	// The step is approved, and runs when its turn comes, after a restart too.
	// +optional
	Approved bool `json:"approved,omitempty"`
	// What an approved step is waiting for.
	// +optional
	WaitingFor string `json:"waitingFor,omitempty"`
	// Identifies the step with the disks that it touches and what is on them.
	// +kubebuilder:validation:MaxLength=64
	Digest string `json:"digest"`
}

// PlanCapacity is used plus available space.
type PlanCapacity struct {
	// The space now.
	Before Usage `json:"before"`
	// The space once all steps are done.
	After Usage `json:"after"`
}

// Approves reports whether the object's ApproveAnnotation lists the id.
func Approves(o metav1.Object, id string) bool {
	return id != "" && slices.ContainsFunc(strings.Split(o.GetAnnotations()[ApproveAnnotation], ","), func(listed string) bool {
		return strings.EqualFold(strings.TrimSpace(listed), id)
	})
}
