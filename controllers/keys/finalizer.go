package keys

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
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent"
)

// conflictDelay is the pause after another agent was faster with a Secret.
const conflictDelay = time.Second

// Setup adds to the agent's manager the controller that keeps our finalizer on the key Secrets in use.
// The agents share one finalizer, which any of them may release, so that a node that is gone holds no Secret.
func Setup(mgr ctrl.Manager, a *agent.Agent) error {
	// One request stands for all Secrets, so that a burst of changes costs one pass.
	all := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []ctrl.Request {
		return []ctrl.Request{{NamespacedName: client.ObjectKey{Name: "secrets"}}}
	})
	secrets := func(o client.Object) []string { return v1alpha1.KeySecrets(o.(v1alpha1.Encryptable)) }
	needsChanged := builder.WithPredicates(predicate.Funcs{
		CreateFunc: func(e event.CreateEvent) bool { return len(secrets(e.Object)) > 0 },
		DeleteFunc: func(e event.DeleteEvent) bool { return len(secrets(e.Object)) > 0 },
		UpdateFunc: func(e event.UpdateEvent) bool { return !slices.Equal(secrets(e.ObjectOld), secrets(e.ObjectNew)) },
	})
	return ctrl.NewControllerManagedBy(mgr).
		Named("keys").
		Watches(&corev1.Secret{}, all).
		Watches(&v1alpha1.ZPool{}, all, needsChanged).
		Watches(&v1alpha1.Dataset{}, all, needsChanged).
		WithOptions(agent.ControllerOptions()).
		Complete(holder{a})
}

// UsersOf asks for a pass over the objects of a kind that need a Secret which has changed.
func UsersOf(a *agent.Agent, kind client.ObjectList) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, changed client.Object) []ctrl.Request {
		return agent.Requests(ctx, a, kind.DeepCopyObject().(client.ObjectList), func(obj v1alpha1.Encryptable) bool {
			return slices.Contains(v1alpha1.KeySecrets(obj), changed.GetName())
		})
	})
}

type holder struct{ *agent.Agent }

func (h holder) Reconcile(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
	awaited, err := h.sync(ctx)
	switch {
	case apierrors.IsConflict(err):
		return ctrl.Result{RequeueAfter: conflictDelay}, nil
	case err == nil && awaited:
		// Its last user may be on a node that has no agent.
		return ctrl.Result{RequeueAfter: h.Resync}, nil
	}
	return ctrl.Result{}, err
}

// sync reports whether the deletion of a Secret waits for another node's object.
func (h holder) sync(ctx context.Context) (awaited bool, err error) {
	var secrets corev1.SecretList
	if err := h.Client.List(ctx, &secrets, client.InNamespace(h.Namespace)); err != nil {
		return false, err
	}
	here, err := inUse(ctx, h.Client)
	if err != nil {
		return false, err
	}
	var others []*corev1.Secret
	for i := range secrets.Items {
		if s := &secrets.Items[i]; here.Has(s.Name) {
			err = errors.Join(err, client.IgnoreNotFound(hold(ctx, h.Client, s)))
		} else if controllerutil.ContainsFinalizer(s, v1alpha1.KeyFinalizer) {
			others = append(others, s)
		}
	}
	if err != nil || len(others) == 0 {
		return false, err
	}
	anywhere, err := inUse(ctx, h.Live)
	if err != nil {
		return false, err
	}
	for _, s := range others {
		if anywhere.Has(s.Name) {
			awaited = awaited || s.DeletionTimestamp != nil
		} else {
			err = errors.Join(err, client.IgnoreNotFound(patchFinalizer(ctx, h.Client, s, controllerutil.RemoveFinalizer)))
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

// hold adds the finalizer, unless it is too late for that.
func hold(ctx context.Context, c client.Client, s *corev1.Secret) error {
	if s.DeletionTimestamp != nil {
		return nil
	}
	return patchFinalizer(ctx, c, s, controllerutil.AddFinalizer)
}

func patchFinalizer(ctx context.Context, c client.Client, s *corev1.Secret, edit func(client.Object, string) bool) error {
	before := s.DeepCopy()
	if !edit(s, v1alpha1.KeyFinalizer) {
		return nil
	}
	return c.Patch(ctx, s, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}
