package v1alpha1

import (
	"cmp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Dataset is a ZFS filesystem, or a zvol if spec.volume is set.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=zfs
// +kubebuilder:subresource:status
// +kubebuilder:metadata:annotations="helm.sh/resource-policy=keep";"argocd.argoproj.io/sync-options=Prune=false,Delete=false";"kustomize.toolkit.fluxcd.io/prune=disabled"
// +kubebuilder:validation:XValidation:rule="(has(self.spec.path) ? self.spec.path : self.metadata.name) == (has(oldSelf.spec.path) ? oldSelf.spec.path : self.metadata.name)",message="path is immutable: make a new Dataset and copy the data"
// +kubebuilder:validation:XValidation:rule="!has(self.spec.volume) || !has(oldSelf.spec.volume) || !isQuantity(string(self.spec.volume.size)) || !isQuantity(string(oldSelf.spec.volume.size)) || !quantity(string(self.spec.volume.size)).isLessThan(quantity(string(oldSelf.spec.volume.size))) || (has(oldSelf.status) && has(oldSelf.status.summary) && oldSelf.status.summary == 'OutOfSpace')",message="a zvol cannot shrink: that would cut off its data"
// +kubebuilder:validation:XValidation:rule="self.spec.pool == oldSelf.spec.pool || !has(oldSelf.status) || has(oldSelf.status.pool) || !has(oldSelf.status.guid)",message="the status does not say yet which pool has the data: wait for status.pool, and edit pool again"
// +kubebuilder:validation:XValidation:rule="has(self.spec.encryption) || !has(oldSelf.spec.encryption) || (has(self.spec.adopt) && self.spec.adopt) || (has(oldSelf.status) && has(oldSelf.status.guid) && (!has(oldSelf.status.encryption) || (has(oldSelf.status.zfsName) && oldSelf.status.encryption.root != oldSelf.status.zfsName)))",message="encrypted data never becomes clear: keep encryption, or make a new Dataset and copy the data"
// +kubebuilder:printcolumn:name="Pool",type=string,JSONPath=`.spec.pool`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Used",type=string,JSONPath=`.status.used`
// +kubebuilder:printcolumn:name="Available",type=string,JSONPath=`.status.available`
// +kubebuilder:printcolumn:name="Volume",type=string,JSONPath=`.spec.volume.size`
// +kubebuilder:printcolumn:name="NFS",type=string,JSONPath=`.status.nfs[0]`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.summary`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="ZFS-Name",type=string,priority=1,JSONPath=`.status.zfsName`
// +kubebuilder:printcolumn:name="SMB",type=string,priority=1,JSONPath=`.status.smb[0]`
// +kubebuilder:printcolumn:name="Mountpoint",type=string,priority=1,JSONPath=`.status.mountpoint`
// +kubebuilder:printcolumn:name="Key",type=string,priority=1,JSONPath=`.status.encryption.key`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Dataset struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec DatasetSpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status DatasetStatus `json:"status,omitzero"`
}

