// Package base holds what the reconcilers on a storage node share.
package base

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/node"
)

// Options say which node an agent is for.
type Options struct {
	NodeName string
	// Namespace is the operator's, which holds the Secrets and Leases.
	Namespace string
	// Resync is the longest time between two looks at anything.
	Resync time.Duration
	// MaxDatasets is the number of ZFS datasets on the node from which no more are made, or 0 for no limit.
	MaxDatasets int
	// Replication is how the agents of other nodes reach this one.
	Replication v1alpha1.ReplicationEndpoint
}

// CacheOptions keep everything that is not this node's out of the agent's memory.
func (o Options) CacheOptions() cache.Options {
	routed := cache.ByObject{Label: labels.SelectorFromSet(labels.Set{v1alpha1.NodeLabel: v1alpha1.NodeLabelValue(o.NodeName)})}
	named := cache.ByObject{Field: fields.OneTermEqualSelector("metadata.name", o.NodeName)}
	return cache.Options{
		DefaultTransform: cache.TransformStripManagedFields(),
		ByObject: map[client.Object]cache.ByObject{
			&v1alpha1.ZPool{}:             routed,
			&v1alpha1.Dataset{}:           routed,
			&v1alpha1.ZVolExport{}:        routed,
			&v1alpha1.DatasetSnapshot{}:   routed,
			&v1alpha1.ZTask{}:             routed,
			&storagev1.VolumeAttachment{}: routed,
			&v1alpha1.ZNode{}:             named,
			&corev1.Node{}:                named,
			&corev1.Secret{}: {
				Namespaces: map[string]cache.Config{o.Namespace: {}},
				Field:      fields.OneTermNotEqualSelector("type", "helm.sh/release.v1"),
			},
		},
	}
}

// Agent is one node's storage and its way to the API.
type Agent struct {
	Options
	Node *node.Node
	// Client reads from the cache. Live asks the API server, for when "absent" must be certain.
	Client client.Client
	Live   client.Reader
	events events.EventRecorder
}

// New returns the Agent for a manager that was made with the options' CacheOptions.
func New(mgr ctrl.Manager, options Options, node *node.Node) *Agent {
	return &Agent{
		Options: options, Node: node,
		Client: mgr.GetClient(), Live: mgr.GetAPIReader(), events: mgr.GetEventRecorder("zfs-operator.io/agent"),
	}
}

// Lookup returns the named object, or nil if the reader has none.
func Lookup[T any, P interface {
	*T
	client.Object
}](ctx context.Context, reader client.Reader, name string) (P, error) {
	obj := P(new(T))
	if err := reader.Get(ctx, client.ObjectKey{Name: name}, obj); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return obj, nil
}

// Addresses returns where the node serves: at least one address, or an error.
// They are confining if the ZNode's spec names them, and then shares and targets answer on no other.
func (a *Agent) Addresses(ctx context.Context) (addresses []string, confining bool, _ error) {
	znode, err := Lookup[v1alpha1.ZNode](ctx, a.Client, a.NodeName)
	if err != nil {
		return nil, false, err
	}
	if znode == nil || len(znode.Status.Addresses) == 0 {
		return nil, false, outcome.Wait(v1alpha1.ReasonBadAddress, "ZNode "+a.NodeName+" has no address to serve on yet: see its status")
	}
	return znode.Status.Addresses, len(znode.OnlyAddresses()) > 0, nil
}

// AddFinalizer adds our finalizer. It overwrites obj, so it comes before any change to the status.
func (a *Agent) AddFinalizer(ctx context.Context, obj client.Object) error {
	return a.patchFinalizers(ctx, obj, controllerutil.AddFinalizer)
}

// RemoveFinalizer removes our finalizer.
func (a *Agent) RemoveFinalizer(ctx context.Context, obj client.Object) error {
	return client.IgnoreNotFound(a.patchFinalizers(ctx, obj, controllerutil.RemoveFinalizer))
}

// HasFinalizer reports whether the object has our finalizer.
func HasFinalizer(obj client.Object) bool {
	return controllerutil.ContainsFinalizer(obj, v1alpha1.Finalizer)
}

func (a *Agent) patchFinalizers(ctx context.Context, obj client.Object, edit func(client.Object, string) bool) error {
	before := obj.DeepCopyObject().(client.Object)
	if !edit(obj, v1alpha1.Finalizer) {
		return nil
	}
	return a.Client.Patch(ctx, obj, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// Precedes decides between two objects that want the same thing: the older wins, and within one second the first by name.
func Precedes(a, b metav1.Object) bool {
	if order := a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time); order != 0 {
		return order < 0
	}
	return a.GetName() < b.GetName()
}

// Secret returns a Secret of the operator's namespace. If it is missing, the problem says to create it with what it needs.
func (a *Agent) Secret(ctx context.Context, name, needs string) (*corev1.Secret, error) {
	var secret corev1.Secret
	err := a.Client.Get(ctx, client.ObjectKey{Namespace: a.Namespace, Name: name}, &secret)
	if apierrors.IsNotFound(err) {
		return nil, outcome.Stall(v1alpha1.ReasonBadSecret, fmt.Sprintf(
			"there is no Secret %s in namespace %s: create it there with %s", name, a.Namespace, needs))
	}
	return &secret, err
}
