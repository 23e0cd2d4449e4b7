// Package v1alpha1 holds the types and validation rules of the zfs-operator.io API.
// +kubebuilder:object:generate=true
// +groupName=zfs-operator.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion identifies this API.
var GroupVersion = schema.GroupVersion{Group: "zfs-operator.io", Version: "v1alpha1"}

// AddToScheme registers every kind of this API.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion,
		&ZNode{}, &ZNodeList{},
		&ZPool{}, &ZPoolList{},
		&ZPoolSet{}, &ZPoolSetList{},
		&Dataset{}, &DatasetList{},
		&DatasetSnapshot{}, &DatasetSnapshotList{},
		&ZVolExport{}, &ZVolExportList{},
		&ZTask{}, &ZTaskList{},
		&SnapshotPolicy{}, &SnapshotPolicyList{},
		&Replication{}, &ReplicationList{},
	)
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
