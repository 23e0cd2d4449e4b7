package v1alpha1

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// SetLabel, on a ZPool, names the ZPoolSet that keeps it.
const SetLabel = "zfs-operator.io/set"

// Reasons of a ZPoolSet.
const (
	ReasonNoNodesMatch Reason = "NoNodesMatch"
	ReasonInvalidSet   Reason = "InvalidSet"
)

// ZPoolSet keeps one ZPool, named SET-NODE, on each node that matches. It never removes a pool:
// when a node stops matching or the set is deleted, the ZPools stay as they are.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=zfs
// +kubebuilder:subresource:status
// +kubebuilder:metadata:annotations="helm.sh/resource-policy=keep";"argocd.argoproj.io/sync-options=Prune=false,Delete=false";"kustomize.toolkit.fluxcd.io/prune=disabled"
// +kubebuilder:validation:XValidation:rule="self.metadata.name.size() <= 63",message="a set's name has at most 63 characters, because it is a label on its pools"
// +kubebuilder:validation:XValidation:rule=`has(self.spec.template.spec.poolName) || (self.metadata.name.matches('^[a-z]') && !self.metadata.name.matches('^(mirror|raidz|draid|spare|log$)'))`,message="ZFS does not allow this name for a pool (it must start with a letter, not with mirror, raidz, draid or spare, and not be log): rename the set or give its template a poolName"
// +kubebuilder:validation:XValidation:rule="(has(self.spec.template.spec.poolName) ? self.spec.template.spec.poolName : self.metadata.name) == (has(oldSelf.spec.template.spec.poolName) ? oldSelf.spec.template.spec.poolName : self.metadata.name)",message="poolName is immutable"
// +kubebuilder:printcolumn:name="Nodes",type=integer,JSONPath=`.status.nodes`
// +kubebuilder:printcolumn:name="Ready",type=integer,JSONPath=`.status.ready`
// +kubebuilder:printcolumn:name="Healthy",type=integer,JSONPath=`.status.healthy`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.summary`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type ZPoolSet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ZPoolSetSpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status ZPoolSetStatus `json:"status,omitzero"`
}

// ZPoolSetSpec says which nodes get which pool.
type ZPoolSetSpec struct {
	// The Nodes that get a pool. They need the label zfs-operator.io/storage=true too.
	// +kubebuilder:validation:XValidation:rule="(has(self.matchLabels) && self.matchLabels.size() > 0) || (has(self.matchExpressions) && self.matchExpressions.size() > 0)",message="an empty nodeSelector would match every node: for all storage nodes, write matchLabels: {zfs-operator.io/storage: 'true'}"
	// +kubebuilder:validation:XValidation:rule="(!has(self.matchLabels) || self.matchLabels.size() <= 32) && (!has(self.matchExpressions) || self.matchExpressions.size() <= 32)",message="a nodeSelector has at most 32 labels and 32 expressions"
	NodeSelector metav1.LabelSelector `json:"nodeSelector"`

	// What each pool is like. An edit reaches all of them, and each makes its own plan of it.
	Template PoolTemplate `json:"template"`
}

// PoolTemplate is a ZPool without its node.
type PoolTemplate struct {
	// Labels and annotations for each ZPool.
	// +optional
	Metadata TemplateMetadata `json:"metadata,omitzero"`
	// As in a ZPool, but that poolName defaults to the set's name.
	// +kubebuilder:validation:XValidation:rule="has(self.vdevs)",message="give the template its vdevs"
	// +kubebuilder:validation:XValidation:rule="has(self.encryption) == has(oldSelf.encryption)",message="encryption is chosen when the set is created: make a new set for new pools"
	Spec PoolSettings `json:"spec"`
}

// TemplateMetadata is added to a ZPool's own. A key that is dropped from here is removed there.
type TemplateMetadata struct {
	// Labels for each ZPool.
	// +optional
	Labels TemplateEntries `json:"labels,omitempty"`
	// Annotations for each ZPool.
	// +optional
	Annotations TemplateEntries `json:"annotations,omitempty"`
}

// TemplateEntries are labels or annotations.
// +kubebuilder:validation:MaxProperties=32
// +kubebuilder:validation:XValidation:rule="self.all(key, !key.startsWith('zfs-operator.io/'))",message="keys under zfs-operator.io/ are not for a template: to approve or pause, annotate the set itself"
type TemplateEntries map[string]TemplateValue

// TemplateValue is the value of a label or annotation.
// +kubebuilder:validation:MaxLength=4096
type TemplateValue string

// ZPoolSetStatus sums up the pools.
type ZPoolSetStatus struct {
	CommonStatus `json:",inline"`

	// How many nodes match.
	// +optional
	Nodes int32 `json:"nodes"`
	// How many pools on those nodes are Ready, and have seen their latest spec.
	// +optional
	Ready int32 `json:"ready"`
	// How many pools on those nodes are Healthy.
	// +optional
	Healthy int32 `json:"healthy"`
	// The pools by name. Of more than 1024, those that need attention are listed.
	// +kubebuilder:validation:MaxItems=1024
	// +optional
	Pools []SetPoolStatus `json:"pools,omitempty"`
}

// SetPoolStatus is one pool of a set.
type SetPoolStatus struct {
	// The ZPool.
	Name string `json:"name"`
	// Its node.
	NodeName string `json:"nodeName"`
	// Its summary, or why the set cannot make or change it.
	// +optional
	Summary Reason `json:"summary,omitempty"`
	// The id of its waiting plan, for the annotation zfs-operator.io/approve on the set.
	// +optional
	PlanID string `json:"planID,omitempty"`
	// Its node no longer matches, so the set leaves it alone.
	// +optional
	Unmatched bool `json:"unmatched,omitempty"`
}

// Common implements Object.
func (s *ZPoolSet) Common() *CommonStatus { return &s.Status.CommonStatus }

// ZFSName is the name in ZFS of each of the set's pools.
func (s *ZPoolSet) ZFSName() string { return cmp.Or(s.Spec.Template.Spec.PoolName, s.Name) }

// ZPoolSetList is a list of ZPoolSets.
// +kubebuilder:object:root=true
type ZPoolSetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ZPoolSet `json:"items"`
}