// DatasetSpec describes a filesystem or zvol.
// +kubebuilder:validation:XValidation:rule="has(self.volume) == has(oldSelf.volume)",message="a filesystem cannot become a zvol, nor a zvol a filesystem: make a new Dataset"
// +kubebuilder:validation:XValidation:rule="!has(self.volume) || !has(self.nfs)",message="a zvol cannot be shared by NFS: use a ZVolExport"
// +kubebuilder:validation:XValidation:rule="!has(self.smb) || !(has(self.volume) || has(self.claim))",message="only a filesystem that is not a claim's can be shared by SMB: remove smb"
// +kubebuilder:validation:XValidation:rule="!has(self.volume) || !has(self.owner)",message="a zvol has no directory to own: remove owner"
// +kubebuilder:validation:XValidation:rule="has(self.source) == has(oldSelf.source)",message="source is chosen when the Dataset is created"
// +kubebuilder:validation:XValidation:rule="has(self.claim) == has(oldSelf.claim)",message="claim is set by the CSI driver when it creates the Dataset"
// +kubebuilder:validation:XValidation:rule="!has(self.claim) || !has(self.nfs)",message="a claim's volume admits only the nodes that it is attached to: remove nfs"
// +kubebuilder:validation:XValidation:rule="!has(self.encryption) || !has(self.source) || !(has(self.source.snapshot) || has(self.source.copySnapshot))",message="a clone shares the key of its snapshot, or is unencrypted like it: remove encryption"
type DatasetSpec struct {
	// The name of the ZPool object. An edit makes a plan to move the data there, and editing it back cancels that.
	Pool ObjectName `json:"pool"`

	// The path within the pool, such as media/films. The default is the object's name.
	// Missing parents are made. Immutable.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule=`self.matches('^[-A-Za-z0-9_.: ]+(/[-A-Za-z0-9_.: ]+)*$')`,message="a path is names separated by single slashes, with none at either end; ZFS allows only letters, digits, spaces and -_.: in a name"
	// +kubebuilder:validation:XValidation:rule=`!self.matches('(^|/)([.][.]?(/|$)|[.]trash-)')`,message="no name in a path may be . or .., or start with .trash-"
	// +optional
	Path string `json:"path,omitempty"`

	// Makes a zvol, a block device, instead of a filesystem. It cannot be added or removed later.
	// +optional
	Volume *Volume `json:"volume,omitempty"`

	// ZFS properties, as in zfsprops(7), in any letter case. Sizes are binary here: 1G, 1Gi and 1GiB are the same.
	// A value changed by hand is put back. A property dropped from here is inherited again, and one never named is left alone.
	// +optional
	Properties Properties `json:"properties,omitempty"`

	// The owner and mode of the top directory. Nothing below it is changed.
	// +optional
	Owner *Owner `json:"owner,omitempty"`

	// Encrypts the dataset with a key of its own. Without it, the dataset is encrypted if its parent is, with that key.
	// Adding it to a clear dataset makes a plan to copy and encrypt that. It cannot be removed once the dataset has the key.
	// +optional
	Encryption *Encryption `json:"encryption,omitempty"`

	// Shares the filesystem by NFS, with its snapshots in .zfs/snapshot.
	// +optional
	NFS *NFSShare `json:"nfs,omitempty"`

	// Shares the filesystem by SMB, with its snapshots as Previous Versions. It may be shared by NFS too.
	// +optional
	SMB *SMBShare `json:"smb,omitempty"`

	// Starts the dataset from data in the same pool, instead of empty. Immutable.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="source is immutable"
	// +optional
	Source *DatasetSource `json:"source,omitempty"`

	// The claim that the CSI driver made this Dataset for. The driver deletes no Dataset without it.
	// The names follow the PersistentVolume's binding, and protocol and format are immutable.
	// +kubebuilder:validation:XValidation:rule="self.protocol == oldSelf.protocol && (has(self.format) && self.format) == (has(oldSelf.format) && oldSelf.format)",message="claim is immutable in its protocol and format"
	// +optional
	Claim *Claim `json:"claim,omitempty"`

	// Takes over an existing dataset that nobody manages, or whose Dataset object is gone.
	// +optional
	Adopt bool `json:"adopt,omitempty"`

	// What deleting the object does. Retain (the default) withdraws the share and keeps the data.
	// Delete moves the data to the pool's trash, which is destroyed after the pool's trashRetention.
	// +kubebuilder:validation:MaxLength=16
	// +kubebuilder:validation:XValidation:rule="self.lowerAscii() in ['retain', 'delete']",message="deletionPolicy is Retain or Delete"
	// +optional
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`
}

// Describe names the Dataset as its users know it.
func (d *Dataset) Describe() string {
	if claim := d.Spec.Claim; claim != nil && claim.Name != "" {
		return "the claim " + claim.Namespace + "/" + claim.Name
	}
	return "Dataset " + d.Name
}

// DatasetSource says what a dataset starts from.
// +kubebuilder:validation:XValidation:rule="[has(self.snapshot), has(self.trash), has(self.copy), has(self.copySnapshot), has(self.backup)].exists_one(given, given)",message="give one of snapshot, trash, copy, copySnapshot and backup"
type DatasetSource struct {
	// The DatasetSnapshot to clone. It may be deleted once the clone exists.
	// +optional
	Snapshot ObjectReference `json:"snapshot,omitzero"`
	// The deleted dataset to bring back, as the ZPool's status or kubectl zfs trash names it.
	// +optional
	Trash ZFSReference `json:"trash,omitzero"`
	// The copy of a Replication to take over. It moves to this Dataset's path, and receives nothing more.
	// +optional
	Copy ZFSReference `json:"copy,omitzero"`
	// The snapshot of a Replication's copy to clone. The copy goes on receiving, and keeps that snapshot for as long as the clone exists.
	// +optional
	CopySnapshot ZFSSnapshotReference `json:"copySnapshot,omitzero"`
	// The backup to restore, with its descendants. It needs no Replication.
	// +optional
	Backup *BackupSource `json:"backup,omitempty"`
}

// ZFSSnapshotReference names a snapshot of a dataset that has no object.
type ZFSSnapshotReference struct {
	// The full name in ZFS, with the @.
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:Pattern=`^[A-Za-z][-A-Za-z0-9_.: ]*(/[-A-Za-z0-9_.: ]+)+@[-A-Za-z0-9_.: ]+$`
	Name string `json:"name"`
}

// ZFSReference names a dataset that has no object.
type ZFSReference struct {
	// The full name in ZFS.
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:Pattern=`^[A-Za-z][-A-Za-z0-9_.: ]*(/[-A-Za-z0-9_.: ]+)+$`
	Name string `json:"name"`
}

// ObjectReference names another object.
type ObjectReference struct {
	// The object's name.
	Name ObjectName `json:"name"`
}

// Claim says whose volume a dataset is. It is recorded on disk.
type Claim struct {
	// The namespace of the PersistentVolumeClaim.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9][-a-z0-9]*$`
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// The name of the PersistentVolumeClaim.
	// +optional
	Name ObjectName `json:"name,omitempty"`
	// The name of the PersistentVolume.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[ -~]+$`
	VolumeName string `json:"volumeName"`
	// How pods on other nodes reach the volume. With local they cannot.
	// +kubebuilder:validation:Enum=local;nfs;iscsi;nvme-tcp
	Protocol Protocol `json:"protocol"`
	// The zvol is to hold a filesystem, so that a node may format it once if it is created empty.
	// +optional
	Format bool `json:"format,omitempty"`

	ClaimUse `json:",inline"`
}

