package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Condition types.
const (
	// Ready means that the thing exists and is usable.
	Ready = "Ready"
	// Stalled means that a person must act. It is absent otherwise.
	Stalled = "Stalled"
	// Healthy means that no hardware or software fault is known. Only ZNode, ZPool and ZPoolSet have it.
	Healthy = "Healthy"
)

// Reason is the machine-readable cause in a condition.
type Reason string

// Reasons shared by several kinds.
const (
	ReasonAvailable       Reason = "Available"
	ReasonHealthy         Reason = "Healthy"
	ReasonPaused          Reason = "Paused"
	ReasonFailed          Reason = "Failed"
	ReasonConflict        Reason = "Conflict"
	ReasonNotOwned        Reason = "NotOwned"
	ReasonInvalidProperty Reason = "InvalidProperty"
	ReasonBadMountpoint   Reason = "BadMountpoint"
	ReasonNodeNotFound    Reason = "NodeNotFound"
	ReasonNodeNotLabelled Reason = "NodeNotLabelled"
	ReasonAgentDown       Reason = "AgentDown"
	ReasonZFSUnavailable  Reason = "ZFSUnavailable"
	ReasonPoolNotFound    Reason = "PoolNotFound"
	ReasonPoolNotReady    Reason = "PoolNotReady"
	ReasonPoolSuspended   Reason = "PoolSuspended"
	ReasonCannotServe     Reason = "CannotServe"
	ReasonHostDiskFull    Reason = "HostDiskFull"
	ReasonRecordRebuilt   Reason = "RecordRebuilt"
	ReasonPlanWaiting     Reason = "PlanWaiting"
	ReasonPlanRunning     Reason = "PlanRunning"
)

// Reasons of a ZNode.
const (
	ReasonVersionMismatch  Reason = "VersionMismatch"
	ReasonModuleMissing    Reason = "ModuleMissingAfterReboot"
	ReasonInvalidParameter Reason = "InvalidParameter"
	ReasonInvalidBay       Reason = "InvalidBay"
	ReasonBadAddress       Reason = "BadAddress"
)

// Reasons of a ZPool.
const (
	ReasonInvalidLayout    Reason = "InvalidLayout"
	ReasonDisksUnavailable Reason = "DisksUnavailable"
	ReasonLayoutChanged    Reason = "LayoutChangeUnsupported"
	ReasonPoolMissing      Reason = "PoolMissing"
	ReasonCannotImport     Reason = "CannotImport"
	ReasonExported         Reason = "Exported"
	ReasonDegraded         Reason = "Degraded"
	ReasonDiskErrors       Reason = "DiskErrors"
	ReasonDataErrors       Reason = "DataErrors"
)

// Reasons of a Dataset, DatasetSnapshot or ZVolExport.
const (
	ReasonInvalidName      Reason = "InvalidName"
	ReasonInvalidClient    Reason = "InvalidClient"
	ReasonDatasetMissing   Reason = "DatasetMissing"
	ReasonDatasetNotFound  Reason = "DatasetNotFound"
	ReasonDatasetNotReady  Reason = "DatasetNotReady"
	ReasonParentNotReady   Reason = "ParentNotReady"
	ReasonSourceNotReady   Reason = "SourceNotReady"
	ReasonSnapshotMissing  Reason = "SnapshotMissing"
	ReasonWrongType        Reason = "WrongType"
	ReasonCannotShrink     Reason = "CannotShrink"
	ReasonOutOfSpace       Reason = "OutOfSpace"
	ReasonKeyNotLoaded     Reason = "KeyNotLoaded"
	ReasonDeviceNotReady   Reason = "DeviceNotReady"
	ReasonBusy             Reason = "Busy"
	ReasonHasChildren      Reason = "HasChildren"
	ReasonBadSecret        Reason = "BadSecret"
	ReasonIdentityMismatch Reason = "IdentityMismatch"
)

// CommonStatus is the part of a status that every kind has.
type CommonStatus struct {
	// The generation of the spec that this status describes; -1 until the operator has seen the object.
	// +kubebuilder:default=-1
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// The reason of the condition that most needs attention, or Available.
	// +optional
	Summary Reason `json:"summary,omitempty"`

	// Ready: it exists and is usable. Stalled: a person must act, and the message says how.
	// Healthy (ZNode, ZPool and ZPoolSet): no fault is known. They turn Unknown while the node's agent is down.
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=8
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Object is any kind of this API.
// +kubebuilder:object:generate=false
type Object interface {
	metav1.Object
	runtime.Object
	Common() *CommonStatus
}

// Common implements Object.
func (n *ZNode) Common() *CommonStatus { return &n.Status.CommonStatus }

// Common implements Object.
func (p *ZPool) Common() *CommonStatus { return &p.Status.CommonStatus }

// Common implements Object.
func (d *Dataset) Common() *CommonStatus { return &d.Status.CommonStatus }

// Common implements Object.
func (e *ZVolExport) Common() *CommonStatus { return &e.Status.CommonStatus }

// Common implements Object.
func (s *DatasetSnapshot) Common() *CommonStatus { return &s.Status.CommonStatus }

// ProblemReason returns the reason of the condition that most needs attention, or "" if none does:
// that of Stalled, or else that of the first of Ready and Healthy that is not True.
func (s *CommonStatus) ProblemReason() Reason {
	for _, condition := range []string{Stalled, Ready, Healthy} {
		if c := meta.FindStatusCondition(s.Conditions, condition); c != nil && (condition == Stalled || c.Status != metav1.ConditionTrue) {
			return Reason(c.Reason)
		}
	}
	return ""
}
