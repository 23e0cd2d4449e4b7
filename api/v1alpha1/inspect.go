package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Subject is what an Inspect reads, in any letter case.
type Subject string

// The subjects.
const (
	InspectDatasets     Subject = "Datasets"
	InspectVolumes      Subject = "Volumes"
	InspectTrash        Subject = "Trash"
	InspectSnapshots    Subject = "Snapshots"
	InspectTemperatures Subject = "Temperatures"
	InspectPlan         Subject = "Plan"
	InspectChanges      Subject = "Changes"
	InspectBackups      Subject = "Backups"
	InspectSpace        Subject = "Space"
	InspectActivity     Subject = "Activity"
)

// Query says what an Inspect reads.
type Query struct {
	// Datasets: all of a pool's, ours or not. Volumes: only those that were made for claims, in the trash too.
	// Trash: only those in the trash. Snapshots: those of one dataset. Temperatures: of the node's disks. Plan: what an edit of vdevs would do.
	// Backups: each Dataset's newest in a bucket, with its datasets; or all of one Dataset's.
	// Changes: the files of one dataset that differ from a snapshot.
	// Space: where that of a pool or one dataset has gone. Activity: a pool's I/O over two seconds.
	// The default is Datasets for a pool, and otherwise Temperatures.
	// +kubebuilder:validation:MaxLength=16
	// +kubebuilder:validation:XValidation:rule="self.lowerAscii() in ['datasets', 'volumes', 'trash', 'snapshots', 'temperatures', 'plan', 'backups', 'changes', 'space', 'activity']",message="subject is one of Datasets, Volumes, Trash, Snapshots, Temperatures, Plan, Backups, Changes, Space and Activity"
	// +optional
	Subject Subject `json:"subject,omitempty"`
	// For Snapshots, Changes and optionally Space, the dataset's full name in ZFS. With nodeName, for Datasets, the name or GUID of a pool
	// that need have no ZPool; one that is not imported is imported read-only for the moment.
	// With nodeName, for Plan, the name of the ZPool that would be created.
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9][-A-Za-z0-9_.: /]*$`
	// +optional
	Name string `json:"name,omitempty"`
	// For Snapshots, in the place of name: all that this SnapshotPolicy has taken of the pool's Datasets.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Policy string `json:"policy,omitempty"`
	// For Changes, the snapshot to compare with, and perhaps a later one in the place of the present.
	// +kubebuilder:validation:MaxItems=2
	// +kubebuilder:validation:items:MaxLength=253
	// +kubebuilder:validation:items:Pattern=`^[-A-Za-z0-9_.: ]+$`
	// +optional
	Snapshots []string `json:"snapshots,omitempty"`
	// For Space, a snapshot or a range of them, as FIRST%LAST. An end that is left out is the oldest or the newest.
	// +kubebuilder:validation:MaxLength=507
	// +kubebuilder:validation:Pattern=`^[-A-Za-z0-9_.: ]*%?[-A-Za-z0-9_.: ]*$`
	// +optional
	Range string `json:"range,omitempty"`
	// For Changes, only those in this directory of the dataset.
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	Directory string `json:"directory,omitempty"`
	// For Volumes, only those of this claim, as NAMESPACE/NAME.
	// +kubebuilder:validation:MaxLength=317
	// +optional
	Claim string `json:"claim,omitempty"`
	// For Plan, the groups that the ZPool would have.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Vdevs []VdevGroup `json:"vdevs,omitempty"`
	// For Backups, where they are. With dataset, all of that one's are listed.
	// +optional
	Backups *BackupSource `json:"backups,omitempty"`
	// Where to go on: status.findings.next of the page before.
	// +kubebuilder:validation:MaxLength=255
	// +optional
	After string `json:"after,omitempty"`
}

// Findings are one page of what an Inspect has read.
type Findings struct {
	// If set, there is more: give it as spec.inspect.after to a new task.
	// +optional
	Next string `json:"next,omitempty"`
	// The pool, on the first page of Datasets.
	// +optional
	Pool *FoundPool `json:"pool,omitempty"`
	// The datasets or volumes, parents first.
	// +kubebuilder:validation:MaxItems=1000
	// +optional
	Datasets []FoundDataset `json:"datasets,omitempty"`
	// The snapshots, oldest first.
	// +kubebuilder:validation:MaxItems=1000
	// +optional
	Snapshots []FoundSnapshot `json:"snapshots,omitempty"`
	// The first of the files that have changed.
	// +kubebuilder:validation:MaxItems=1000
	// +optional
	Changes []FoundChange `json:"changes,omitempty"`
	// How many further ones have.
	// +optional
	MoreChanges int64 `json:"moreChanges,omitempty"`
	// The backups, oldest first.
	// +kubebuilder:validation:MaxItems=1000
	// +optional
	Backups []FoundBackup `json:"backups,omitempty"`
	// Where the space has gone.
	// +optional
	Space *FoundSpace `json:"space,omitempty"`
	// What the pool was doing.
	// +optional
	Activity *FoundActivity `json:"activity,omitempty"`
	// The disks that have told their temperature or are asleep.
	// +kubebuilder:validation:MaxItems=1024
	// +optional
	Temperatures []Temperature `json:"temperatures,omitempty"`
	// The steps of the edit. Those that need no approval are shown as approved. It has no id: it cannot be run.
	// +optional
	Plan *Plan `json:"plan,omitempty"`
}

// FoundPool is a pool as an Inspect saw it.
type FoundPool struct {
	// The name in ZFS.
	Name string `json:"name"`
	// The pool's GUID.
	GUID string `json:"guid"`
	// Those of its properties that differ from their defaults, and that a ZPool may name.
	// +optional
	Properties Properties `json:"properties,omitempty"`
	// The vdevs. A member's id is that of its partition where a disk holds several members.
	// +kubebuilder:validation:MaxItems=1024
	// +optional
	Vdevs []VdevStatus `json:"vdevs,omitempty"`
}

// FoundDataset is a filesystem or zvol as an Inspect saw it.
type FoundDataset struct {
	// The path within the pool. It is empty for the root dataset.
	// +optional
	Path string `json:"path,omitempty"`
	// The dataset's GUID.
	GUID string `json:"guid"`
	// The object that it is marked for, such as Dataset/media. That object may be gone.
	// +optional
	Owner string `json:"owner,omitempty"`
	// The space that it takes, in bytes.
	UsedBytes int64 `json:"usedBytes"`
	// The space left for it, in bytes.
	AvailableBytes int64 `json:"availableBytes"`
	// Where a filesystem is mounted, or none or legacy.
	// +optional
	Mountpoint string `json:"mountpoint,omitempty"`
	// Set for a zvol.
	// +optional
	Volume *FoundVolume `json:"volume,omitempty"`
	// The properties that are set on it, and that a Dataset may name.
	// +optional
	Properties Properties `json:"properties,omitempty"`
	// Its own sharenfs property, unless that is off.
	// +optional
	ShareNFS string `json:"shareNFS,omitempty"`
	// The format of its key, if it is an encryption root.
	// +optional
	KeyFormat string `json:"keyFormat,omitempty"`
	// The Secret whose key last fitted it or, for a copy, its source.
	// +optional
	KeySecret string `json:"keySecret,omitempty"`
	// The claim that it was made for.
	// +optional
	Claim *FoundClaim `json:"claim,omitempty"`
	// For a copy, what it has on record of its source's Dataset, ZVolExport and claim, as JSON.
	// +optional
	SourceObjects string `json:"sourceObjects,omitempty"`
	// Set if it is in the trash.
	// +optional
	Trash *FoundTrash `json:"trash,omitempty"`
}

// FoundVolume describes a zvol.
type FoundVolume struct {
	// The size in bytes.
	Bytes int64 `json:"bytes"`
	// The block size in bytes.
	BlockBytes int64 `json:"blockBytes"`
	// It reserves no space.
	// +optional
	Sparse bool `json:"sparse,omitempty"`
}

// FoundClaim is what a volume has on record of its claim.
type FoundClaim struct {
	// The claim's namespace.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// The claim's name.
	// +optional
	Name string `json:"name,omitempty"`
	// The PersistentVolume that it was made for.
	VolumeName string `json:"volumeName"`
	// local, nfs, iscsi or nvme-tcp.
	Protocol Protocol `json:"protocol"`
	// The volume's size in bytes.
	Bytes int64 `json:"bytes"`

	ClaimUse `json:",inline"`
}

// FoundTrash describes a deleted dataset.
type FoundTrash struct {
	// The path that it had.
	From string `json:"from"`
	// When it may be destroyed.
	Expires metav1.Time `json:"expires"`
	// The ZPool that its Dataset has moved or failed over to.
	// +optional
	MovedTo string `json:"movedTo,omitempty"`
	// When a restore took it from its Dataset, which lives on.
	// +optional
	Replaced *metav1.Time `json:"replaced,omitempty"`
}

// FoundChange is a file that differs from a snapshot.
type FoundChange struct {
	// added, removed, modified or renamed.
	Change string `json:"change"`
	// Its path in the dataset. That of a directory ends in a slash.
	Path string `json:"path"`
	// The path that it has been renamed to.
	// +optional
	To string `json:"to,omitempty"`
}

// FoundSnapshot is a snapshot as an Inspect saw it.
type FoundSnapshot struct {
	// Among a policy's, the Dataset that it is of. Those have only their name and time besides.
	// +optional
	Dataset string `json:"dataset,omitempty"`
	// The part of its name after the @.
	Name string `json:"name"`
	// When it was taken.
	Created metav1.Time `json:"created"`
	// The transaction that took it. Snapshots with the same are of one moment.
	// +optional
	Transaction string `json:"transaction,omitempty"`
	// The space that only it holds, in bytes.
	UsedBytes int64 `json:"usedBytes"`
	// The data in it, in bytes.
	ReferencedBytes int64 `json:"referencedBytes"`
	// The object that took it, such as SnapshotPolicy/nightly.
	// +optional
	Owner string `json:"owner,omitempty"`
	// It has a hold.
	// +optional
	Held bool `json:"held,omitempty"`
}

// Temperature is a disk's last reading.
type Temperature struct {
	// The disk's id in the ZNode's status.
	Disk string `json:"disk"`
	// In degrees Celsius.
	// +optional
	Celsius *int64 `json:"celsius,omitempty"`
	// The disk was asleep, and was left so.
	// +optional
	Asleep bool `json:"asleep,omitempty"`
}
