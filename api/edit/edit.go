// Package edit changes a part of an object that others write too.
package edit

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Object lets change edit obj, and writes the difference if there is one. obj is then as the API server has it.
// An edit of a list, such as the finalizers, needs the option client.MergeFromWithOptimisticLock.
func Object(ctx context.Context, c client.Writer, obj client.Object, change func(), options ...client.MergeFromOption) error {
	before := obj.DeepCopyObject().(client.Object)
	if change(); equality.Semantic.DeepEqual(before, obj) {
		return nil
	}
	// Both sides get one more annotation, since the removal of the last would be written as that of all, new ones too.
	after := obj.DeepCopyObject().(client.Object)
	for _, side := range []client.Object{before, after} {
		side.SetAnnotations(labels.Merge(side.GetAnnotations(), labels.Set{"unchanged": "true"}))
	}
	patch, err := client.MergeFromWithOptions(before, options...).Data(after)
	if err != nil {
		return err
	}
	return c.Patch(ctx, obj, client.RawPatch(types.MergePatchType, patch))
}
