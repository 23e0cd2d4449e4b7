package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/attach"
)

const (
	requestTimeout = 15 * time.Second
	agentPatience  = 90 * time.Second
)

// cluster is what a node asks of the API server. Every answer is live, never cached.
type cluster interface {
	// Unformatted reports whether the zvol with this GUID still carries the mark that allows formatting.
	Unformatted(ctx context.Context, volume, guid string) (bool, error)
	// MarkFormatted returns once the agent has cleared that mark on disk.
	MarkFormatted(ctx context.Context, volume, guid string) error
	// Attached reports whether the VolumeAttachment with this UID exists.
	Attached(ctx context.Context, volume, uid string) (bool, error)
	// Leaving reports whether it is being deleted, or is gone.
	Leaving(ctx context.Context, volume, uid string) (bool, error)
}

type apiCluster struct{ client client.WithWatch }

// newAPICluster makes a client that knows two kinds, and so needs no discovery.
func newAPICluster(config *rest.Config) (apiCluster, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(v1alpha1.AddToScheme(scheme), storagev1.AddToScheme(scheme)); err != nil {
		return apiCluster{}, err
	}
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(v1alpha1.GroupVersion.WithKind("Dataset"), meta.RESTScopeRoot)
	mapper.Add(storagev1.SchemeGroupVersion.WithKind("VolumeAttachment"), meta.RESTScopeRoot)
	c, err := client.NewWithWatch(config, client.Options{Scheme: scheme, Mapper: mapper})
	return apiCluster{c}, err
}

func (c apiCluster) Unformatted(ctx context.Context, volume, guid string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var dataset v1alpha1.Dataset
	if err := c.client.Get(ctx, client.ObjectKey{Name: volume}, &dataset); err != nil {
		return false, fmt.Errorf("read Dataset %s: %w", volume, err)
	}
	return unformatted(&dataset, guid)
}

func unformatted(dataset *v1alpha1.Dataset, guid string) (bool, error) {
	if guid == "" || dataset.Status.GUID != guid {
		return false, fmt.Errorf("the zvol that was attached has the GUID %q, but Dataset %s has %q", guid, dataset.Name, dataset.Status.GUID)
	}
	return dataset.Status.Unformatted, nil
}

func (c apiCluster) MarkFormatted(ctx context.Context, volume, guid string) error {
	ctx, cancel := context.WithTimeout(ctx, agentPatience)
	defer cancel()
	dataset := &v1alpha1.Dataset{ObjectMeta: metav1.ObjectMeta{Name: volume}}
	patch := client.MergeFrom(dataset.DeepCopy())
	metav1.SetMetaDataAnnotation(&dataset.ObjectMeta, v1alpha1.FormattedAnnotation, guid)
	if err := c.client.Patch(ctx, dataset, patch); err != nil {
		return fmt.Errorf("note on Dataset %s that it is formatted: %w", volume, err)
	}
	// Without a resource version, a watch begins with the present state.
	watcher, err := c.client.Watch(ctx, &v1alpha1.DatasetList{}, client.MatchingFields{"metadata.name": volume})
	if err != nil {
		return fmt.Errorf("watch Dataset %s: %w", volume, err)
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		dataset, ok := event.Object.(*v1alpha1.Dataset)
		if !ok || event.Type == watch.Deleted {
			break
		}
		if marked, err := unformatted(dataset, guid); !marked {
			return err
		}
	}
	return fmt.Errorf("the volume is formatted, but its agent has not yet recorded that: see the status of Dataset %s", volume)
}

func (c apiCluster) Attached(ctx context.Context, volume, uid string) (bool, error) {
	va, err := c.attachment(ctx, volume, uid)
	return va != nil, err
}

func (c apiCluster) Leaving(ctx context.Context, volume, uid string) (bool, error) {
	va, err := c.attachment(ctx, volume, uid)
	return va == nil || va.DeletionTimestamp != nil, err
}

func (c apiCluster) attachment(ctx context.Context, volume, uid string) (*storagev1.VolumeAttachment, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if va, err := c.findAmong(ctx, uid, client.MatchingLabels{attach.DatasetLabel: v1alpha1.NodeLabelValue(volume)}); va != nil || err != nil {
		return va, err
	}
	// A "no" discards queued writes, so it must not rest on a label that anyone can remove.
	return c.findAmong(ctx, uid, client.MatchingLabels{})
}

func (c apiCluster) findAmong(ctx context.Context, uid string, labels client.MatchingLabels) (*storagev1.VolumeAttachment, error) {
	for next := ""; ; {
		var page storagev1.VolumeAttachmentList
		if err := c.client.List(ctx, &page, labels, client.Limit(100), client.Continue(next)); err != nil {
			return nil, fmt.Errorf("list VolumeAttachments: %w", err)
		}
		if i := slices.IndexFunc(page.Items, func(va storagev1.VolumeAttachment) bool { return string(va.UID) == uid }); i >= 0 {
			return &page.Items[i], nil
		}
		if next = page.Continue; next == "" {
			return nil, nil
		}
	}
}
