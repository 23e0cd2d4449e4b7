package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ReasonDiskFailing is a ZNode or ZPool with a disk that SMART expects to fail.
const ReasonDiskFailing Reason = "DiskFailing"

// SMARTSettings say how often the disks are asked about their health. A disk that is asleep is never woken.
type SMARTSettings struct {
	// The time between two readings of a disk, such as 2h. The default is 15m, and 0s switches SMART off.
	// A reading restarts the idle timer of some disks, so keep it longer than their time to spin down.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=20
	// +kubebuilder:validation:XValidation:rule=`self.matches('^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$') && self != ''`,message="write a time in hours, minutes or seconds, such as 168h or 1h30m"
	// +optional
	Interval *metav1.Duration `json:"interval,omitempty"`
	// When each disk runs its short self-test. The default is off.
	// +optional
	ShortTest *Schedule `json:"shortTest,omitempty"`
	// When each disk runs its long self-test, which reads all of it. The default is off.
	// +optional
	LongTest *Schedule `json:"longTest,omitempty"`
}

// SMARTVerdict sums up what a disk says of itself.
// +kubebuilder:validation:Enum=Passed;Worn;Failing;Unknown
type SMARTVerdict string

// The verdicts.
const (
	SMARTPassed  SMARTVerdict = "Passed"
	SMARTWorn    SMARTVerdict = "Worn"
	SMARTFailing SMARTVerdict = "Failing"
	SMARTUnknown SMARTVerdict = "Unknown"
)

// DiskHealth is a disk's last SMART reading. Its temperature is in the metrics, and in a ZTask of action Inspect.
type DiskHealth struct {
	// Passed; Worn: watch it; Failing: replace it; Unknown: it has no SMART data, or has not been awake to give any.
	Verdict SMARTVerdict `json:"verdict"`
	// Why the verdict is not Passed.
	// +optional
	Reason string `json:"reason,omitempty"`
	// Sectors that the disk has replaced by spare ones.
	// +optional
	Reallocated *int64 `json:"reallocated,omitempty"`
	// Sectors that it cannot read.
	// +optional
	Pending *int64 `json:"pending,omitempty"`
	// How much of an SSD's rated life is used up, in percent.
	// +optional
	Wear *int64 `json:"wear,omitempty"`
	// How the last self-test ended, or that one is running.
	// +optional
	SelfTest string `json:"selfTest,omitempty"`
}