// ClaimUse is what it takes to write a volume's PersistentVolume again.
type ClaimUse struct {
	// zfs, ext4 or xfs, or block for volumeMode Block.
	// +kubebuilder:validation:Enum=zfs;ext4;xfs;block
	// +optional
	FSType string `json:"fsType,omitempty"`
	// The widest access mode that the claim asked for.
	// +kubebuilder:validation:Enum=ReadWriteOnce;ReadWriteOncePod;ReadOnlyMany;ReadWriteMany
	// +optional
	AccessMode string `json:"accessMode,omitempty"`
	// The claim's StorageClass.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	StorageClass string `json:"storageClass,omitempty"`
}

// DeletionPolicy says what becomes of the data when its object is deleted.
type DeletionPolicy string

// The deletion policies.
const (
	Retain DeletionPolicy = "Retain"
	Delete DeletionPolicy = "Delete"
)

// Deletes reports whether the policy is Delete, in any letter case.
func (p DeletionPolicy) Deletes() bool { return strings.EqualFold(string(p), string(Delete)) }

// Volume describes a zvol.
// +kubebuilder:validation:XValidation:rule="has(self.blockSize) == has(oldSelf.blockSize)",message="choose blockSize when creating the Dataset: ZFS cannot change it"
type Volume struct {
	// The size, rounded up to whole blocks. It can grow while in use, and never shrink. A growth that was refused for lack of space can be taken back.
	// +kubebuilder:validation:XValidation:rule="isQuantity(string(self))",message="write a number of bytes, or a size such as 500Gi (binary) or 500G (decimal)"
	Size Size `json:"size"`
	// The block size, fixed at creation. The default is that of ZFS: 16Ki, or 8Ki before 2.2.
	// +optional
	BlockSize BlockSize `json:"blockSize,omitempty"`
	// Reserves no space, so that writes can fail when the pool is full.
	// +optional
	Sparse bool `json:"sparse,omitempty"`
}

// Owner describes a directory's owner and mode. A field left out is left alone.
type Owner struct {
	// The numeric user id.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=4294967294
	// +optional
	UID *int64 `json:"uid,omitempty"`
	// The numeric group id.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=4294967294
	// +optional
	GID *int64 `json:"gid,omitempty"`
	// The octal mode, in quotes, such as "0775".
	// +kubebuilder:validation:MaxLength=8
	// +kubebuilder:validation:XValidation:rule=`self.matches('^0?[0-7]{3,4}$')`,message="write an octal mode in quotes, such as \"0775\""
	// +optional
	Mode string `json:"mode,omitempty"`
}

