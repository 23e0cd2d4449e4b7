package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ReasonInvalidSchedule is a ZPool's scrub or trim schedule that cannot be kept.
const ReasonInvalidSchedule Reason = "InvalidSchedule"

// Schedule says when a pool is scrubbed or trimmed.
type Schedule struct {
	// Five cron fields such as "0 2 1 * *", a word such as "@weekly", or off. Times are in UTC, unless a zone
	// comes first, as in "TZ=Europe/Berlin 0 2 1 * *". Runs that were missed while the node was off are made up by one.
	Schedule PropertyValue `json:"schedule"`
}

// ScheduleStatus says when a schedule runs next.
type ScheduleStatus struct {
	// When the next run is due.
	// +optional
	Next *metav1.Time `json:"next,omitempty"`
	// What keeps a run that is due from starting.
	// +optional
	WaitingFor string `json:"waitingFor,omitempty"`
}

// Progress is how far some long work has come. The figures are rounded, and refreshed now and then.
type Progress struct {
	// The share that is done.
	// +optional
	Percent *int32 `json:"percent,omitempty"`
	// An estimate such as 3h20m. It is absent until there is something to go by.
	// +kubebuilder:validation:MaxLength=16
	// +optional
	TimeLeft string `json:"timeLeft,omitempty"`
}

// ScanStatus describes work that goes through a pool's data.
type ScanStatus struct {
	// Scrub, ErrorScrub, Resilver, Rebuild (a sequential resilver), Expansion (of a raidz) or Removal (of a vdev).
	// +optional
	Kind string `json:"kind,omitempty"`
	// Running, Paused, Finished or Canceled.
	// +optional
	State string `json:"state,omitempty"`

	Progress `json:",inline"`

	// When it began.
	// +optional
	StartTime *metav1.Time `json:"startTime,omitempty"`
	// When it was finished or canceled.
	// +optional
	EndTime *metav1.Time `json:"endTime,omitempty"`
	// What is running, or how the last one ended, in the words of ZFS.
	// +optional
	Message string `json:"message,omitempty"`
}

// DamageStatus lists the data that ZFS could not repair.
type DamageStatus struct {
	// How many files and other objects are damaged.
	Count int32 `json:"count"`
	// The first 100, by path.
	// +kubebuilder:validation:MaxItems=100
	// +optional
	Files []DamagedFile `json:"files,omitempty"`
}

// DamagedFile is a file, a zvol or metadata with a permanent error.
type DamagedFile struct {
	// The path on the node. What is not mounted reads DATASET:/PATH, and a zvol or a deleted file has a number for a path.
	// +kubebuilder:validation:MaxLength=1024
	Path string `json:"path"`
	// The filesystem, zvol or snapshot that has it.
	// +optional
	ZFSName string `json:"zfsName,omitempty"`
	// The Dataset that it belongs to.
	// +optional
	Dataset string `json:"dataset,omitempty"`
	// The PersistentVolumeClaim that it belongs to, as NAMESPACE/NAME.
	// +optional
	Claim string `json:"claim,omitempty"`
}
