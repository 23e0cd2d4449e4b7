// Package secret keeps our finalizer on the key Secrets that are in use, and unloads the keys that are not.
package secret

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/keys"
	"github.com/zfs-operator/zfs-operator/controllers/internal/watch"
)

// conflictDelay is the pause after another agent was faster with a Secret.
const conflictDelay = time.Second

// Setup adds to the agent's manager both controllers.
// The agents share one finalizer, which any of them releases once no object names the Secret and no pool's annotation is on it.
func Setup(mgr ctrl.Manager, a *base.Agent) error {
	// One request stands for all Secrets, so that a burst of changes costs one pass.
	request := watch.Request("secrets")
	all := watch.Enqueue(func(context.Context, client.Object) []ctrl.Request { return request })
	secrets := func(o client.Object) []string { return v1alpha1.KeySecrets(o.(v1alpha1.Encryptable)) }
	needsChanged := builder.WithPredicates(predicate.Funcs{
		CreateFunc: func(e event.CreateEvent) bool { return len(secrets(e.Object)) > 0 },
		DeleteFunc: func(e event.DeleteEvent) bool { return len(secrets(e.Object)) > 0 },
		UpdateFunc: func(e event.UpdateEvent) bool {
			_, was := e.ObjectOld.(v1alpha1.Encryptable).Encryption()
			_, now := e.ObjectNew.(v1alpha1.Encryptable).Encryption()
			return *was != *now || !slices.Equal(secrets(e.ObjectOld), secrets(e.ObjectNew))
		},
	})
	watches := ctrl.NewControllerManagedBy(mgr).
		Watches(&corev1.Secret{}, all).
		Watches(&v1alpha1.ZPool{}, all, needsChanged).
		Watches(&v1alpha1.Dataset{}, all, needsChanged).
		WatchesRawSource(a.OnReread(func(context.Context, string) []ctrl.Request { return request }))
	return errors.Join(setupUnloading(mgr, a), a.Register(base.Controller{Name: "keys", Reconciler: reconciler{a}}, watches))
}

type reconciler struct{ *base.Agent }

func (r reconciler) Reconcile(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
	awaited, err := r.sync(ctx)
	switch {
	case apierrors.IsConflict(err):
		return ctrl.Result{RequeueAfter: conflictDelay}, nil
	case err == nil && awaited:
		// Its last user may be on a node that has no agent.
		return ctrl.Result{RequeueAfter: r.Resync}, nil
	}
	return ctrl.Result{}, err
}

// sync reports whether the deletion of a Secret waits for another node's object.
func (r reconciler) sync(ctx context.Context) (awaited bool, err error) {
	var secrets corev1.SecretList
	if err := r.Client.List(ctx, &secrets, client.InNamespace(r.Namespace)); err != nil {
		return false, err
	}
	for _, pool := range r.Node.Pools.Known() {
		if err := keys.AnnotateSecrets(ctx, r.Agent, pool, secrets.Items); err != nil {
			return false, err
		}
	}
	here, err := inUse(ctx, r.Client)
	if err != nil {
		return false, err
	}
	var others []*corev1.Secret
	for i := range secrets.Items {
		if s := &secrets.Items[i]; here.Has(s.Name) || len(v1alpha1.KeyNeededBy(s)) > 0 {
			err = errors.Join(err, client.IgnoreNotFound(keys.AddFinalizer(ctx, r.Client, s)))
		} else if controllerutil.ContainsFinalizer(s, v1alpha1.KeyFinalizer) {
			others = append(others, s)
		}
	}
	if err != nil || len(others) == 0 {
		return false, err
	}
	anywhere, err := inUse(ctx, r.Live)
	if err != nil {
		return false, err
	}
	for _, s := range others {
		if anywhere.Has(s.Name) {
			awaited = awaited || s.DeletionTimestamp != nil
		} else {
			err = errors.Join(err, client.IgnoreNotFound(keys.RemoveFinalizer(ctx, r.Client, s)))
		}
	}
	return awaited, err
}

// inUse returns the names of the Secrets that the reader's objects need.
func inUse(ctx context.Context, reader client.Reader) (sets.Set[string], error) {
	names := sets.New[string]()
	for _, list := range []client.ObjectList{&v1alpha1.ZPoolList{}, &v1alpha1.DatasetList{}} {
		err := reader.List(ctx, list, client.UnsafeDisableDeepCopy)
		if err == nil {
			err = meta.EachListItem(list, func(item runtime.Object) error {
				names.Insert(v1alpha1.KeySecrets(item.(v1alpha1.Encryptable))...)
				return nil
			})
		}
		if err != nil {
			return nil, err
		}
	}
	return names, nil
}
