package route

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

// kind is a kind of object that is routed.
type kind struct {
	name   string
	object func() v1alpha1.Object
	list   func() client.ObjectList
	// child is the kind that takes its node from this one.
	child *kind
}

var (
	znodes = &kind{
		name:   "ZNode",
		object: func() v1alpha1.Object { return &v1alpha1.ZNode{} },
		list:   func() client.ObjectList { return &v1alpha1.ZNodeList{} },
	}
	pools = &kind{
		name:   "ZPool",
		object: func() v1alpha1.Object { return &v1alpha1.ZPool{} },
		list:   func() client.ObjectList { return &v1alpha1.ZPoolList{} },
		child:  datasets,
	}
	datasets = &kind{
		name:   "Dataset",
		object: func() v1alpha1.Object { return &v1alpha1.Dataset{} },
		list:   func() client.ObjectList { return &v1alpha1.DatasetList{} },
		child:  exports,
	}
	exports = &kind{
		name:   "ZVolExport",
		object: func() v1alpha1.Object { return &v1alpha1.ZVolExport{} },
		list:   func() client.ObjectList { return &v1alpha1.ZVolExportList{} },
	}
	kinds = []*kind{znodes, pools, datasets, exports}
)

// request names one object to route.
type request struct {
	kind *kind
	name string
}

const (
	byNode   = "route.node"
	byParent = "route.parent"
)

func addIndexes(ctx context.Context, indexer client.FieldIndexer) error {
	for _, k := range kinds {
		if err := indexer.IndexField(ctx, k.object(), byNode, func(o client.Object) []string { return []string{nodeLabel(o)} }); err != nil {
			return err
		}
		if k.child != nil {
			if err := indexer.IndexField(ctx, k.child.object(), byParent, parentName); err != nil {
				return err
			}
		}
	}
	return nil
}

func parentName(obj client.Object) []string {
	switch o := obj.(type) {
	case *v1alpha1.Dataset:
		return []string{o.Spec.Pool}
	case *v1alpha1.ZVolExport:
		return []string{o.Spec.Dataset}
	}
	return nil
}

func nodeLabel(obj metav1.Object) string { return obj.GetLabels()[v1alpha1.NodeLabel] }

func isStorageNode(node metav1.Object) bool { return node.GetLabels()[v1alpha1.StorageLabel] == "true" }

// nodeMetadata stands for a Node in reads and watches; whole Nodes are large.
func nodeMetadata() *metav1.PartialObjectMetadata {
	node := &metav1.PartialObjectMetadata{}
	node.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Node"))
	return node
}
