package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ZNode describes one storage node: its ZFS, the protocols that it can serve, and its disks.
// It has the name of its Node. The agent creates it if nobody has.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=zfs
// +kubebuilder:subresource:status
// +kubebuilder:metadata:annotations="helm.sh/resource-policy=keep";"argocd.argoproj.io/sync-options=Prune=false,Delete=false";"kustomize.toolkit.fluxcd.io/prune=disabled"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Healthy",type=string,JSONPath=`.status.conditions[?(@.type=="Healthy")].status`
// +kubebuilder:printcolumn:name="ZFS",type=string,JSONPath=`.status.zfs.module`
// +kubebuilder:printcolumn:name="Disks",type=integer,JSONPath=`.status.diskCount`
// +kubebuilder:printcolumn:name="Blank",type=integer,JSONPath=`.status.blankCount`
// +kubebuilder:printcolumn:name="Address",type=string,JSONPath=`.status.addresses[0]`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.summary`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ZNode struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Spec ZNodeSpec `json:"spec,omitzero"`
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status ZNodeStatus `json:"status,omitzero"`
}

// ZNodeSpec holds the settings of a storage node.
type ZNodeSpec struct {
	// IP addresses of this node on which shares and targets are served, and which statuses give to clients.
	// Without them, targets listen on the Node's InternalIP, or on every address beside somebody else's that does, and shares on every address.
	// +listType=set
	// +kubebuilder:validation:MaxItems=8
	// +kubebuilder:validation:items:MaxLength=45
	// +kubebuilder:validation:items:XValidation:rule="isIP(self) && !ip(self).isUnspecified()",message="write one IP address of the node, such as 192.0.2.11"
	// +optional
	Addresses []string `json:"addresses,omitempty"`
	// Limits of the ARC, the cache that ZFS keeps in memory.
	// +optional
	ARC ARCLimits `json:"arc,omitzero"`
	// Parameters of the ZFS module, such as l2arc_write_max: 64M. They are applied at once and after each reboot.
	// One that is dropped gets its former value back.
	// +optional
	ModuleParameters Properties `json:"moduleParameters,omitempty"`
	// Names for bays, each with its name under /dev/disk/by-path. They win over vdev_id.conf and enclosure slots.
	// +kubebuilder:validation:MaxProperties=1024
	// +optional
	Bays map[string]BayPath `json:"bays,omitempty"`
	// How the disks' health is watched.
	// +optional
	SMART SMARTSettings `json:"smart,omitzero"`
}

// ARCLimits bound the ARC. A limit that is left out is the host's own.
type ARCLimits struct {
	// The size below which the ARC does not shrink; at least 32Mi.
	// +optional
	Min Size `json:"min,omitempty"`
	// The size beyond which the ARC does not grow; at least 64Mi.
	// +optional
	Max Size `json:"max,omitempty"`
}

// BayPath is the name or path of a whole disk under /dev/disk/by-path.
// +kubebuilder:validation:MaxLength=255
type BayPath string

// ZNodeStatus is what the agent found on its node.
type ZNodeStatus struct {
	CommonStatus `json:",inline"`

	// The host id, by which ZFS tells whether another host is using a pool.
	// +optional
	HostID string `json:"hostID,omitempty"`
	// The versions of OpenZFS.
	// +optional
	ZFS ZFSVersions `json:"zfs,omitzero"`
	// The addresses on which the node serves.
	// +kubebuilder:validation:MaxItems=8
	// +optional
	Addresses []string `json:"addresses,omitempty"`
	// Which protocols the host can serve.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=8
	// +optional
	Protocols []ProtocolSupport `json:"protocols,omitempty"`
	// What works, but deserves a look: ZFS commands of another release than the module, no boot unit, or a pool that is scrubbed twice.
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Warnings []string `json:"warnings,omitempty"`

	// The directories that hold NFS claims' volumes. A pod's inline nfs volume is refused if it leads there.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=1024
	// +optional
	ClaimDirectories []string `json:"claimDirectories,omitempty"`
	// Why no disk's health is known, such as the package to install.
	// +optional
	SMARTMessage string `json:"smartMessage,omitempty"`
	// How other nodes send copies to this one.
	// +optional
	Replication ReplicationEndpoint `json:"replication,omitzero"`
	// Pools found on this node's disks that are not imported.
	// +kubebuilder:validation:MaxItems=128
	// +optional
	ImportablePools []ImportablePool `json:"importablePools,omitempty"`
	// The local disks. Zvols and network-attached LUNs are left out, and a multipath device stands for its paths.
	// +kubebuilder:validation:MaxItems=1024
	// +optional
	Disks []Disk `json:"disks,omitempty"`
	// How many disks the node has.
	// +optional
	DiskCount int32 `json:"diskCount"`
	// How many of them are Blank.
	// +optional
	BlankCount int32 `json:"blankCount"`
}

// ZFSVersions are the two halves of OpenZFS. Where they differ, only what both have is used.
type ZFSVersions struct {
	// The version of the zfs and zpool commands.
	// +optional
	Userland string `json:"userland,omitempty"`
	// The version of the loaded kernel module.
	// +optional
	Module string `json:"module,omitempty"`
}

// ProtocolSupport says whether the host can serve one protocol.
type ProtocolSupport struct {
	// nfs, smb, iscsi or nvme-tcp.
	Name string `json:"name"`
	// Whether the host has what the protocol needs.
	Available bool `json:"available"`
	// What to install, if it has not. Otherwise, what clashes with other people's exports or targets, and why its shares answer outside spec.addresses.
	// +optional
	Message string `json:"message,omitempty"`
}

// ImportablePool is a pool on the node's disks that is not imported.
type ImportablePool struct {
	// The pool's ZFS name.
	Name string `json:"name"`
	// The pool's GUID.
	GUID string `json:"guid"`
	// The state that its labels suggest: ONLINE, DEGRADED or UNAVAIL.
	State string `json:"state"`
	// What may stand in the way of an import.
	// +optional
	Message string `json:"message,omitempty"`
}

// ZNodeList is a list of ZNodes.
// +kubebuilder:object:root=true
type ZNodeList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ZNode `json:"items"`
}

// OnlyAddresses returns the addresses to which the node's shares are confined, if its spec asks for that.
func (n *ZNode) OnlyAddresses() []string {
	// While the node has none of them yet, nothing is to answer elsewhere.
	if len(n.Spec.Addresses) == 0 || len(n.Status.Addresses) == 0 {
		return n.Spec.Addresses
	}
	return n.Status.Addresses
}