// NFSShare says who may mount a filesystem.
type NFSShare struct {
	// The clients that are admitted. An empty list admits nobody.
	// +listType=map
	// +listMapKey=network
	// +kubebuilder:validation:MaxItems=64
	// +optional
	Clients []NFSClient `json:"clients,omitempty"`

	// Shows the child datasets too, except claims' volumes and those with a share or key of their own.
	// +optional
	Children bool `json:"children,omitempty"`
}

// NFSClient admits one address or network.
type NFSClient struct {
	// An IPv4 or IPv6 address, or a network such as 192.0.2.0/24.
	// +kubebuilder:validation:MaxLength=49
	// +kubebuilder:validation:XValidation:rule="isIP(self) || isCIDR(self)",message="write an IP address or a network such as 192.0.2.0/24; host names and wildcards are not taken"
	Network string `json:"network"`
	// Refuses writes.
	// +optional
	ReadOnly bool `json:"readOnly,omitempty"`
	// Treats the client's root as nobody. The default is true.
	// +optional
	RootSquash *bool `json:"rootSquash,omitempty"`

	// Admits requests from ports above 1023 too, as media players and machines behind NAT send them.
	// Any user of such a client can then act under any user id.
	// +optional
	Insecure bool `json:"insecure,omitempty"`
}

// DatasetStatus is what ZFS reports about a dataset.
type DatasetStatus struct {
	CommonStatus `json:",inline"`

	// The ZPool that has the data. It follows spec.pool when a move is committed.
	// +optional
	Pool string `json:"pool,omitempty"`
	// The full name in ZFS.
	// +optional
	ZFSName string `json:"zfsName,omitempty"`
	// The dataset's GUID. Once it is known, a missing dataset is reported and never made again empty.
	// +optional
	GUID string `json:"guid,omitempty"`
	// Where the filesystem is mounted on its node.
	// +optional
	Mountpoint string `json:"mountpoint,omitempty"`
	// The zvol's device on its node.
	// +optional
	Device string `json:"device,omitempty"`
	// The zvol's exact size in bytes.
	// +optional
	VolumeBytes int64 `json:"volumeBytes,omitempty"`
	// The filesystem's refquota in bytes, if it has one.
	// +optional
	QuotaBytes int64 `json:"quotaBytes,omitempty"`
	// The zvol was created empty for a claim, and no node has formatted it yet.
	// +optional
	Unformatted bool `json:"unformatted,omitempty"`
	// The space that it takes, with its children, snapshots and reservation.
	// +optional
	Used Usage `json:"used,omitempty"`
	// The space left for it.
	// +optional
	Available Usage `json:"available,omitempty"`
	// What to give to mount -t nfs, once for each address of the node.
	// +kubebuilder:validation:MaxItems=8
	// +optional
	NFS []string `json:"nfs,omitempty"`
	// What to give to mount -t cifs or smbclient, once for each address of the node.
	// +kubebuilder:validation:MaxItems=8
	// +optional
	SMB []string `json:"smb,omitempty"`
	// The key, if the dataset is encrypted.
	// +optional
	Encryption EncryptionStatus `json:"encryption,omitzero"`
	// A move or a change of key that waits for approval.
	// +optional
	Plan *Plan `json:"plan,omitempty"`
	// The move that is planned or under way.
	// +optional
	Move *MoveStatus `json:"move,omitempty"`
	// How many moves have been committed. An attachment from before the last one is worthless.
	// +optional
	Moves int64 `json:"moves,omitempty"`
	// The last of those.
	// +optional
	LastMove *LastMove `json:"lastMove,omitempty"`
	// What lost pools still have from before it failed over.
	// +kubebuilder:validation:MaxItems=16
	// +optional
	LeftBehind []LeftBehind `json:"leftBehind,omitempty"`
}

// PathInPool is the dataset's name below its pool.
func (d *Dataset) PathInPool() string { return cmp.Or(d.Spec.Path, d.Name) }

// Place is the name of the ZPool that has the data, and the path in it. No two Datasets can have the same.
func (d *Dataset) Place() string { return d.CurrentPool() + "/" + d.PathInPool() }

// DatasetList is a list of Datasets.
// +kubebuilder:object:root=true
type DatasetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Dataset `json:"items"`
}

// ShowsChildren reports whether pods that mount the Dataset see its children.
func (d *Dataset) ShowsChildren() bool {
	return (d.Spec.NFS != nil && d.Spec.NFS.Children) || (d.Spec.SMB != nil && d.Spec.SMB.Children)
}
