package keys

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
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
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
)

// conflictDelay is the pause after another agent was faster with a Secret.
const conflictDelay = time.Second

// Setup adds to the agent's manager the controllers that keep our finalizer on the key Secrets in use, and unload the keys that are not.
// The agents share one finalizer, which any of them releases once no object names the Secret and no pool's annotation is on it.
func Setup(mgr ctrl.Manager, a *base.Agent) error {
	// One request stands for all Secrets, so that a burst of changes costs one pass.
	request := base.Request("secrets")
	all := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []ctrl.Request { return request })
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
	return errors.Join(setupUnloading(mgr, a), a.Register(base.Controller{Name: "keys", Reconciler: holder{a}}, watches))
}

// UsersOf asks for a pass over the objects of a kind that need a Secret which has changed.
func UsersOf(a *base.Agent, kind client.ObjectList) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, changed client.Object) []ctrl.Request {
		return base.Requests(ctx, a, kind.DeepCopyObject().(client.ObjectList), func(obj v1alpha1.Encryptable) bool {
			return slices.Contains(v1alpha1.KeySecrets(obj), changed.GetName())
		})
	})
}

type holder struct{ *base.Agent }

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
	for _, pool := range h.Node.Pools.Known() {
		if err := noteNeeds(ctx, h.Agent, pool, secrets.Items); err != nil {
			return false, err
		}
	}
	here, err := inUse(ctx, h.Client)
	if err != nil {
		return false, err
	}
	var others []*corev1.Secret
	for i := range secrets.Items {
		if s := &secrets.Items[i]; here.Has(s.Name) || len(v1alpha1.KeyNeededBy(s)) > 0 {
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
			err = errors.Join(err, client.IgnoreNotFound(edit(ctx, h.Client, s, func(s *corev1.Secret) { controllerutil.RemoveFinalizer(s, v1alpha1.KeyFinalizer) })))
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
	return edit(ctx, c, s, func(s *corev1.Secret) { controllerutil.AddFinalizer(s, v1alpha1.KeyFinalizer) })
}

// edit writes a change of a Secret's metadata, if it is one.
func edit(ctx context.Context, c client.Client, s *corev1.Secret, change func(*corev1.Secret)) error {
	before := s.DeepCopy()
	if change(s); equality.Semantic.DeepEqual(before.ObjectMeta, s.ObjectMeta) {
		return nil
	}
	return c.Patch(ctx, s, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}
